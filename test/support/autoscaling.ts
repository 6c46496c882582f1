/** Autoscaling cases that are played on the sandbox, and beside kube-controller-manager. */
import { Deployment, formatTime, Pod } from "trimtab";

const cpuAt = (averageUtilization) => ({
  type: "Resource",
  resource: { name: "cpu", target: { type: "Utilization", averageUtilization } },
});
const ofMain = (percent) => ({
  type: "ContainerResource",
  containerResource: { container: "main", ...cpuAt(percent).resource },
});
const external = (name, target) => ({
  type: "External",
  external: { metric: { name }, target: { type: target.value ? "Value" : "AverageValue", ...target } },
});
const ofPods = (name, averageValue) => ({
  type: "Pods",
  pods: { metric: { name }, target: { type: "AverageValue", averageValue } },
});
const ofObject = (kind, name, target) => ({
  type: "Object",
  object: {
    describedObject: { apiVersion: "v1", kind, name: "front" },
    metric: { name },
    target: { type: target.value ? "Value" : "AverageValue", ...target },
  },
});
export const METRICS = { cpuAt, external, ofPods, ofObject };

export const times = (count, pod) => Array(count).fill(pod);
const asking = (name, cpu, more) => ({ name, image: "i", resources: { requests: cpu && { cpu } }, ...more });

const withSidecar = {
  use: { main: { cpu: "270m" }, side: { cpu: "50m" } },
  spec: {
    containers: [asking("main", "300m")],
    initContainers: [asking("init", "1"), asking("side", "100m", { restartPolicy: "Always" })],
  },
};
const large = (cpu) => ({ cpu, spec: { containers: [asking("main", "1")] } });
const shrinking = (selectPolicy) => ({
  scaleDown: {
    stabilizationWindowSeconds: 0,
    selectPolicy,
    policies: [
      { type: "Pods", value: 4, periodSeconds: 600 },
      { type: "Percent", value: 10, periodSeconds: 600 },
    ],
  },
});
const growing = (type, value) => ({ scaleUp: { policies: [{ type, value, periodSeconds: 600 }] } });
const memory = {
  type: "Resource",
  resource: { name: "memory", target: { type: "AverageValue", averageValue: "100Mi" } },
};

/**
 * Each settles at `to` with no scale-down window, since its pods stay as they are whatever its size.
 * `kcm` is what kube-controller-manager does instead.
 */
