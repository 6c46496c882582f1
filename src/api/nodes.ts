import { Lease } from "./kinds.ts";

export const NOT_READY_TAINT = "node.kubernetes.io/not-ready";
export const UNREACHABLE_TAINT = "node.kubernetes.io/unreachable";
export const ZONE_LABEL = "topology.kubernetes.io/zone";

export const NODE_LEASE_NAMESPACE = "kube-node-lease";

/** The heartbeats of nodes. Each kubelet renews a Lease that has its node's name. */
export const NodeLease = Lease.select({ spec: { renewTime: true } }).where({ namespace: NODE_LEASE_NAMESPACE });

export interface Taint {
  key: string;
  value?: string;
  effect: string;
  timeAdded?: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

const INT64 = /^(0|-?[1-9]\d{0,18})$/;

/** A value that is not a plain 64-bit integer is neither greater nor less than any other. */
function isLess(a: string, b: string): boolean {
  const isInt64 = (text: string): boolean => INT64.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
  return isInt64(a) && isInt64(b) && BigInt(a) < BigInt(b);
}

/**
 * Whether a toleration matches a taint. An empty key or effect matches any. `Gt` matches a taint whose value is greater.
 * The answer is undefined if it rests on an operator that is newer than this code.
 *
 * @example
 * tolerates({ key: "sla", operator: "Gt", value: "900" }, { key: "sla", value: "1000", effect: "NoExecute" }); // true
 */
export function tolerates({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean | undefined {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  switch (operator || "Equal") {
    case "Exists":
      return true;
    case "Equal":
      return value === (taint.value ?? "");
    case "Gt":
      return isLess(value, taint.value ?? "");
    case "Lt":
      return isLess(taint.value ?? "", value);
    default:
      return undefined;
  }
}
