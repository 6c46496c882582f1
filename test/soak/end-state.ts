/** What the cluster must come to once the faults stop, worked out from what the script asked for. */
import { type Client, NOT_READY_TAINT, UNREACHABLE_TAINT } from "trimtab";
import {
  appOf,
  type ClusterState,
  hasFinished,
  hasTaint,
  isTerminating,
  named,
  readClusterState,
  readinessOf,
} from "./cluster-state.ts";
import type { Database } from "./database.ts";
import {
  ANCHOR,
  AUTOSCALED,
  containersOf,
  KEPT_PODS,
  MAINTENANCE,
  POOL_OF_WORKLOAD,
  REVISIONS,
  THRESHOLD,
  VIRTUAL_NODE,
} from "./fixtures.ts";
import type { Script } from "./script.ts";

const READINESS = { silent: "Unknown", "not-ready": "False", none: "True" };

const imageOf = (version: number): string | undefined => containersOf(version)[0]?.image;

export async function workLeft(client: Client, script: Script, db: Database): Promise<string[]> {
  const state = await readClusterState(client, ["nodes", "pods", "leases", "deployments", "sets", "revisions"]);
  const drains = db.openDrains > 0 ? ["a drain is still open"] : [];
  return [...ofNodes(state, script), ...ofPods(state), ...ofWorkloads(state, script), ...drains];
}

function* differing(what: string, found: unknown, expected: unknown): Generator<string> {
  if (`${found}` !== `${expected}`) yield `${what}: ${found}, and not ${expected}`;
}

function* ofNodes({ nodes }: ClusterState, { machines }: Script): Generator<string> {
  const names = nodes.map(({ metadata }) => metadata.name);
  yield* differing("nodes", names.sort(), [ANCHOR, VIRTUAL_NODE, ...machines.keys()].sort());
  const blocks = nodes.flatMap(({ spec }) => spec?.podCIDR?.match(/^10\.128\.[0-7]\.0\/24$/)?.[0] ?? []);
  yield* differing("distinct blocks", new Set(blocks).size, nodes.length);
  for (const node of nodes) {
    const { name } = node.metadata;
    const failure = machines.get(name)?.failure ?? "none";
    yield* differing(`${name} is Ready`, readinessOf(node), READINESS[failure]);
    for (const effect of ["NoSchedule", "NoExecute"]) {
      yield* differing(
        `${name} is unreachable:${effect}`,
        hasTaint(node, UNREACHABLE_TAINT, effect),
        failure === "silent",
      );
      yield* differing(
        `${name} is not-ready:${effect}`,
        hasTaint(node, NOT_READY_TAINT, effect),
        failure === "not-ready",
      );
    }
    const isCordoned = !!node.spec?.unschedulable;
    yield* differing(`${name} has a cordon's taint`, hasTaint(node, "node.kubernetes.io/unschedulable"), isCordoned);
  }
}

function* ofPods({ pods, nodes }: ClusterState): Generator<string> {
  const finished = pods.filter((pod) => hasFinished(pod) && !isTerminating(pod) && !KEPT_PODS.test(pod.metadata.name));
  if (finished.length > THRESHOLD) yield `${finished.length} finished pods are kept`;
  for (const pod of pods) {
    const { name } = pod.metadata;
    const app = appOf(pod);
    const node = named(nodes, pod.spec?.nodeName);
    if (app === "unscheduled") yield* differing(`${name} is`, pod.status?.phase, "Failed");
    else if (isTerminating(pod)) yield `${name} is terminating`;
    else if (app === "report") yield `${name} is kept`;
    else if (app === "batch") yield* differing(`${name} has finished`, hasFinished(pod), true);
    else if (!pod.spec?.nodeName) yield* app === "cache" ? [] : [`${name} has no node`];
    else if (!node) yield `${name} is an orphan`;
    else if (readinessOf(node) !== "True") yield `${name} is on a failed node`;
    else if (hasTaint(node, MAINTENANCE)) yield `${name} is on a tainted node`;
    else if (app === "db" && node.spec?.unschedulable) yield `${name} is on a cordoned node`;
    else yield* differing(`${name} is Ready`, readinessOf(pod), "True");
  }
}

function* ofWorkloads(
  { pods, deployments, sets, revisions }: ClusterState,
  { wanted, machines }: Script,
): Generator<string> {
  for (const name of AUTOSCALED)
    yield* differing(`${name}'s size`, named(deployments, name)?.spec?.replicas, wanted.size);

  yield* differing("db's size", named(sets, "db")?.spec?.replicas, wanted.dbReplicas);
  const images = pods.filter((pod) => appOf(pod) === "db").map(({ spec }) => spec?.containers[0]?.image);
  yield* differing("db's pods", images, Array(wanted.dbReplicas).fill(imageOf(wanted.dbVersion)));

  const pools = new Set(["main", ...[...machines.values()].map(({ pool }) => pool)]);
  const served = deployments.flatMap(({ metadata, spec }) => {
    const pool = metadata.labels?.[POOL_OF_WORKLOAD];
    return pool ? `${pool} ${spec?.template.spec?.containers[0]?.image}` : [];
  });
  yield* differing("pools", served.sort(), [...pools].map((pool) => `${pool} ${imageOf(wanted.cacheVersion)}`).sort());
  const history = revisions.filter(({ metadata }) => metadata.ownerReferences?.[0]?.kind === "PoolSet");
  if (history.length > REVISIONS) yield `${history.length} revisions are kept`;
}
