import { type Client, ControllerRevision, Deployment, Lease, Node, Pod, StatefulSet } from "trimtab";
import { ELECTION } from "./fixtures.ts";

/** Whole objects, read from the server and through no cache. */
export interface ClusterState {
  nodes: Node[];
  pods: Pod[];
  leases: Lease[];
  deployments: Deployment[];
  sets: StatefulSet[];
  revisions: ControllerRevision[];
}

const KINDS = {
  nodes: Node,
  pods: Pod,
  leases: Lease,
  deployments: Deployment,
  sets: StatefulSet,
  revisions: ControllerRevision,
};

export async function readClusterState<Part extends keyof ClusterState>(
  client: Client,
  parts: Part[],
): Promise<Pick<ClusterState, Part>> {
  const read = async (part: Part) => [part, (await client.list(KINDS[part] as typeof Node)).items];
  return Object.fromEntries(await Promise.all(parts.map(read)));
}

export const named = <T extends { metadata: { name: string } }>(objects: T[], name: string | undefined) =>
  objects.find(({ metadata }) => metadata.name === name);

export const holderIn = ({ leases }: Pick<ClusterState, "leases">): string | undefined =>
  named(leases, ELECTION.name)?.spec?.holderIdentity;

export const readinessOf = ({ status }: Node | Pod): string | undefined =>
  status?.conditions?.find(({ type }) => type === "Ready")?.status;

export const hasFinished = ({ status }: Pod): boolean => status?.phase === "Succeeded" || status?.phase === "Failed";

export const isTerminating = ({ metadata }: Pod): boolean => metadata.deletionTimestamp !== undefined;

export const appOf = ({ metadata }: Pod): string | undefined => metadata.labels?.app;

export const hasTaint = ({ spec }: Node, key: string, effect?: string): boolean =>
  !!spec?.taints?.some((taint) => taint.key === key && taint.effect === (effect ?? taint.effect));

/** When the pod finished, or NaN if its container has no record of that. */
export const finishOf = ({ status }: Pod): number =>
  Date.parse(status?.containerStatuses?.[0]?.state?.terminated?.finishedAt ?? "");
