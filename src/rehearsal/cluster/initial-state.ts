import { getHeapStatistics } from "node:v8";
import { InputError } from "../../api/errors.ts";
import { valueAt } from "../../api/objects.ts";
import { loadAll } from "../../controllers/catalog.ts";
import { type Manifest, PLACE, readManifests } from "../../testing/internal.ts";
import type { Scenario } from "../scenario.ts";
import { workloadKey } from "../workloads.ts";
import { type Adapted, adapt } from "./adapt.ts";
import { documentsIn } from "./files.ts";
import { generatedManifests } from "./generated.ts";
import { coresIn, MOST_NODES, MOST_PODS } from "./shape.ts";

/** A StatefulSet goes before its pods, which take its revision. */
const FIRST = ["CustomResourceDefinition", "Namespace", "Node", "StatefulSet"];
const byName = new Intl.Collator("en", { numeric: true }).compare;
/** The memory of one pod in the server and the caches together, as the benchmark measures it. */
const BYTES_FOR_EACH_POD = 18_000;
const USUAL_START = "2030-01-01T00:00:00Z";

/** The cluster that each run of a scenario begins with. */
export interface InitialState extends Adapted {
  /** The clock starts at a snapshot's newest timestamp, so that ages and countdowns stay true. */
  startsAt: string;
}

export async function readInitialState(scenario: Scenario): Promise<InitialState> {
  const files = await readManifests(scenario.cluster.from, documentsIn);
  const definitions = (await loadAll()).flatMap(({ kinds = [] }) =>
    kinds.map((kind) => ({ ...kind.definition(), [PLACE]: "" }) as Manifest),
  );
  const isOurs = ({ kind, metadata }: Manifest): boolean =>
    definitions.some((it) => it.kind === kind && it.metadata.name === metadata.name);
  const adapted = adapt([...definitions, ...files.filter((it) => !isOurs(it))]);
  // Every object needs a name, because workloads are tracked by name before the server could generate one.
  const nameless = adapted.manifests.find(({ metadata }) => !metadata.name);
  if (nameless) throw new InputError(`cannot load ${nameless[PLACE]}: metadata.name is missing`);
  const rank = ({ kind }: Manifest): number => (FIRST.includes(kind) ? FIRST.indexOf(kind) : FIRST.length);
  const manifests = [...withMinimums(adapted.manifests), ...generatedManifests(scenario)].sort(
    (a, b) => rank(a) - rank(b) || (a.kind === "Node" ? byName(a.metadata.name, b.metadata.name) : 0),
  );

  const countOf = (kind: string): number => manifests.filter((it) => it.kind === kind).length;
  const wanted = manifests
    .filter(isWorkload)
    .reduce((sum, it) => sum + (Number(valueAt(it, ["spec", "replicas"])) || 0), 0);
  const [nodes, pods] = [countOf("Node"), Math.max(countOf("Pod"), wanted)];
  if (nodes === 0 || nodes > MOST_NODES || pods > MOST_PODS) {
    const limits = `1 to ${MOST_NODES} nodes and up to ${MOST_PODS} pods`;
    throw new InputError(
      `${scenario.placeOf(["cluster"])}: it has ${nodes} nodes and ${pods} pods, and may have ${limits}`,
    );
  }
  const neededMiB = Math.ceil((pods * BYTES_FOR_EACH_POD) / 2 ** 20);
  if (neededMiB * 2 ** 20 > getHeapStatistics().heap_size_limit) {
    const advice = `set NODE_OPTIONS=--max-old-space-size=${Math.ceil(neededMiB * 1.5)}`;
    throw new InputError(
      `${scenario.placeOf(["cluster"])}: ${pods} pods need about ${neededMiB} MiB, which is more than Node allows itself: ${advice}`,
    );
  }
  const newest = files.flatMap(timesIn).reduce((a, b) => Math.max(a, b), 0);
  return { ...adapted, manifests, startsAt: newest > 0 ? new Date(newest).toISOString() : USUAL_START };
}

export const nodesOf = (manifests: Manifest[]): Manifest[] => manifests.filter(({ kind }) => kind === "Node");

export const isWorkload = ({ apiVersion, kind }: Manifest): boolean =>
  apiVersion === "apps/v1" && (kind === "Deployment" || kind === "StatefulSet");

export const isAutoscaler = ({ kind }: Manifest): boolean =>
  kind === "HorizontalPodAutoscaler" || kind === "Autoscaler";

/** The cores that each of a workload's pods requests. */
export function requestOf(workload: Manifest): number {
  const containers = valueAt(workload, ["spec", "template", "spec", "containers"]);
  const coresOf = (container: unknown, bound: string) =>
    valueAt(container, ["resources", bound, "cpu"]) as string | undefined;
  return (Array.isArray(containers) ? containers : []).reduce(
    (sum, it) => sum + coresIn(coresOf(it, "requests") ?? coresOf(it, "limits")),
    0,
  );
}

/**
 * A manifest usually leaves out the replicas of an autoscaled workload, so the workload starts at its autoscaler's
 * minimum.
 */
function withMinimums(manifests: Manifest[]): Manifest[] {
  const minimums = new Map(
    manifests.filter(isAutoscaler).map((it) => {
      const [kind, name] = ["kind", "name"].map((field) => valueAt(it, ["spec", "scaleTargetRef", field]));
      return [workloadKey(String(kind), { ...it.metadata, name: String(name) }), valueAt(it, ["spec", "minReplicas"])];
    }),
  );
  return manifests.map((it) => {
    const replicas = isWorkload(it) && minimums.get(workloadKey(it.kind, it.metadata));
    return replicas ? { ...it, spec: { replicas, ...(valueAt(it, ["spec"]) as object) } } : it;
  });
}

function timesIn({ metadata, status }: Manifest): number[] {
  const conditions = valueAt(status, ["conditions"]);
  const times = (Array.isArray(conditions) ? conditions : []).flatMap((it) => [
    it?.lastHeartbeatTime,
    it?.lastTransitionTime,
  ]);
  return [metadata.creationTimestamp, ...times].map((time) => Date.parse(time) || 0);
}
