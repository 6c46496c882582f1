import { type Decision, describeAction } from "../runtime/controller/reporter.ts";
import type { Manager } from "../runtime/manager.ts";

const POLL_PERIOD = 100;

/**
 * Gives `list` each decision once. A dry run changes nothing, so a controller may well come to a decision again.
 * The log says when all decisions for the cluster as it stands are listed, since there may be none.
 */
export function listDecisions(manager: Manager, list: (decision: Decision) => void): void {
  const listed = new Set<string>();
  manager.onDecision((decision) => {
    const identity = `${describeAction(decision)} ${decision.reason}`;
    if (listed.has(identity)) return;
    listed.add(identity);
    list(decision);
  });
  const timer = setInterval(() => {
    if (manager.problems().length > 0 || !manager.pending().next().done) return;
    clearInterval(timer);
    manager.log.info(
      { listed: listed.size },
      "dry run: that is all for now. More is listed as it falls due, until you stop it",
    );
  }, POLL_PERIOD).unref();
}
