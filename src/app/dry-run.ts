import type { Decision } from "../runtime/controller/reporter.ts";
import type { Manager } from "../runtime/manager.ts";

const POLL_PERIOD = 100;

/**
 * Gives `list` each decision of a dry run.
 * The log says when all decisions for the cluster as it stands are listed, since there may be none.
 */
export function listDecisions(manager: Manager, list: (decision: Decision) => void): void {
  let listed = 0;
  manager.onDecision((decision) => {
    listed++;
    list(decision);
  });
  const timer = setInterval(() => {
    if (manager.problems().length > 0 || !manager.pending().next().done) return;
    clearInterval(timer);
    manager.log.info({ listed }, "dry run: that is all for now. More is listed as it falls due, until you stop it");
  }, POLL_PERIOD).unref();
}
