import { type Taint, tolerates } from "../../index.ts";

/** Taints that tell what is happening to a node, or keep it for the control plane, and not what its pool is for. */
const NOT_OF_THE_POOL = [
  /^node\.(cloudprovider\.)?kubernetes\.io\//,
  /^node-role\.kubernetes\.io\/(control-plane|master)$/,
  /^(ToBeDeletedBy|DeletionCandidateOf)ClusterAutoscaler$/,
  /^(startup|status|ignore)-taint\.cluster-autoscaler\.kubernetes\.io\//,
  /^karpenter\.sh\/(disrupted|disruption|unregistered)$/,
  /^aws-node-termination-handler\//,
  /^cloud\.google\.com\/impending-node-termination$/,
  /\/agent-not-ready$/,
];

export type PoolTaint = Pick<Taint, "key" | "effect">;

export const isOfThePool = ({ key }: PoolTaint): boolean => !NOT_OF_THE_POOL.some((pattern) => pattern.test(key));

/** In a fixed order, since a change of order would restart pods. */
export function withTolerations<Toleration extends object>(own: Toleration[] = [], taints: PoolTaint[]): object[] {
  const isCovered = (taint: PoolTaint): boolean =>
    own.some((it) => "operator" in it && it.operator === "Exists" && tolerates(it as object, taint));
  const keyOf = ({ key, effect }: PoolTaint): string => `${key} ${effect}`;
  const added = new Map(taints.filter((it) => !isCovered(it)).map((it) => [keyOf(it), it]));
  return [
    ...own,
    ...[...added]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, { key, effect }]) => ({ key, operator: "Exists", effect })),
  ];
}
