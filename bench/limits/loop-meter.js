/** Loaded into the manager's process. It answers each message with the longest turn of the event loop since the last. */
import { readFileSync } from "node:fs";

/** The main thread's CPU time, so that a busy machine does not count against the manager. */
const cpuMilliseconds = () => Number(readFileSync("/proc/thread-self/schedstat", "utf8").split(" ")[0]) / 1e6;

let [before, longest] = [cpuMilliseconds(), 0];
function sample() {
  const now = cpuMilliseconds();
  [before, longest] = [now, Math.max(longest, now - before)];
}

setInterval(sample, 2).unref();
process.on("message", () => {
  sample();
  process.send(longest);
  longest = 0;
});
process.channel.unref();
