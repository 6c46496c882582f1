/** Objects that the random requests do not reach: a kind, an object to create, and merge patches to send it in turn. */
import { podSpec } from "../support/objects.ts";

export const OTHER_COLLECTIONS = {
  Service: ["v1", "services"],
  Job: ["batch/v1", "jobs"],
  NetworkPolicy: ["networking.k8s.io/v1", "networkpolicies"],
};

const ports = [{ port: 80 }];
const spec = (fields) => ({ spec: fields });
const template = spec(podSpec({ restartPolicy: "Never" }));
const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
const spread = {
  maxSkew: 1,
  topologyKey: "zone",
  whenUnsatisfiable: "ScheduleAnyway",
  labelSelector: {},
  matchLabelKeys: ["app"],
};
const container = {
  name: "main",
  image: "app",
  resources: { requests: { cpu: "0.0001" } },
  readinessProbe: { httpGet: { port: 80 } },
  env: [{ name: "A", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
};
const volumes = [
  { name: "a" },
  { name: "b", ephemeral: { volumeClaimTemplate: spec(claim) } },
  {
    name: "c",
    downwardAPI: { items: [{ path: "c", resourceFieldRef: { containerName: "main", resource: "limits.cpu" } }] },
  },
  { name: "d", secret: { secretName: "d" } },
];

export const CASES = [
  ["Service", spec({ ports, clusterIP: "192.0.2.1" })],
  [
    "Service",
    spec({ ports, type: "NodePort" }),
    spec({ ports: [{ port: 80, nodePort: 80 }] }),
    spec({ type: "ClusterIP" }),
  ],
  [
    "Service",
    spec({ ports, type: "LoadBalancer", allocateLoadBalancerNodePorts: false, externalTrafficPolicy: "Local" }),
  ],
  [
    "Service",
    spec({ ports, type: "LoadBalancer" }),
    { status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } },
    spec({ type: "NodePort" }),
  ],
  [
    "Service",
    spec({ ports, sessionAffinity: "ClientIP" }),
    spec({ sessionAffinity: "None" }),
    spec({ type: "ExternalName", externalName: "example.com" }),
  ],
  ["Service", spec({ ports, externalIPs: ["192.0.2.1"] })],
  ["Service", spec({ clusterIP: "None" })],
  [
    "Pod",
    {
      metadata: { labels: { app: "web" } },
      spec: { containers: [container], volumes, topologySpreadConstraints: [spread] },
    },
  ],
  [
    "Pod",
    spec(podSpec({ schedulingGates: [{ name: "example.com/a" }] })),
    spec({ nodeSelector: { a: "1" } }),
    spec({ nodeSelector: { a: "2" } }),
  ],
  [
    "Job",
    spec({ template, suspend: true }),
    spec({ template: spec({ nodeSelector: { a: "1" } }) }),
    spec({ completions: 2, parallelism: 2 }),
  ],
  [
    "Job",
    spec({ template, completionMode: "Indexed" }),
    spec({ completions: 2, parallelism: 2 }),
    spec({ template: spec({ nodeSelector: { a: "1" } }) }),
  ],
  [
    "Job",
    spec({
      template,
      podFailurePolicy: { rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] }] },
    }),
  ],
  ["NetworkPolicy", spec({ podSelector: {}, ingress: [{ ports }] })],
];
