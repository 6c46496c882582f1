import {
  AlreadyExistsError,
  type Client,
  ControllerRevision,
  hashOf,
  type Manager,
  PersistentVolumeClaim,
  StatefulSet,
  withController,
} from "../../index.ts";
import {
  availability,
  Children,
  counts,
  isActive,
  isNamespaceTerminating,
  makeWayAfter,
  podFrom,
  WorkloadPod,
} from "./workload.ts";

const REVISION = "controller-revision-hash";

type Spec = NonNullable<StatefulSet["spec"]>;

const ordinalOf = ({ metadata }: WorkloadPod): number => Number(/-(\d+)$/.exec(metadata.name)?.[1] ?? Number.NaN);
const revisionOf = ({ metadata }: WorkloadPod): string | undefined => metadata.labels?.[REVISION];

export const newestRevisionOf = ({ metadata, spec }: StatefulSet): string =>
  `${metadata.name}-${hashOf(spec?.template)}`;

export function statefulSets(manager: Manager): void {
  const children = new Children(manager, WorkloadPod, StatefulSet);
  const history = new Children(manager, ControllerRevision, StatefulSet);
  manager
    .controller(StatefulSet)
    .owns(WorkloadPod)
    .watches(WorkloadPod, (pod) => children.adoptersOf(pod))
    .reads(ControllerRevision)
    .reconcile(async (set, context) => {
      const { client, clock, setStatus } = context;
      const { metadata, spec, status } = set;
      if (!spec || metadata.deletionTimestamp) return;
      const pods = (await children.claim(set, spec.selector, client)).filter((pod) => Number.isInteger(ordinalOf(pod)));
      const revisions = await history.claim(set, spec.selector, client);
      const updateRevision = newestRevisionOf(set);
      if (!revisions.some((it) => it.metadata.name === updateRevision)) {
        revisions.push(await record(client, set, spec, updateRevision, revisions));
      }

      const { replicas = 1, ordinals: { start = 0 } = {}, updateStrategy, minReadySeconds } = spec;
      const isAvailable = (pod: WorkloadPod): boolean =>
        isActive(pod) && availability([pod], minReadySeconds, clock.now()).available === 1;
      const isDone =
        pods.length === replicas && pods.every((pod) => revisionOf(pod) === updateRevision && isAvailable(pod));
      const currentRevision = isDone ? updateRevision : (status?.currentRevision ?? updateRevision);
      const firstUpdated = start + (updateStrategy?.rollingUpdate?.partition ?? 0);
      const create = async (ordinal: number): Promise<void> => {
        const named = (name: string): ControllerRevision | undefined =>
          revisions.find((it) => it.metadata.name === name);
        const revision = (ordinal < firstUpdated && named(currentRevision)) || named(updateRevision);
        await createPod(client, set, spec, ordinal, revision as ControllerRevision).catch((error) => {
          if (!isNamespaceTerminating(error)) throw error;
        });
      };
      const isStale = (pod: WorkloadPod): boolean =>
        updateStrategy?.type === "RollingUpdate" &&
        ordinalOf(pod) >= firstUpdated &&
        revisionOf(pod) !== updateRevision;
      for (const step of steps(spec, pods, isAvailable, isStale)) {
        await (typeof step === "number" ? create(step) : client.delete(WorkloadPod, step));
      }

      const staying = pods.filter(isActive);
      const { ready, available, requeueAfter } = availability(staying, minReadySeconds, clock.now());
      const at = (revision: string): number => staying.filter((pod) => revisionOf(pod) === revision).length;
      await setStatus({
        ...counts({ readyReplicas: ready, currentReplicas: at(currentRevision), updatedReplicas: at(updateRevision) }),
        replicas: pods.length,
        availableReplicas: available,
        observedGeneration: metadata.generation,
        collisionCount: 0,
        currentRevision,
        updateRevision,
      });
      await makeWayAfter(pods, context);
      return { requeueAfter };
    });
}

