/** How our flags compare with those of kube-controller-manager 1.34. A test holds these lists against the real program. */

/** The flags that tune the same thing in both programs. */
export const SHARED_FLAGS: readonly string[] = [
  "kube-api-qps",
  "kube-api-burst",
  "leader-elect",
  "leader-elect-lease-duration",
  "leader-elect-renew-deadline",
  "leader-elect-retry-period",
  "terminated-pod-gc-threshold",
  "node-monitor-grace-period",
  "node-startup-grace-period",
  "node-monitor-period",
  "node-eviction-rate",
  "secondary-node-eviction-rate",
  "large-cluster-size-threshold",
  "unhealthy-zone-threshold",
  "allocate-node-cidrs",
  "cluster-cidr",
  "service-cluster-ip-range",
  "node-cidr-mask-size",
  "node-cidr-mask-size-ipv4",
  "node-cidr-mask-size-ipv6",
  "cidr-allocator-type",
  "horizontal-pod-autoscaler-sync-period",
  "horizontal-pod-autoscaler-tolerance",
  "horizontal-pod-autoscaler-downscale-stabilization",
  "horizontal-pod-autoscaler-cpu-initialization-period",
  "horizontal-pod-autoscaler-initial-readiness-delay",
  "concurrent-horizontal-pod-autoscaler-syncs",
];

/** The flags of ours that only older releases of kube-controller-manager had. */
export const FORMER_FLAGS: readonly string[] = ["pod-eviction-timeout", "deleting-pods-qps", "deleting-pods-burst"];

/** Flags that both programs have, but whose values identify one program and would do harm in the other, and why. */
export const OWN_FLAGS: Readonly<Record<string, string>> = {
  controllers: "each program names its own, and one controller must never run in both",
  kubeconfig: "each program has its own credentials",
  "leader-elect-resource-name": "on one Lease, only one of the two programs would work",
  "leader-elect-resource-namespace": "each program has its own Lease",
};
