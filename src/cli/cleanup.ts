import { setTimeout as sleep } from "node:timers/promises";
import { TrimtabError } from "../api/errors.ts";
import { addCleanUp } from "../controllers/rollout/clean-up.ts";
import { createManager } from "../runtime/manager.ts";
import { section, setting } from "../settings/declare.ts";
import { describeFlags } from "../settings/flags.ts";
import { readFlags } from "../settings/load.ts";
import { duration, text } from "../settings/values.ts";
import { formatDuration } from "../time/duration.ts";
import { asksForHelp } from "./command.ts";

/** Two roll calls, the time to undo drains and one last call of a hook come to six times the patience. */
const LONGEST_RUN = 8;

const flags = section({
  kubeconfig: setting(text("a file's path"), { flag: "kubeconfig", help: "As for trimtab run." }),
  context: setting(text("a context's name"), { flag: "context", help: "As for trimtab run." }),
  patience: setting(duration({ min: 1000 }), {
    flag: "patience",
    default: "30s",
    help: "How long a manager that is still running has to answer.",
  }),
});

const USAGE = `Usage: trimtab cleanup [FLAGS]

For each StatefulRollout that no manager runs any more: deletes its budget, undoes its open drains and removes its finalizer.
The chart runs this when it is uninstalled.

${describeFlags(flags)}`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const { patience, ...connection } = readFlags(flags, args);
  const manager = await createManager({ name: "trimtab", ...connection, leaderElection: false, shutdownTimeout: "5s" });
  const { isDone, verdicts } = addCleanUp(manager, patience);
  const limit = LONGEST_RUN * patience;
  await manager.start();
  while (!isDone() && manager.ledFor < limit) await sleep(100);
  const isLate = !isDone();
  await manager.stop();
  for (const { rollout, message } of verdicts) console.log(`StatefulRollout ${rollout}: ${message}`);
  if (isLate) throw new TrimtabError(`some rollouts were not released in ${formatDuration(limit)}: the log says why`);
  if (verdicts.some(({ outcome }) => outcome === "unfinished")) {
    throw new TrimtabError("some drains are still open. A manager that has their hooks will finish or undo them");
  }
}