/**
 * The next step: an ordinal to create, or a pod to delete. Under OrderedReady, each pod waits until those before it are
 * available.
 */
function* steps(
  { replicas = 1, ordinals: { start = 0 } = {}, podManagementPolicy }: Spec,
  pods: WorkloadPod[],
  isAvailable: (pod: WorkloadPod) => boolean,
  isStale: (pod: WorkloadPod) => boolean,
): Generator<number | WorkloadPod> {
  const isOrdered = podManagementPolicy !== "Parallel";
  const byOrdinal = new Map(pods.map((pod) => [ordinalOf(pod), pod]));
  const highestFirst = pods.toSorted((a, b) => ordinalOf(b) - ordinalOf(a));
  for (let ordinal = start; ordinal < start + replicas; ordinal++) {
    const pod = byOrdinal.get(ordinal);
    if (!pod) yield ordinal;
    else if (!isActive(pod) && !pod.metadata.deletionTimestamp) yield pod;
    if (isOrdered && !(pod && isAvailable(pod))) return;
  }
  for (const extra of highestFirst.filter((pod) => ordinalOf(pod) < start || ordinalOf(pod) >= start + replicas)) {
    if (!extra.metadata.deletionTimestamp) yield extra;
    if (isOrdered) return;
  }
  for (let ordinal = start + replicas - 1; ordinal >= start; ordinal--) {
    const pod = byOrdinal.get(ordinal);
    if (pod && isStale(pod) && isActive(pod)) yield pod;
    if (!pod || isStale(pod) || !isAvailable(pod)) return;
  }
}

function record(
  client: Client,
  { metadata }: StatefulSet,
  { template }: Spec,
  name: string,
  earlier: ControllerRevision[],
): Promise<ControllerRevision> {
  return client.create(ControllerRevision, {
    metadata: withController(
      { name, namespace: metadata.namespace, labels: template.metadata?.labels },
      StatefulSet.resource,
      metadata,
    ),
    revision: Math.max(0, ...earlier.map(({ revision }) => revision)) + 1,
    data: { spec: { template: { ...template, $patch: "replace" } } },
  });
}

async function createPod(
  client: Client,
  set: StatefulSet,
  spec: Spec,
  ordinal: number,
  revision: ControllerRevision,
): Promise<void> {
  const { namespace } = set.metadata;
  const name = `${set.metadata.name}-${ordinal}`;
  const claims = (spec.volumeClaimTemplates ?? []).map((claim) => ({ ...claim, volume: claim.metadata?.name ?? "" }));
  for (const { volume, metadata, spec: claimSpec } of claims) {
    const own = {
      name: `${volume}-${name}`,
      namespace,
      annotations: metadata?.annotations,
      labels: { ...metadata?.labels, ...spec.selector.matchLabels },
    };
    await client
      .create(PersistentVolumeClaim, { metadata: own, spec: claimSpec })
      .catch((error) => (error instanceof AlreadyExistsError ? undefined : Promise.reject(error)));
  }
  const labels = {
    [REVISION]: revision.metadata.name,
    "statefulset.kubernetes.io/pod-name": name,
    "apps.kubernetes.io/pod-index": String(ordinal),
  };
  const pod = podFrom((revision.data as { spec: Spec }).spec.template, StatefulSet, set, {
    name,
    generateName: `${set.metadata.name}-`,
    labels,
  });
  const volumes = [
    ...claims.map(({ volume }) => ({ name: volume, persistentVolumeClaim: { claimName: `${volume}-${name}` } })),
    ...(pod.spec?.volumes ?? []).filter((it) => !claims.some(({ volume }) => volume === it.name)),
  ];
  await client.create(WorkloadPod, {
    ...pod,
    spec: { containers: [], ...pod.spec, hostname: name, subdomain: spec.serviceName, volumes },
  });
}
