import { setTimeout as sleep } from "node:timers/promises";
import { addCleanUp } from "../controllers/rollout/clean-up.ts";
import { createManager } from "../runtime/manager.ts";
import type { ManagerOptions } from "../runtime/options.ts";

/**
 * The longest that a clean-up runs, as a multiple of its patience. Asking twice whether a manager still runs, undoing
 * the drains, and one last call of a hook come to six times the patience.
 */
const LONGEST_RUN = 8;
const POLL_PERIOD = 100;

export interface CleanUpResult extends Pick<ReturnType<typeof addCleanUp>, "verdicts"> {
  /** Some rollouts were not yet released after `limit` milliseconds. */
  isLate: boolean;
  limit: number;
}

/** Runs a manager that releases the StatefulRollouts which no other manager runs, and stops it when that is done. */
export async function cleanUpRollouts(
  connection: Pick<ManagerOptions, "kubeconfig" | "context">,
  patience: number,
  changingRelease: Parameters<typeof addCleanUp>[2],
): Promise<CleanUpResult> {
  const manager = await createManager({ name: "trimtab", ...connection, leaderElection: false, shutdownTimeout: "5s" });
  const { isDone, verdicts } = addCleanUp(manager, patience, changingRelease);
  const limit = LONGEST_RUN * patience;
  await manager.start();
  while (!isDone() && manager.ledFor < limit) await sleep(POLL_PERIOD);
  const isLate = !isDone();
  await manager.stop();
  return { verdicts, isLate, limit };
}