export const CASES = {
  above: { pods: times(4, { cpu: "75m" }), to: 6 },
  "just-within": { pods: times(10, large("559m")), to: 10 },
  "just-outside": { pods: times(10, large("560m")), to: 12 },
  missing: { pods: [...times(3, { cpu: "10m" }), {}], to: 3, shows: { averageUtilization: 10, averageValue: "10m" } },
  pending: { pods: [...times(2, { cpu: "80m" }), ...times(2, { phase: "Pending" })], to: 4 },
  starting: { pods: [...times(2, { cpu: "150m" }), { cpu: "900m", ready: false, age: 60 }], to: 6 },
  "never-ready": { pods: [...times(2, { cpu: "50m" }), { cpu: "900m", ready: false }], to: 3 },
  nanocores: { pods: times(2, { cpu: "99000001n" }), to: 4, shows: { averageUtilization: 100, averageValue: "100m" } },
  sidecar: { pods: times(2, withSidecar), metrics: [cpuAt(40)], to: 4 },
  container: {
    pods: times(2, withSidecar),
    metrics: [ofMain(40)],
    to: 5,
  },
  "no-container": {
    pods: [
      ...times(2, { cpu: "10m" }),
      { use: { other: { cpu: "90m" } }, spec: { containers: [asking("other", "100m")] } },
    ],
    metrics: [ofMain(50)],
    to: 3,
    kcm: 1,
    active: "FailedGetContainerResourceMetric",
  },
  "pod-level-other": {
    pods: [
      { cpu: "90m" },
      { cpu: "90m", spec: { containers: [asking("main")], resources: { requests: { memory: "1Gi" } } } },
    ],
    to: 2,
    active: "FailedGetResourceMetric",
    isRealOnly: true,
  },
  "pod-level": {
    pods: times(2, {
      use: withSidecar.use,
      spec: { containers: [asking("main"), asking("side")], resources: { requests: { cpu: "800m" } } },
    }),
    metrics: [cpuAt(40)],
    to: 2,
    isRealOnly: true,
  },
  memory: {
    pods: times(2, { use: { main: { memory: "150Mi" } } }),
    metrics: [memory],
    to: 3,
    shows: { averageValue: "150Mi" },
  },
  "no-request": {
    pods: [{ cpu: "90m" }, { cpu: "90m", spec: { containers: [asking("main")] } }],
    to: 2,
    active: "FailedGetResourceMetric",
  },
  "per-pod": {
    pods: times(2, {}),
    metrics: [ofPods("per-pod", "10")],
    values: { "per-pod-0": "15", "per-pod-1": "25" },
    to: 4,
  },
  shared: {
    pods: times(3, {}),
    metrics: [external("shared", { averageValue: "30" })],
    values: ["70", "55"],
    to: 5,
    shows: { averageValue: "41667m" },
  },
  status: { pods: times(2, {}), metrics: [external("status", { averageValue: "10" })], values: ["30"], to: 3 },
  "upper-case": {
    pods: times(2, {}),
    metrics: [external("Upper-Case", { averageValue: "10" })],
    values: ["30"],
    to: 3,
  },
  object: {
    pods: [...times(3, {}), { ready: false }],
    metrics: [ofObject("Service", "object", { value: "2k" })],
    values: ["3k"],
    to: 5,
    shows: { value: "3k" },
  },
  namespace: {
    pods: times(2, {}),
    metrics: [ofObject("Namespace", "namespace", { averageValue: "10" })],
    values: ["31"],
    to: 4,
  },
  "held-down": {
    pods: times(5, { cpu: "30m" }),
    metrics: [external("absent", { value: "1" }), cpuAt(50)],
    to: 5,
    active: "FailedGetExternalMetric",
  },
  "goes-up": { pods: times(5, { cpu: "80m" }), metrics: [external("absent", { value: "1" }), cpuAt(50)], to: 8 },
  "policy-max": {
    pods: [{}],
    replicas: 80,
    metrics: [external("policy-max", { averageValue: "1" })],
    values: ["10"],
    behavior: shrinking("Max"),
    to: 72,
    limited: "ScaleDownLimit",
  },
  "policy-min": {
    pods: [{}],
    replicas: 80,
    metrics: [external("policy-min", { averageValue: "1" })],
    values: ["10"],
    behavior: shrinking("Min"),
    to: 76,
    limited: "ScaleDownLimit",
  },
  "too-many": { pods: times(2, { cpu: "900m" }), maxReplicas: 3, to: 3, limited: "TooManyReplicas" },
  "too-few": { pods: times(4, { cpu: "1m" }), minReplicas: 2, to: 2, limited: "TooFewReplicas" },
  "scaled-to-0": { pods: [], to: 0, active: "ScalingDisabled" },
  "at-0-by-hand": {
    pods: [],
    minReplicas: 0,
    metrics: [external("at-0-by-hand", { averageValue: "1" })],
    values: ["3"],
    to: 0,
    kcm: 3,
    active: "ScalingDisabled",
    isRealOnly: true,
  },
  "down-to-0": {
    pods: [{}],
    minReplicas: 0,
    metrics: [external("down-to-0", { value: "1" })],
    values: ["0"],
    to: 0,
    isRealOnly: true,
  },
  exact: { pods: times(25, { cpu: "56m" }), to: 28, kcm: 29 },
  "exact-percent": {
    pods: [{}],
    replicas: 50,
    metrics: [external("exact-percent", { averageValue: "1" })],
    values: ["90"],
    behavior: growing("Percent", 10),
    to: 55,
    kcm: 56,
    limited: "ScaleUpLimit",
  },
  surge: {
    pods: times(5, {}),
    replicas: 4,
    existing: 5,
    metrics: [external("surge", { averageValue: "10" })],
    values: ["48"],
    to: 4,
    kcm: 5,
  },
  "idle-surge": { pods: times(6, { cpu: "40m" }), replicas: 4, to: 4, kcm: 5 },
  "finished-job": {
    pods: [...times(2, { cpu: "100m" }), { phase: "Succeeded", spec: { containers: [asking("main")] } }],
    replicas: 2,
    to: 4,
    kcm: 2,
  },
};

/** Makes a Deployment that no controller acts on, and its pods and metrics. Gives the autoscaler for it. */
export async function prepareTarget(
  client,
  api,
  name,
  {
    pods,
    replicas = pods.length,
    existing = replicas,
    values,
    metrics = [cpuAt(50)],
    behavior,
    minReplicas,
    maxReplicas = 100,
  },
  namespace = "default",
) {
  const labels = { app: name };
  const now = client.clock.now();
  const usual = { containers: [asking("main", "100m")] };
  const deployment = await client.create(Deployment, {
    metadata: { name, namespace },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: usual } },
  });
  await client.patch(Deployment, deployment, { merge: { status: { replicas: existing } } }, { subresource: "status" });
  api.usage[name] = {};
  api.values[name] = values;
  for (const [
    at,
    { cpu, use = cpu && { main: { cpu } }, spec = usual, phase = "Running", ready = true, age = 3600, metadata },
  ] of pods.entries()) {
    const pod = await client.create(Pod, { metadata: { name: `${name}-${at}`, namespace, labels, ...metadata }, spec });
    const startTime = formatTime(now - age * 1000);
    const conditions = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: startTime }];
    await client.patch(Pod, pod, { merge: { status: { phase, startTime, conditions } } }, { subresource: "status" });
    if (use) api.usage[name][pod.metadata.name] = use;
  }
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name };
  return { metadata: { name, namespace }, spec: { scaleTargetRef, minReplicas, maxReplicas, metrics, behavior } };
}
