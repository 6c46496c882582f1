import { isDeepStrictEqual } from "node:util";
import {
  type Client,
  controllerOf,
  matchesSelector,
  type ObjectContext,
  type ObjectOf,
  PodDisruptionBudget,
  parseSelector,
  type Requirement,
} from "../../index.ts";
import type { Selector } from "./limits.ts";
import type { Cause, StatefulRollout } from "./resource.ts";
import { EVICTABLE, type RolledSet } from "./views.ts";

export const Budget = PodDisruptionBudget.select({
  metadata: { ownerReferences: true },
  spec: true,
  status: {
    observedGeneration: true,
    disruptionsAllowed: true,
    currentHealthy: true,
    desiredHealthy: true,
    expectedPods: true,
  },
});
export type Budget = ObjectOf<typeof Budget>;

const parsed = new WeakMap<Selector, Requirement[] | undefined>();

/** Whether the Eviction API would hold a pod with these labels to the budget. */
export function selects({ spec }: Budget, labels: Record<string, string> | undefined): boolean {
  const selector = spec?.selector;
  if (!selector) return false;
  if (!parsed.has(selector)) parsed.set(selector, parseIfValid(selector));
  const requirements = parsed.get(selector);
  return !!requirements && matchesSelector(requirements, labels);
}

/** Older servers stored selectors that are not valid, and the Eviction API ignores a budget that has such a selector. */
function parseIfValid(selector: Selector): Requirement[] | undefined {
  try {
    return parseSelector(selector);
  } catch {
    return undefined;
  }
}

/** The rollout's own budget, out of `known`, which are all the budgets of its namespace. */
export const budgetOf = ({ metadata }: StatefulRollout, known: Budget[]): Budget | undefined =>
  known.find((it) => controllerOf(it)?.uid === metadata.uid);

export async function removeBudget(rollout: StatefulRollout, known: Budget[], client: Client): Promise<void> {
  const ours = budgetOf(rollout, known);
  if (ours) await client.delete(Budget, ours);
}

/**
 * Keeps a budget that refuses every eviction, so that a node's drain waits while we move the pod.
 * Gives a cause for each budget of someone else's that has its name, or covers the same pods.
 */
export async function keepBudget(
  rollout: StatefulRollout,
  { selector, template }: NonNullable<RolledSet["spec"]>,
  known: Budget[],
  { apply, client, event }: ObjectContext<StatefulRollout>,
): Promise<Cause[]> {
  const name = `${rollout.metadata.name.slice(0, 240)}-rollout`;
  const ours = budgetOf(rollout, known);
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
    // The whole spec is replaced, to take away what someone has added, such as a policy that lets unready pods be evicted.
    await client.patch(Budget, ours, { json: [{ op: "add", path: "/spec", value: spec }] });
  }
  return others
    .filter((it) => selects(it, template.metadata?.labels))
    .map((it) => ({
      reason: "OtherBudget",
      message: `PodDisruptionBudget ${it.metadata.name} covers these pods too. The rollout keeps to it, but kubectl drain reports an error for a pod with two budgets`,
    }));
}
