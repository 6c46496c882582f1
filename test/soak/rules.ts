/** What entitles each controller to a write that cannot be taken back. These follow the docs, and share no code with it. */
import type { Node, Pod, Taint } from "trimtab";
import {
  appOf,
  type ClusterState,
  finishOf,
  hasFinished,
  hasTaint,
  isTerminating,
  named,
  readinessOf,
} from "./cluster-state.ts";
import type { Database } from "./database.ts";
import {
  KEPT_PODS,
  LARGEST_SIZE,
  OUT_OF_SERVICE,
  POOL,
  POOL_OF_WORKLOAD,
  REVISIONS,
  THRESHOLD,
  VIRTUAL_NODE,
} from "./fixtures.ts";
import type { Pace } from "./pace.ts";
import type { Script } from "./script.ts";

/** Timestamps on objects are rounded down to this precision. */
const SECOND = 1000;

export interface Write {
  controller: string;
  /** Such as `DELETE pods` or `PATCH nodes/status`. */
  action: string;
  name: string | undefined;
  body: {
    preconditions?: { uid?: string };
    metadata?: { uid?: string; labels?: Record<string, string> };
    spec?: { replicas?: number; podCIDRs?: string[]; taints?: Taint[] };
    status?: { phase?: string };
  };
}

export interface Case extends ClusterState {
  write: Write;
  now: number;
  pace: Pace;
  script: Script;
  db: Database;
  /** Pods that pod GC has just deleted by other rules than the threshold. Its count may still have them. */
  lately: Pod[];
}

interface Check {
  controller: string;
  action: string;
  /** What the rules need read, besides the Leases. */
  reads: (keyof ClusterState)[];
  /** At least one of these rules must hold. */
  rules: Record<string, (it: Case) => boolean | undefined>;
}

const ofPod =
  (rule: (pod: Pod, node: Node | undefined, it: Case) => boolean | undefined) =>
  (it: Case): boolean | undefined => {
    const { name, body } = it.write;
    const pod = it.pods.find(({ metadata }) => metadata.uid === (body.preconditions ?? body.metadata)?.uid);
    return pod && pod.metadata.name === name && rule(pod, named(it.nodes, pod.spec?.nodeName), it);
  };

const SWEEPS: Check["rules"] = {
  orphaned: ofPod((pod, node) => !!pod.spec?.nodeName && !node),
  "out of service": ofPod(
    (pod, node) => isTerminating(pod) && node && readinessOf(node) !== "True" && hasTaint(node, OUT_OF_SERVICE),
  ),
  unscheduled: ofPod((pod) => isTerminating(pod) && !pod.spec?.nodeName),
};

function isOverThreshold(pod: Pod, _: unknown, { pods, lately }: Case): boolean {
  const isCounted = (it: Pod): boolean => hasFinished(it) && !KEPT_PODS.test(it.metadata.name);
  const counted = [...pods, ...lately].filter((it) => isCounted(it) && !it.metadata.finalizers?.length);
  const later = counted.filter((it) => it !== pod && !(finishOf(it) < finishOf(pod)));
  return isCounted(pod) && new Set(later.map(({ metadata }) => metadata.uid)).size >= THRESHOLD;
}

function hasOutstayed({ spec }: Pod, taint: Taint, now: number): boolean {
  const toleration = spec?.tolerations?.find(({ key }) => key === undefined || key === taint.key);
  if (taint.effect !== "NoExecute") return false;
  return !toleration || Date.parse(taint.timeAdded ?? "") + (toleration.tolerationSeconds ?? Infinity) * SECOND <= now;
}

function isEmpty(pod: Pod, { db, now }: Case): boolean {
  return db.isDrained(pod.metadata.uid, now) || !pod.status?.containerStatuses?.some(({ state }) => state?.running);
}

function mustMove({ metadata }: Pod, node: Node | undefined, { sets, script }: Case): boolean {
  const isOutdated = metadata.labels?.["controller-revision-hash"] !== named(sets, "db")?.status?.updateRevision;
  return isOutdated || !!node?.spec?.unschedulable || script.displaced.has(metadata.uid);
}

function newEvictionTaints({ write, nodes }: Case): Taint[] {
  const had = named(nodes, write.name)?.spec?.taints ?? [];
  const isNew = ({ key }: Taint): boolean => !had.some((it) => it.key === key && it.effect === "NoExecute");
  return (write.body.spec?.taints ?? []).filter((taint) => taint.effect === "NoExecute" && isNew(taint));
}

