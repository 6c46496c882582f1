/**
 * How `trimtab cleanup` learns whether any manager still looks after a rollout, in whatever release or program that
 * manager runs. The command puts an annotation on the rollout, and a working controller takes the annotation off.
 */
import type { Client, Manager } from "../../index.ts";
import { StatefulRollout } from "./resource.ts";
import { NAME, needsWhole } from "./settings.ts";

export const LIVENESS_CHECK = "trimtab.dev/roll-call";

export const isUnanswered = ({ metadata }: StatefulRollout): boolean =>
  metadata.annotations?.[LIVENESS_CHECK] !== undefined;

export async function sendLivenessCheck(rollout: StatefulRollout, client: Client): Promise<void> {
  await client.patch(StatefulRollout, rollout, { merge: { metadata: { annotations: { [LIVENESS_CHECK]: "" } } } });
}

/** The answer comes from a controller of its own, since the rollout's reconcile may be minutes into a hook's call. */
export function answerLivenessChecks(manager: Manager): void {
  manager
    .controller(StatefulRollout, { name: `${NAME}/roll-call`, needsWhole, when: isUnanswered })
    .reconcile(async (rollout, { client }) => {
      if (!isUnanswered(rollout)) return;
      const metadata = { annotations: { [LIVENESS_CHECK]: null } };
      await client.patch(StatefulRollout, rollout, { merge: { metadata } });
    });
}
