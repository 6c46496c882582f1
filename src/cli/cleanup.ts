import { TrimtabError } from "../api/errors.ts";
import { cleanUpRollouts } from "../app/clean-up.ts";
import { section, setting } from "../settings/declare.ts";
import { describeFlags } from "../settings/flags.ts";
import { readFlags } from "../settings/load.ts";
import { duration, text } from "../settings/values.ts";
import { formatDuration } from "../time/duration.ts";
import { asksForHelp } from "./command.ts";

const flags = section({
  kubeconfig: setting(text("a file's path"), { flag: "kubeconfig", help: "As for trimtab run." }),
  context: setting(text("a context's name"), { flag: "context", help: "As for trimtab run." }),
  patience: setting(duration({ min: 1000 }), {
    flag: "patience",
    default: "30s",
    help: "How long a manager that is still running has to answer.",
  }),
  release: setting(text("a Helm release's name"), {
    flag: "release",
    help: "A release whose pods are being replaced. While an old one runs, an answer does not count.",
  }),
  namespace: setting(text("a namespace"), { flag: "release-namespace", default: "default", help: "That release's." }),
  restartChecksum: setting(text("a checksum"), {
    flag: "restart-checksum",
    help: "The annotation trimtab.dev/restart-checksum of that release's new pods.",
  }),
});

const USAGE = `Usage: trimtab cleanup [FLAGS]

For each StatefulRollout that no manager runs any more: deletes its budget, undoes its open drains and removes its finalizer.
The chart runs this when it is uninstalled, and when an upgrade or a rollback ends its rollouts.

${describeFlags(flags)}`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const { patience, release, namespace, restartChecksum = "", ...connection } = readFlags(flags, args);
  const changing = release ? { namespace, name: release, restartChecksum } : undefined;
  const { verdicts, isLate, limit } = await cleanUpRollouts(connection, patience, changing);
  for (const { rollout, message } of verdicts) console.log(`StatefulRollout ${rollout}: ${message}`);
  if (isLate) throw new TrimtabError(`some rollouts were not released in ${formatDuration(limit)}: the log says why`);
  if (verdicts.some(({ outcome }) => outcome === "unfinished")) {
    throw new TrimtabError("some drains are still open. A manager that has their hooks will finish or undo them");
  }
}
