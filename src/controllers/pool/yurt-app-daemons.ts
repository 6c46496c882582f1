/** OpenYurt's YurtAppDaemon, served by the same logic as a PoolSet. */
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import {
  controllerOf,
  hashOf,
  InvalidSpecError,
  type Manager,
  matchesSelector,
  readAs,
  schemas,
  withPodCondition,
} from "../../index.ts";
import type { DesiredState } from "./comparison.ts";
import { addOwnerController, type Findings } from "./controller.ts";
import { checkSize, LARGEST_WORKLOAD } from "./limits.ts";
import { OPENYURT, type Pool, type Pools } from "./pools.ts";
import { type Template, workloadShape } from "./resource.ts";
import type { PoolSettings } from "./settings.ts";
import { NAME } from "./settings.ts";
import { listOf } from "./statuses.ts";
import type { Workload } from "./workload.ts";
import { type DaemonStatus, POOL, REVISION, requiredFieldsOf, UPDATED, YurtAppDaemon } from "./yurt-resource.ts";
import { OpenYurtRival } from "./yurt-rival.ts";

/** A hash of the pod template that we would have rendered when we took a workload over. */
const ADOPTED_AT = "trimtab.dev/adopted-at";

const daemonSpec = z.object({
  selector: schemas.labelSelector.refine((it) => it.length > 0, "it must not be empty"),
  nodepoolSelector: schemas.labelSelector,
  revisionHistoryLimit: z.int().default(10),
  workloadTemplate: z
    .object({ deploymentTemplate: workloadShape.optional(), statefulSetTemplate: workloadShape.optional() })
    .refine(
      (it) => !it.deploymentTemplate !== !it.statefulSetTemplate,
      "give either deploymentTemplate or statefulSetTemplate",
    ),
});

function desiredStateOf({ spec, status }: YurtAppDaemon, removalDelay: number): DesiredState {
  // A daemon's spec is little more than one template, so it has a workload's limit.
  checkSize("spec", spec, LARGEST_WORKLOAD);
  // The first reading refuses a spec that nests too deep to walk.
  const { selector, nodepoolSelector, revisionHistoryLimit, workloadTemplate } = readAs(
    daemonSpec,
    withoutNulls(readAs(z.unknown(), spec, "spec")) ?? {},
    "spec",
  );
  const template = (workloadTemplate.deploymentTemplate ?? workloadTemplate.statefulSetTemplate) as Template;
  const { matchLabels } = spec.selector as { matchLabels?: Record<string, string> };
  const labels = { ...template.metadata?.labels, ...matchLabels };
  if (status?.overriderRef) {
    throw new InvalidSpecError(
      `status.overriderRef: YurtAppOverrider ${status.overriderRef} is not applied here, and its changes would be lost`,
    );
  }
  if (![labels, template.spec.template.metadata?.labels].every((it) => matchesSelector(selector, it))) {
    throw new InvalidSpecError("spec.selector: it must match the labels of the template and of its pods");
  }
  return {
    kind: workloadTemplate.deploymentTemplate ? "Deployment" : "StatefulSet",
    template: {
      metadata: { ...template.metadata, labels },
      spec: { ...template.spec, selector: { ...spec.selector } },
    },
    overrides: [],
    pools: { nodePools: true, selector: nodepoolSelector, tolerateTaints: true, removalDelay },
    revisionHistoryLimit,
    revision: { spec: { workloadTemplate: spec.workloadTemplate } },
    isStrict: false,
    labelsFor: (pool) => ({ [POOL]: pool }),
    annotationsFor: (pool) => ({ [`${OPENYURT}/ref-nodepool`]: pool }),
    poolOf(workload) {
      const isOurs = controllerOf(workload) || matchesSelector(selector, workload.spec.template.metadata?.labels);
      return isOurs ? workload.spec.selector?.matchLabels?.[POOL] : undefined;
    },
    adapt,
  };
}

