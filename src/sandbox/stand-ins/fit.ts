import {
  matchesSelector,
  Node,
  type ObjectOf,
  Pod,
  parseQuantity,
  parseSelector,
  type Taint,
  tolerates,
} from "../../index.ts";

const requests = {
  resources: { requests: true },
  ports: { hostPort: true, protocol: true },
  restartPolicy: true,
} as const;

export const PlacedPod = Pod.select({
  spec: {
    nodeName: true,
    schedulerName: true,
    schedulingGates: true,
    nodeSelector: true,
    affinity: true,
    tolerations: true,
    topologySpreadConstraints: true,
    containers: requests,
    initContainers: requests,
  },
  status: { phase: true, conditions: { type: true, message: true } },
});
export type PlacedPod = ObjectOf<typeof PlacedPod>;

export const Host = Node.select({
  metadata: { labels: true },
  spec: { taints: true, unschedulable: true },
  status: { allocatable: true },
});
export type Host = ObjectOf<typeof Host>;

/** Amounts by resource, in billionths. A host port is a resource of which every node has one. */
export type Amounts = Map<string, bigint>;

const ONE = 1_000_000_000n;
const CORDON: Taint = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

export function addTo(total: Amounts, amounts: Amounts, sign = 1n): Amounts {
  for (const [name, amount] of amounts) total.set(name, (total.get(name) ?? 0n) + sign * amount);
  return total;
}

/** What the pod needs: its containers and sidecars together, or any init container if that is more. */
export function needsOf({ spec }: PlacedPod): Amounts {
  const { containers = [], initContainers = [] } = spec ?? {};
  const amountsOf = ({ resources, ports = [] }: (typeof containers)[number]): Amounts =>
    new Map([
      ...Object.entries(resources?.requests ?? {}).map(
        ([name, amount]) => [name, parseQuantity(amount) ?? 0n] as const,
      ),
      ...ports
        .filter(({ hostPort }) => hostPort)
        .map(({ hostPort, protocol }) => [`host port ${hostPort}/${protocol}`, ONE] as const),
    ]);
  const lasting = [...containers, ...initContainers.filter(({ restartPolicy }) => restartPolicy === "Always")];
  const needs = lasting.reduce((total, container) => addTo(total, amountsOf(container)), new Map([["pods", ONE]]));
  for (const [name, amount] of initContainers.flatMap((container) => [...amountsOf(container)])) {
    if (amount > (needs.get(name) ?? 0n)) needs.set(name, amount);
  }
  return needs;
}

/** Names a hard scheduling rule of the pod that the sandbox cannot evaluate. Placing the pod regardless would mislead. */
export function unsupportedSchedulingRule({ spec }: PlacedPod): string | undefined {
  if (spec?.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution) return "required pod affinity";
  if (spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution) {
    return "required pod anti-affinity";
  }
  const isHard = spec?.topologySpreadConstraints?.some(
    ({ whenUnsatisfiable }) => whenUnsatisfiable === "DoNotSchedule",
  );
  return isHard ? "topology spread with DoNotSchedule" : undefined;
}

/** Why the pod cannot go on the node, if it cannot. */
export function misfit({ spec }: PlacedPod, needs: Amounts, node: Host, used: Amounts | undefined): string | undefined {
  const isTolerated = (taint: Taint): boolean =>
    !!spec?.tolerations?.some((toleration) => tolerates(toleration, taint));
  if (node.spec?.unschedulable && !isTolerated(CORDON)) return "node(s) were unschedulable";
  if (node.spec?.taints?.some((taint) => taint.effect !== "PreferNoSchedule" && !isTolerated(taint))) {
    return "node(s) had untolerated taint(s)";
  }
  const { labels = {}, name } = node.metadata;
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const matchesTerm = ({ matchExpressions = [], matchFields = [] }: NonNullable<typeof terms>[number]): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((it) => meets(it, labels)) &&
    matchFields.every(({ operator, values }) => values?.includes(name) === (operator === "In"));
  const isSelected = Object.entries(spec?.nodeSelector ?? {}).every(([key, value]) => labels[key] === value);
  if (!isSelected || (terms && !terms.some(matchesTerm))) return "node(s) didn't match Pod's node affinity/selector";
  for (const [resource, amount] of needs) {
    const allocatable = resource.startsWith("host port")
      ? ONE
      : (parseQuantity(node.status?.allocatable?.[resource] ?? 0) ?? 0n);
    if (amount > 0n && amount + (used?.get(resource) ?? 0n) > allocatable) {
      return resource === "pods" ? "Too many pods" : `Insufficient ${resource}`;
    }
  }
  return undefined;
}

function meets(
  expression: { key: string; operator: string; values?: string[] },
  labels: Record<string, string>,
): boolean {
  const { key, operator, values } = expression;
  const difference = Number(labels[key]) - Number(values?.[0]);
  if (operator === "Gt" || operator === "Lt") return operator === "Gt" ? difference > 0 : difference < 0;
  return matchesSelector(parseSelector({ matchExpressions: [expression] }), labels);
}
