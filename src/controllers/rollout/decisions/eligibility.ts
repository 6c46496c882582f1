import type { Members } from "../members.ts";
import type { Cause, StatefulRollout } from "../resource.ts";

/** The StatefulSet that a rollout names, as the caches have it. */
interface NamedSet {
  name: string;
  members: Members | undefined;
  /** The rollout that manages the StatefulSet, out of all that name it. */
  holder: StatefulRollout;
}

/** Why the rollout must leave the StatefulSet alone, or undefined if it may manage the StatefulSet. */
export function objectionTo(rollout: StatefulRollout, { name, members, holder }: NamedSet): Cause | undefined {
  const objection = (reason: string, message: string): Cause => ({ reason, message: `spec.statefulSet: ${message}` });
  if (!members || members.set.metadata.deletionTimestamp)
    return objection("StatefulSetNotFound", `there is no StatefulSet ${name}`);
  if (holder.metadata.uid !== rollout.metadata.uid)
    return objection("AlreadyClaimed", `rollout ${holder.metadata.name} has ${name}`);
  const { type } = members.set.spec?.updateStrategy ?? {};
  if (type !== "OnDelete")
    return objection("NotOnDelete", `${name} has updateStrategy ${type}, and must have OnDelete`);
  return undefined;
}