const CHECKS: Check[] = [
  {
    controller: "pod GC",
    action: "DELETE pods",
    reads: ["pods", "nodes"],
    rules: {
      ...SWEEPS,
      // Pod GC takes such a pod first, by a count that may include pods that others have just removed. Nothing is lost.
      "finished and already deleted": ofPod((pod) => hasFinished(pod) && isTerminating(pod)),
      // The write that marked the pod Failed was checked when it was made.
      "failed as an orphan": ofPod(({ status }) => status?.conditions?.some((it) => it.reason === "DeletionByPodGC")),
      "past its age": ofPod(
        (pod, _, { now, pace }) => appOf(pod) === "report" && finishOf(pod) + pace.reportAge <= now,
      ),
      "over the threshold": ofPod(isOverThreshold),
    },
  },
  { controller: "pod GC", action: "PATCH pods/status", reads: ["pods", "nodes"], rules: SWEEPS },
  {
    controller: "taint eviction",
    action: "DELETE pods",
    reads: ["pods", "nodes"],
    rules: {
      "toleration ran out": ofPod((pod, node, { now }) => node?.spec?.taints?.some((it) => hasOutstayed(pod, it, now))),
      "toleration ran out, node deleted": ofPod(
        (pod, node, { script, now }) =>
          !node && script.lastTaints.get(pod.spec?.nodeName ?? "")?.some((it) => hasOutstayed(pod, it, now)),
      ),
    },
  },
  {
    controller: "rollout",
    action: "DELETE pods",
    reads: ["pods", "nodes", "sets"],
    rules: {
      "due to move, and drained": ofPod(
        (pod, node, it) => appOf(pod) === "db" && mustMove(pod, node, it) && isEmpty(pod, it),
      ),
    },
  },
  {
    controller: "rollout",
    action: "PUT statefulsets/scale",
    reads: ["pods", "sets"],
    rules: {
      grows: ({ write, sets }) => Number(write.body.spec?.replicas) > Number(named(sets, "db")?.spec?.replicas),
      "shrinks by a drained pod": (it) => {
        const size = Number(it.write.body.spec?.replicas);
        const top = named(it.pods, `db-${size}`);
        return named(it.sets, "db")?.spec?.replicas === size + 1 && (!top || isTerminating(top) || isEmpty(top, it));
      },
    },
  },
  {
    controller: "virtual node",
    action: "DELETE pods",
    reads: ["pods", "nodes"],
    rules: { "its own, and terminating": ofPod((pod) => pod.spec?.nodeName === VIRTUAL_NODE && isTerminating(pod)) },
  },
  {
    controller: "pool",
    action: "DELETE deployments",
    reads: ["deployments", "nodes"],
    rules: {
      "pool gone for the delay": ({ write, deployments, nodes, script, pace, now }) => {
        const pool = named(deployments, write.name)?.metadata.labels?.[POOL_OF_WORKLOAD] ?? "";
        const isDue = (script.lostPools.get(pool) ?? Infinity) + pace.removalDelay - SECOND <= now;
        return isDue && !nodes.some(({ metadata }) => metadata.labels?.[POOL] === pool);
      },
    },
  },
  {
    controller: "pool",
    action: "DELETE controllerrevisions",
    reads: ["revisions"],
    rules: {
      "past the history limit": ({ write, revisions }) => {
        const ours = revisions.filter(({ metadata }) => metadata.ownerReferences?.[0]?.kind === "PoolSet");
        return ours.filter(({ revision }) => revision > Number(named(ours, write.name)?.revision)).length >= REVISIONS;
      },
    },
  },
  {
    controller: "pool",
    action: "POST deployments",
    reads: ["deployments"],
    rules: {
      "pool has none": ({ write, deployments }) => {
        const pool = write.body.metadata?.labels?.[POOL_OF_WORKLOAD];
        return !deployments.some(({ metadata }) => metadata.labels?.[POOL_OF_WORKLOAD] === pool);
      },
    },
  },
  {
    controller: "node IPAM",
    action: "PATCH nodes",
    reads: ["nodes"],
    rules: {
      "block is free": ({ write, nodes }) =>
        nodes.every(
          ({ metadata, spec }) => metadata.name === write.name || spec?.podCIDR !== write.body.spec?.podCIDRs?.[0],
        ),
    },
  },
  {
    controller: "node lifecycle",
    action: "PATCH nodes/status",
    reads: ["nodes"],
    rules: {
      "silent for its grace": ({ write, nodes, leases, now, pace }) => {
        const heardAt =
          named(leases, write.name)?.spec?.renewTime ?? named(nodes, write.name)?.metadata.creationTimestamp;
        return Date.parse(heardAt ?? "") + pace.nodeGrace <= now;
      },
    },
  },
  {
    controller: "node lifecycle",
    action: "PATCH nodes",
    reads: ["nodes"],
    rules: {
      "starts no eviction": (it) => newEvictionTaints(it).length === 0,
      "evicts from a node that is not ready": (it) => {
        const node = named(it.nodes, it.write.name);
        const state = node && { False: "not-ready", Unknown: "unreachable" }[readinessOf(node) ?? ""];
        return newEvictionTaints(it).every(({ key }) => key === `node.kubernetes.io/${state}`);
      },
    },
  },
  {
    controller: "autoscaler",
    action: "PUT deployments/scale",
    reads: [],
    rules: {
      "within its bounds": ({ write: { body } }) =>
        Number(body.spec?.replicas) >= 1 && Number(body.spec?.replicas) <= LARGEST_SIZE,
    },
  },
];

export const ruleName = ({ controller, action }: Check | Write, rule: string): string =>
  `${controller}, ${action}: ${rule}`;

export const RULES = CHECKS.flatMap((check) => Object.keys(check.rules).map((rule) => ruleName(check, rule)));

/** A removal that is not listed has no rule, and so is wrong. */
export function checkFor({ controller, action }: Write): Check | undefined {
  const isRemoval = action.startsWith("DELETE") || action.endsWith("/eviction");
  const listed = CHECKS.find((it) => it.controller === controller && it.action === action);
  return listed ?? (isRemoval ? { controller, action, reads: [], rules: {} } : undefined);
}
