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

export const isOfThePool = ({ key }: Taint): boolean => !NOT_OF_THE_POOL.some((pattern) => pattern.test(key));

/** `KEY:EFFECT`, which is all of a taint that our tolerations go by. */
export const idOf = ({ key, effect }: Taint): string => `${key}:${effect}`;

/** A pool may be under maintenance when the pool is first seen, and then only the taint's key tells. */
export const soundsTemporary = (id: string): boolean => /maintenance|drain|reboot/i.test(id);

/** The added tolerations are sorted, since a change of order would restart pods. */
export function withTolerations<Toleration extends object>(own: Toleration[] = [], taintIds: string[]): object[] {
  const isCovered = (taint: Taint): boolean =>
    own.some((it) => "operator" in it && it.operator === "Exists" && tolerates(it as object, taint));
  const taints = [...new Set(taintIds)].map((id) => id.split(":")).map(([key = "", effect = ""]) => ({ key, effect }));
  return [
    ...own,
    ...taints
      .filter((it) => !isCovered(it))
      .sort((a, b) => (`${a.key} ${a.effect}` < `${b.key} ${b.effect}` ? -1 : 1))
      .map(({ key, effect }) => ({ key, operator: "Exists", effect })),
  ];
}
