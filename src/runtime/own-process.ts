import { setFlagsFromString } from "node:v8";

export const STOP_SIGNALS = ["SIGINT", "SIGTERM"];
const HEAP_GROWTH = /^--heap[-_]growing[-_]percent/;

/** Unless someone else listens for SIGHUP, and so has a use for it. Gives a function that undoes this. */
export function stopOnHangUp(stop: () => void): () => void {
  const listener = (): void => void (process.listenerCount("SIGHUP") === 1 && stop());
  process.on("SIGHUP", listener);
  return () => void process.off("SIGHUP", listener);
}

/** Sets up a process whose one job is a manager. Gives a function that stops listening for signals. */
export function ownProcess(stop: () => void): () => void {
  // On a machine with memory to spare, V8 would let the heap reach four times the cache before it collects.
  if (!process.execArgv.some((flag) => HEAP_GROWTH.test(flag))) setFlagsFromString("--heap-growing-percent=50");
  // Only once: a second signal ends the process the hard way.
  for (const name of STOP_SIGNALS) process.once(name, stop);
  const release = stopOnHangUp(stop);
  return () => {
    release();
    for (const name of STOP_SIGNALS) process.off(name, stop);
  };
}
