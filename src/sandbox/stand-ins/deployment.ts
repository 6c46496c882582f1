import {
  type Client,
  Deployment,
  type Draft,
  hashOf,
  type Manager,
  ReplicaSet,
  withController,
  withPodCondition,
} from "../../index.ts";
import { allowances, nextSizes, type SetSize } from "./rollout-plan.ts";
import { Children, counts, WorkloadPod } from "./workload.ts";

const HASH = "pod-template-hash";
const REVISION = "deployment.kubernetes.io/revision";

type Spec = NonNullable<Deployment["spec"]>;
type Condition = NonNullable<NonNullable<Deployment["status"]>["conditions"]>[number];

const revisionOf = ({ metadata }: ReplicaSet | Deployment): number => Number(metadata.annotations?.[REVISION] ?? 0);

/** The hash is computed again, because an adopted ReplicaSet's label may come from another hash function. */
const templateHashOf = ({ spec }: ReplicaSet): string => hashWithoutLabel(spec?.template ?? {});

/** A cache keeps one object for a template that has not changed, so each is hashed once. */
const hashes = new WeakMap<object, string>();

function hashWithoutLabel(template: Spec["template"]): string {
  const { [HASH]: _own, ...labels } = template.metadata?.labels ?? {};
  const hash = hashes.get(template) ?? hashOf({ ...template, metadata: { ...template.metadata, labels } });
  hashes.set(template, hash);
  return hash;
}

export function deployments(manager: Manager): void {
  const children = new Children(manager, ReplicaSet, Deployment);
  const setCache = manager.watch(ReplicaSet);
  const ownerOf = ({ metadata }: WorkloadPod | ReplicaSet) =>
    metadata.ownerReferences
      ?.filter(({ controller }) => controller)
      .map(({ name }) => ({ name, namespace: metadata.namespace })) ?? [];
  const leaving = manager
    .watch(WorkloadPod)
    .index(({ metadata }) => metadata.deletionTimestamp && metadata.ownerReferences?.map(({ uid }) => uid));
  const sizeOf = (set: ReplicaSet | undefined): SetSize => ({
    wanted: set?.spec?.replicas ?? 0,
    // The Recreate strategy also waits for terminating pods, and for a ReplicaSet that has not yet acted on its size.
    present: set
      ? (set.status?.replicas ?? 0) +
        Number(leaving.has(set.metadata.uid) || set.status?.observedGeneration !== set.metadata.generation)
      : 0,
    available: set?.status?.availableReplicas ?? 0,
  });

  manager
    .controller(Deployment, { workers: 5 })
    .owns(ReplicaSet)
    .watches(ReplicaSet, (set) => children.adoptersOf(set))
    .watches(
      WorkloadPod,
      (pod) =>
        ownerOf(pod)
          .flatMap((owner) => setCache.get(owner) ?? [])
          .flatMap(ownerOf),
      {
        when: ({ metadata }) => !!metadata.deletionTimestamp,
      },
    )
    .reconcile(async (deployment, { client, clock, setStatus }) => {
      const { metadata, spec, status } = deployment;
      if (!spec || metadata.deletionTimestamp) return;
      const sets = (await children.claim(deployment, spec.selector, client)).sort(
        (a, b) => revisionOf(a) - revisionOf(b),
      );
      const hash = hashWithoutLabel(spec.template);
      const current = spec.paused ? sets.at(-1) : sets.find((set) => templateHashOf(set) === hash);
      const old = sets.filter((set) => set !== current);
      const revision = Math.max(current ? revisionOf(current) : 1, ...old.map((set) => revisionOf(set) + 1));
      const next = nextSizes(spec.replicas ?? 1, spec.strategy, sizeOf(current), old.map(sizeOf));
      const isHeldBack = spec.paused && old.some((set) => set.spec?.replicas);

      if (!current && !spec.paused) {
        await client.create(ReplicaSet, setFor(deployment, spec, hash, revision, next.current));
      }
      if (current && !isHeldBack) await resize(client, current, next.current, revision, spec.minReadySeconds);
      for (const [at, set] of isHeldBack ? [] : old.entries()) {
        await resize(client, set, next.old[at] ?? 0, revisionOf(set), set.spec?.minReadySeconds);
      }
      const spent = old.filter((set) => sizeOf(set).wanted + sizeOf(set).present === 0);
      for (const set of spent.slice(0, Math.max(0, old.length - (spec.revisionHistoryLimit ?? 10)))) {
        await client.delete(ReplicaSet, set);
      }
      if (revisionOf(deployment) !== revision) {
        // The annotation is written through the status subresource, which leaves the generation alone.
        const annotations = { [REVISION]: String(revision) };
        await client.patch(Deployment, deployment, { merge: { metadata: { annotations } } }, { subresource: "status" });
        return;
      }

      const total = (field: "replicas" | "readyReplicas" | "availableReplicas"): number =>
        sets.reduce((sum, set) => sum + (set.status?.[field] ?? 0), 0);
      const sizes = {
        replicas: total("replicas"),
        updatedReplicas: current && templateHashOf(current) === hash ? (current.status?.replicas ?? 0) : 0,
        readyReplicas: total("readyReplicas"),
        availableReplicas: total("availableReplicas"),
      };
      const unavailableReplicas = Math.max(
        0,
        sets.reduce((sum, set) => sum + sizeOf(set).wanted, 0) - sizes.availableReplicas,
      );
      const conditions = conditionsFor(
        spec,
        sizes,
        current?.status?.conditions ?? [],
        status?.conditions ?? [],
        clock.now(),
      );
      await setStatus({
        ...counts({ ...sizes, unavailableReplicas }),
        observedGeneration: metadata.generation,
        conditions,
      });
    });
}