/** OpenYurt's webhook stored its empty fields as null. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== "object" || value === null) return value ?? undefined;
  const fields = Object.entries(value).filter(([, it]) => it !== null);
  return Object.fromEntries(fields.map(([name, it]) => [name, withoutNulls(it)]));
}

/**
 * OpenYurt labelled pods with its revision, and placed the pods by other rules. A workload that OpenYurt made keeps that
 * label and placement until its pods must be replaced for another reason, so that the takeover restarts nothing.
 */
function adapt(rendered: Template, live: Workload, pool: Pool): Template {
  const [ours, theirs] = [rendered.spec.template, live.spec.template];
  const revision = theirs.metadata?.labels?.[REVISION];
  const hash = hashOf(ours);
  if (!revision || (live.metadata.annotations?.[ADOPTED_AT] ?? hash) !== hash) return rendered;
  const { affinity, tolerations = [] } = theirs.spec;
  const nodeSelector = { ...theirs.spec.nodeSelector, [pool.key]: pool.name };
  const hasAll = ours.spec.tolerations?.every((it) => tolerations.some((known) => isDeepStrictEqual(it, known)));
  return {
    metadata: { ...rendered.metadata, annotations: { ...rendered.metadata?.annotations, [ADOPTED_AT]: hash } },
    spec: {
      ...rendered.spec,
      template: {
        metadata: { ...ours.metadata, labels: { ...ours.metadata?.labels, [REVISION]: revision } },
        spec: { ...ours.spec, nodeSelector, affinity, ...(hasAll && { tolerations }) },
      },
    },
  };
}

function statusOf(daemon: YurtAppDaemon, findings: Findings, now: number): DaemonStatus {
  const pools = "pools" in findings ? findings.pools.filter(({ state }) => state !== "Leaving") : [];
  const failed = pools.filter(({ state }) => state === "Failed");
  const trouble =
    "refusal" in findings ? findings.refusal.message : failed[0] && `${listOf(failed)} failed: ${failed[0].message}`;
  const condition = (type: string, isSo: boolean) => ({
    type,
    status: isSo ? "True" : "False",
    ...(trouble && { reason: "Error", message: trouble }),
  });
  const isUpdated = !trouble && pools.every((pool) => pool.isUpdated);
  const conditions = [
    condition("WorkLoadProvisioned", !trouble),
    // OpenYurtRival depends on this condition always having a reason.
    { reason: isUpdated ? "Updated" : "Updating", ...condition(UPDATED, isUpdated) },
    condition("WorkLoadFailure", !!trouble),
  ].reduce((all, it) => withPodCondition(all, it, now), daemon.status?.conditions ?? []);
  const common = { ...requiredFieldsOf(daemon), observedGeneration: daemon.metadata.generation, conditions };
  if ("refusal" in findings) return common;
  return {
    ...common,
    currentRevision: findings.revision,
    templateType: findings.desired.kind,
    nodepools: pools.map(({ name }) => name),
    workloadSummary: pools.map(({ workload, replicas, readyReplicas, state }) => ({
      workloadName: workload,
      replicas,
      readyReplicas,
      availableCondition: state === "Ready" ? "True" : "False",
    })),
  };
}

type DaemonSettings = PoolSettings["yurtAppDaemon"];

export function serveDaemons(manager: Manager, pools: Pools, settings: DaemonSettings): (next: DaemonSettings) => void {
  let { removalDelay } = settings;
  const controller = addOwnerController(manager, pools, settings.queue, {
    name: `${NAME}/yurtappdaemons`,
    kind: YurtAppDaemon,
    label: POOL,
    // A dry run changes nothing, and is meant to be tried beside OpenYurt.
    rival: manager.dryRun ? undefined : new OpenYurtRival(manager),
    desiredStateOf: (daemon) => desiredStateOf(daemon, removalDelay),
    report: (daemon, findings, { setStatus, clock }) => setStatus(statusOf(daemon, findings, clock.now())),
  });
  return (next) => {
    removalDelay = next.removalDelay;
    controller.configure(next.queue);
    controller.resync();
  };
}
