/** As `kubectl get -o json` gives it: two nodes, a Deployment with history, a StatefulSet, a daemon, and more. */
const creationTimestamp = "2026-05-01T10:00:00Z";
const meta = (name, more = {}) => ({
  name,
  namespace: "shop",
  uid: `uid-${name}`,
  resourceVersion: "7",
  creationTimestamp,
  ...more,
});
const ownedBy = (kind, name) => [{ apiVersion: "apps/v1", kind, name, uid: `uid-${name}`, controller: true }];
const ready = [{ type: "Ready", status: "True", lastTransitionTime: creationTimestamp }];

const podSpec = (value = "hunter2") => ({
  priorityClassName: "high",
  containers: [
    { name: "main", image: "app:1", env: [{ name: "PASSWORD", value }], resources: { requests: { cpu: "1" } } },
  ],
  affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "zone" }] } },
});

const node = (name, zone) => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: meta(name, { namespace: undefined, labels: { "topology.kubernetes.io/zone": zone } }),
  status: { allocatable: { cpu: "8", pods: "20" }, conditions: ready },
});

const pod = (name, nodeName, labels, ownerReferences) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: meta(name, { labels, ownerReferences, finalizers: ["example.com/hold"] }),
  spec: { ...podSpec(), nodeName, tolerations: labels.app ? undefined : [{ operator: "Exists" }] },
  status: { phase: "Running", conditions: ready, startTime: creationTimestamp },
});

const workload = (kind, metadata, labels, replicas, { spec = podSpec(), ...rest } = {}) => ({
  apiVersion: "apps/v1",
  kind,
  metadata,
  spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec }, ...rest },
});

const web = (hash) => ({ app: "web", "pod-template-hash": hash });
const set = (hash, revision, replicas, spec) => {
  const annotations = { "deployment.kubernetes.io/revision": revision };
  const metadata = meta(`web-${hash}`, {
    labels: web(hash),
    annotations,
    ownerReferences: ownedBy("Deployment", "web"),
  });
  return workload("ReplicaSet", metadata, web(hash), replicas, { spec });
};

export const SNAPSHOT = {
  apiVersion: "v1",
  kind: "List",
  items: [
    node("n1", "one"),
    node("n2", "two"),
    pod("agent-x", "n1", {}, ownedBy("DaemonSet", "agent")),
    ...["n1", "n2", "n2"].map((on, at) => pod(`web-new-${at}`, on, web("new"), ownedBy("ReplicaSet", "web-new"))),
    ...["n1", "n2"].map((on, at) =>
      pod(
        `db-${at}`,
        on,
        { app: "db", "controller-revision-hash": "db-abc", "statefulset.kubernetes.io/pod-name": `db-${at}` },
        ownedBy("StatefulSet", "db"),
      ),
    ),
    workload("Deployment", meta("web"), { app: "web" }, 3),
    set("old", "1", 0, podSpec("hunter2, as it was")),
    set("new", "2", 3),
    {
      ...workload("StatefulSet", meta("db"), { app: "db" }, 2, {
        serviceName: "db",
        updateStrategy: { type: "OnDelete" },
      }),
      status: { replicas: 2, currentRevision: "db-abc", updateRevision: "db-abc" },
    },
    {
      apiVersion: "trimtab.dev/v1alpha1",
      kind: "StatefulRollout",
      metadata: meta("db-rollout"),
      spec: { statefulSet: "db", drain: { http: { port: 80, start: { path: "/drain" } } } },
    },
    {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: meta("web-hpa"),
      spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 9 },
    },
    { apiVersion: "v1", kind: "Secret", metadata: meta("key"), data: { password: "aHVudGVyMg==" } },
    workload("DaemonSet", meta("agent"), { role: "agent" }),
    { apiVersion: "example.com/v1", kind: "<b>Widget</b>", metadata: meta("widget") },
  ],
};
