/** A scenario's `cluster`. */
import { parseQuantity } from "../../api/quantity.ts";
import { type Conflict, required, type SettingsOf, section, setting } from "../../settings/declare.ts";
import {
  custom,
  duration,
  integer,
  labelValue,
  list,
  namespaceName,
  number,
  oneOf,
  quantity,
  text,
} from "../../settings/values.ts";
import { KCM_CAP } from "../settings.ts";

export const MOST_NODES = 10_000;
export const MOST_PODS = 300_000;

export const coresIn = (amount: string | number = 0): number => Number(parseQuantity(amount) ?? 0) / 1e9;

const podCount = integer({ min: 1, max: MOST_PODS });
const countOrPercent = custom('a whole number, or a percentage such as "25%"', (input) => {
  const [, count, percent] = /^(\d{1,6})$|^((?:100|\d\d?)%)$/.exec(String(input)) ?? [];
  return count ? Number(count) : percent;
});

export const latency = duration({ min: 1, max: 60_000 });
export const capacity = number({ min: 1, max: 1_000_000 });

const cap = ({ qps, burst }: typeof KCM_CAP) => ({
  qps: setting(number({ min: 0, max: 1_000_000 }), { default: qps, help: "Its --kube-api-qps. 0 is no cap." }),
  burst: setting(integer({ min: 1, max: 1_000_000 }), { default: burst, help: "Its --kube-api-burst." }),
});

const autoscale = section({
  min: setting(podCount, { help: "The fewest pods. Without it: replicas." }),
  max: required(podCount, "The most pods."),
  cpu: setting(integer({ min: 1, max: 10_000 }), { default: 60, help: "The target, in percent of the request." }),
});

const workload = section(
  {
    name: required(
      text("up to 40 lower-case letters, digits and hyphens", /^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$/),
      "Its name.",
    ),
    namespace: setting(namespaceName, { default: "default", help: "Its namespace." }),
    kind: setting(oneOf(["Deployment", "StatefulSet"]), { default: "Deployment", help: "Deployment or StatefulSet." }),
    replicas: setting(podCount, { default: 1, help: "Its pods." }),
    copies: setting(integer({ min: 1, max: 50_000 }), {
      default: 1,
      help: "Make this many, as NAME-1, NAME-2 and so on.",
    }),
    cpu: setting(quantity, { default: "100m", help: "Each pod's request." }),
    tolerate: setting(duration(), { help: "How long its pods tolerate a failed node. Without it: admission's 5m." }),
    maxUnavailable: setting(countOrPercent, { help: "Gives it a disruption budget." }),
    autoscale: setting(autoscale, { help: "Gives it an HPA on CPU." }),
  },
  ({ autoscale, replicas, cpu }) => {
    if (autoscale && coresIn(cpu) === 0) return [{ key: "cpu", message: "autoscale needs a request above 0" }];
    const min = autoscale?.min ?? replicas;
    return autoscale && autoscale.max < min
      ? [{ key: "autoscale", message: `max must not be below its minimum, ${min}` }]
      : [];
  },
);

export const clusterShape = section(
  {
    from: setting(list(text("a path")), {
      default: [],
      help: "Files or folders of manifests, or of kubectl get's output.",
    }),
    nodes: setting(integer({ min: 0, max: MOST_NODES }), {
      default: 0,
      help: "Nodes to make: node-1, node-2 and so on.",
    }),
    zones: setting(list(labelValue, { min: 1 }), {
      default: "a,b,c",
      help: "Zones that they are dealt into, by turns.",
    }),
    nodeSize: section({
      cpu: setting(quantity, { default: "16", help: "Each one's cores." }),
      memory: setting(quantity, { default: "64Gi", help: "Its memory." }),
      pods: setting(integer({ min: 1, max: 10_000 }), { default: 110, help: "The pods that it can hold." }),
    }),
    workloads: setting(list(workload, { max: 1000 }), { default: [], help: "Workloads to make." }),
    podStart: setting(duration({ max: 3_600_000 }), { default: "5s", help: "From a pod's binding until it is ready." }),
    podStop: setting(duration({ max: 3_600_000 }), {
      default: "2s",
      help: "How long a pod takes to stop, within its grace period.",
    }),
    apiServer: section({
      latency: setting(latency, { default: "5ms", help: "How long a request takes." }),
      capacity: setting(capacity, { default: 1000, help: "Requests served each second." }),
    }),
    controllerManager: section(cap(KCM_CAP)),
    scheduler: section(cap({ qps: 50, burst: 100 })),
  },
  ({ from, nodes, workloads }): Conflict[] => {
    if (from.length === 0 && nodes === 0) return [{ key: "nodes", message: "a cluster needs nodes, or files in from" }];
    const pods = workloads.reduce(
      (sum, { replicas, copies, autoscale }) => sum + Math.max(replicas, autoscale?.max ?? 0) * copies,
      0,
    );
    return pods > MOST_PODS
      ? [{ key: "workloads", message: `they come to ${pods} pods, and the limit is ${MOST_PODS}` }]
      : [];
  },
);

export type ClusterShape = SettingsOf<typeof clusterShape>;
export type WorkloadShape = SettingsOf<typeof workload>;