export function setFor(
  { metadata }: Deployment,
  { template, selector, minReadySeconds }: Spec,
  hash: string,
  revision: number,
  replicas: number,
): Draft<ReplicaSet> & { metadata: object } {
  const { "kubectl.kubernetes.io/last-applied-configuration": _applied, ...annotations } = metadata.annotations ?? {};
  const labels = { ...template.metadata?.labels, [HASH]: hash };
  const own = {
    name: `${metadata.name}-${hash}`,
    namespace: metadata.namespace,
    labels,
    annotations: { ...annotations, [REVISION]: String(revision) },
  };
  return {
    metadata: withController(own, Deployment.resource, metadata),
    spec: {
      replicas,
      minReadySeconds,
      selector: { ...selector, matchLabels: { ...selector.matchLabels, [HASH]: hash } },
      template: { ...template, metadata: { ...template.metadata, labels } },
    },
  };
}

async function resize(
  client: Client,
  set: ReplicaSet,
  replicas: number,
  revision: number,
  minReadySeconds: number | undefined,
): Promise<void> {
  if (set.spec?.replicas === replicas && revisionOf(set) === revision && set.spec.minReadySeconds === minReadySeconds) {
    return;
  }
  const merge = {
    metadata: { annotations: { [REVISION]: String(revision) } },
    spec: { replicas, minReadySeconds: minReadySeconds ?? null },
  };
  await client.patch(ReplicaSet, set, { merge });
}

function conditionsFor(
  spec: Spec,
  sizes: Record<"replicas" | "updatedReplicas" | "availableReplicas", number>,
  failures: Condition[],
  old: Condition[],
  now: number,
): Condition[] {
  const { replicas = 1, strategy, paused } = spec;
  const isAvailable = sizes.availableReplicas >= replicas - allowances(replicas, strategy).unavailable;
  const isComplete = [sizes.replicas, sizes.updatedReplicas, sizes.availableReplicas].every(
    (size) => size === replicas,
  );
  const wanted = [
    {
      type: "Available",
      status: isAvailable ? "True" : "False",
      reason: `MinimumReplicas${isAvailable ? "Available" : "Unavailable"}`,
    },
    paused
      ? { type: "Progressing", status: "Unknown", reason: "DeploymentPaused" }
      : { type: "Progressing", status: "True", reason: isComplete ? "NewReplicaSetAvailable" : "ReplicaSetUpdated" },
  ];
  const kept = old.filter(({ type }) => type !== "ReplicaFailure");
  return [...wanted.reduce((all, condition) => withPodCondition(all, condition, now), kept), ...failures].map(
    (condition) => ({ ...condition, lastUpdateTime: condition.lastTransitionTime }),
  );
}
