import { keyOf } from "../api/objects.ts";
import type { Decision } from "../runtime/controller/reporter.ts";
import type { Manager } from "../runtime/manager.ts";

/** Prints each decision, and says when those for the cluster as it stands are all out, since there may be none. */
export function printDecisions(manager: Manager, output: "text" | "json"): void {
  // Nothing changes, so a controller may well come to the same decision again.
  const listed = new Set<string>();
  manager.onDecision((decision) => {
    const subject = `${decision.action} ${decision.kind} ${keyOf(decision)} ${decision.reason}`;
    if (listed.size === listed.add(subject).size) return;
    console.log(output === "json" ? JSON.stringify(decision) : describe(decision));
  });
  const timer = setInterval(() => {
    if (manager.problems().length > 0 || !manager.pending().next().done) return;
    clearInterval(timer);
    manager.log.info(
      { listed: listed.size },
      "dry run: that is all for now. More is listed as it falls due, until you stop it",
    );
  }, 100).unref();
}

function describe(decision: Decision): string {
  const { action, kind, reason, message } = decision;
  return `would ${action} ${kind.toLowerCase()} ${keyOf(decision)} (${reason}): ${message}`;
}
