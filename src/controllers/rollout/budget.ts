import { isDeepStrictEqual } from "node:util";
import {
  controllerOf,
  matchesSelector,
  type ObjectContext,
  type ObjectOf,
  PodDisruptionBudget,
  parseSelector,
} from "../../index.ts";
import type { Hold } from "./ranking.ts";
import type { StatefulRollout } from "./resource.ts";
import { EVICTABLE, type RolledSet } from "./views.ts";

export const Budget = PodDisruptionBudget.select({ metadata: { ownerReferences: true }, spec: true });
export type Budget = ObjectOf<typeof Budget>;

/**
 * Keeps a budget that refuses every eviction, so that a node's drain waits while we move the pod. Without `set`, it
 * removes that. `known` are the namespace's budgets.
 */
export async function keepBudget(
  { metadata }: StatefulRollout,
  set: RolledSet | undefined,
  known: Budget[],
  { apply, client, event }: ObjectContext<StatefulRollout>,
): Promise<Hold[]> {
  const name = `${metadata.name.slice(0, 240)}-rollout`;
  const ours = known.find((it) => controllerOf(it)?.uid === metadata.uid);
  if (!set?.spec) {
    if (ours) await client.delete(Budget, ours);
    return [];
  }
  const { selector, template } = set.spec;
  const others = known.filter((it) => it !== ours);
  if (others.some((it) => it.metadata.name === name)) {
    return [
      { reason: "OtherBudget", message: `PodDisruptionBudget ${name} is not this rollout's: delete or rename it` },
    ];
  }
  const matchExpressions = [...(selector.matchExpressions ?? []), { key: EVICTABLE, operator: "DoesNotExist" }];
  const spec = { maxUnavailable: 0, selector: { ...selector, matchExpressions } };

  if (!ours) {
    await apply(Budget, { metadata: { name }, spec });
    event("Normal", "CreatedPDB", `Created PodDisruptionBudget ${name}`);
  } else if (!isDeepStrictEqual(ours.spec, spec)) {
    // Whole, to take away what someone has added, such as a policy that lets unready pods be evicted.
    await client.patch(Budget, ours, { json: [{ op: "add", path: "/spec", value: spec }] });
  }
  return others
    .filter((it) => it.spec?.selector && matchesSelector(parseSelector(it.spec.selector), template.metadata?.labels))
    .map((it) => ({
      reason: "OtherBudget",
      message: `PodDisruptionBudget ${it.metadata.name} covers these pods too, and kubectl drain fails on a pod with two: delete it`,
    }));
}
