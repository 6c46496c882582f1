import {
  type Condition,
  type Controller,
  findCondition,
  type Manager,
  type ObjectOf,
  withCondition,
} from "../../index.ts";
import type { DesiredState } from "./comparison.ts";
import { addOwnerController, type Findings } from "./controller.ts";
import { checkSize, LARGEST_SELECTORS, LARGEST_WORKLOAD } from "./limits.ts";
import { ownerLabel } from "./names.ts";
import type { Pools } from "./pools.ts";
import { PoolSet } from "./resource.ts";
import { NAME, type PoolSettings } from "./settings.ts";
import { abridged, listOf, type PoolReport } from "./statuses.ts";

const OWNER = "trimtab.dev/pool-set";
const POOL = "trimtab.dev/pool";
const UNMATCHED = "UnmatchedOverrides";

export function desiredStateOf(set: ObjectOf<typeof PoolSet>): DesiredState {
  const selectors = [set.spec?.pools, set.spec?.overrides].flat().flatMap((it) => it?.selector ?? []);
  checkSize("the selectors", selectors, LARGEST_SELECTORS);
  checkSize("spec.workload", set.spec?.workload, LARGEST_WORKLOAD);
  const { workload, overrides = [], ...rest } = PoolSet.readSpec(set);
  const { kind, ...template } = workload;
  const owner = ownerLabel(set.metadata.name);
  return {
    ...rest,
    kind,
    template,
    overrides,
    revision: { spec: { workload: set.spec.workload, overrides: set.spec.overrides } },
    isStrict: true,
    labelsFor: (pool) => ({ [OWNER]: owner, [POOL]: pool }),
    // The pool is read from the selector, because no edit can change a workload's selector.
    poolOf: ({ spec: { selector } }) =>
      selector?.matchLabels?.[OWNER] === owner ? selector.matchLabels[POOL] : undefined,
  };
}

function readinessOf(findings: Findings): Condition {
  const not = (reason: string, message: string): Condition => ({ type: "Ready", status: "False", reason, message });
  if ("refusal" in findings) return not(findings.refusal.reason, findings.refusal.message);
  const inState = (...states: PoolReport["state"][]): PoolReport[] =>
    findings.pools.filter(({ state }) => states.includes(state));
  const [failed, busy, ready] = [inState("Failed"), inState("Progressing", "Waiting"), inState("Ready")];
  if (failed[0]) return not("PoolsFailed", `${listOf(failed)} failed. ${failed[0].name}: ${failed[0].message}`);
  if (busy[0]) return not("Progressing", `waiting for ${listOf(inState("Progressing").concat(inState("Waiting")))}`);
  if (!ready[0]) return not("NoPools", "spec.pools chooses no pool");
  return { type: "Ready", status: "True", reason: "AllPoolsReady", message: "every pool is up to date and available" };
}

export function servePoolSets(manager: Manager, pools: Pools, queue: PoolSettings["queue"]): Controller {
  return addOwnerController(manager, pools, queue, {
    name: NAME,
    kind: PoolSet,
    label: OWNER,
    desiredStateOf,
    report({ metadata: { generation }, status }, findings, { setStatus, event, clock }) {
      const before = status?.conditions ?? [];
      const set = (all: readonly Condition[], condition: Condition): readonly Condition[] =>
        withCondition(all, { ...condition, observedGeneration: generation }, clock.now());
      const conditions = set(before, readinessOf(findings));
      if ("refusal" in findings) return setStatus({ observedGeneration: generation, conditions: [...conditions] });
      const message = findings.unmatched.slice(0, 5).join("; ");
      const isNews = message && message !== findCondition(before, UNMATCHED)?.message;
      if (isNews) event("Warning", UNMATCHED, message);
      const chosen = findings.pools.filter(({ state }) => state !== "Leaving");
      return setStatus({
        observedGeneration: generation,
        conditions: message
          ? [...set(conditions, { type: UNMATCHED, status: "True", reason: "NoSuchPool", message })]
          : conditions.filter(({ type }) => type !== UNMATCHED),
        currentRevision: findings.revision,
        totalPools: chosen.length,
        readyPools: chosen.filter(
          ({ state, replicas, readyReplicas }) => state !== "Failed" && readyReplicas >= replicas,
        ).length,
        updatedPools: chosen.filter(({ isUpdated }) => isUpdated).length,
        pools: abridged(findings.pools),
      });
    },
  });
}
