/**
 * How `trimtab cleanup` learns whether any manager still looks after a rollout, in whatever release or program it runs:
 * it puts an annotation on the rollout, which a working controller takes off.
 */
import type { Client, Manager } from "../../index.ts";
import { StatefulRollout } from "./resource.ts";
import { NAME, needsWhole } from "./settings.ts";

export const ROLL_CALL = "trimtab.dev/roll-call";

export const isUnanswered = ({ metadata }: StatefulRollout): boolean => metadata.annotations?.[ROLL_CALL] !== undefined;

export async function callRoll(rollout: StatefulRollout, client: Client): Promise<void> {
  await client.patch(StatefulRollout, rollout, { merge: { metadata: { annotations: { [ROLL_CALL]: "" } } } });
}

/** A controller of its own, since the rollout's reconcile may be minutes into a hook's call. */
export function answerRollCalls(manager: Manager): void {
  manager
    .controller(StatefulRollout, { name: `${NAME}/roll-call`, needsWhole, when: isUnanswered })
    .reconcile(async (rollout, { client }) => {
      if (!isUnanswered(rollout)) return;
      await client.patch(StatefulRollout, rollout, { merge: { metadata: { annotations: { [ROLL_CALL]: null } } } });
    });
}
