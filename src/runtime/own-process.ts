import { setFlagsFromString } from "node:v8";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const HEAP_GROWTH = /^--heap[-_]growing[-_]percent/;

/** Sets up a process whose one job is a manager. Gives a function that stops listening for signals. */
export function ownProcess(stop: () => void): () => void {
  // On a machine with memory to spare, V8 would let the heap reach four times the cache before it collects.
  if (!process.execArgv.some((flag) => HEAP_GROWTH.test(flag))) setFlagsFromString("--heap-growing-percent=50");
  // Only once: a second signal ends the process the hard way.
  for (const name of STOP_SIGNALS) process.once(name, stop);
  return () => {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  };
}
