/** Finds the objects that an event names, before the scenario runs. */
import { InputError } from "../../api/errors.ts";
import { matchesSelector, ZONE_LABEL } from "../../index.ts";
import { nearest } from "../../settings/suggest.ts";
import type { Manifest } from "../../testing/internal.ts";
import { isWorkload, nodesOf, requestOf } from "../cluster/initial-state.ts";
import { workloadKey } from "../workloads.ts";
import type { NodeChoice } from "./shape.ts";

const MOST_LISTED = 10;

interface NamedWorkload {
  key: string;
  kind: "Deployment" | "StatefulSet";
  ref: { namespace: string; name: string };
  /** The cores that one pod requests. */
  request: number;
}

export class TargetError extends InputError {
  readonly key: string;

  constructor(key: string, message: string) {
    super(message);
    this.key = key;
  }
}

function unknown(key: string, typed: string, what: string, known: Iterable<string>): TargetError {
  const names = [...new Set(known)];
  const listed =
    names.length > MOST_LISTED
      ? `${names.slice(0, MOST_LISTED).join(", ")} and ${names.length - MOST_LISTED} more`
      : names.join(", ");
  const guess = names.length > MOST_LISTED && nearest(typed, names);
  return new TargetError(
    key,
    `the cluster has no ${what} ${JSON.stringify(typed)} at that time. ${guess ? `Did you mean ${guess}?` : `It has ${listed || "none"}`}`,
  );
}

export const zoneOf = ({ metadata }: Manifest): string | undefined => metadata.labels?.[ZONE_LABEL];

export class Targets {
  readonly #nodes: Manifest[];
  #manifests: Manifest[];

  constructor(manifests: Manifest[]) {
    this.#manifests = manifests;
    this.#nodes = nodesOf(manifests);
  }

  /** Forgets the objects that an event deletes, so that later events cannot name them. */
  remove(isDeleted: (manifest: Manifest) => boolean): void {
    this.#manifests = this.#manifests.filter((it) => !isDeleted(it));
  }

  /** The names of the chosen nodes, and a phrase that describes them. */
  nodes({ zone, nodes, selector, count }: NodeChoice): { names: string[]; words: string } {
    const all = new Set(this.#nodes.map(({ metadata }) => metadata.name));
    const unknownNode = nodes?.find((name) => !all.has(name));
    if (unknownNode !== undefined) throw unknown("nodes", unknownNode, "node", all);
    const zones = this.#nodes.flatMap((node) => zoneOf(node) ?? []);
    if (zone !== undefined && !zones.includes(zone)) throw unknown("zone", zone, "zone", zones);
    const named = nodes && new Set(nodes);
    const matching = this.#nodes
      .filter(
        (node) => (zone ?? zoneOf(node)) === zoneOf(node) && matchesSelector(selector ?? [], node.metadata.labels),
      )
      .map(({ metadata }) => metadata.name)
      .filter((name) => named?.has(name) ?? true);
    if (matching.length === 0) throw new TargetError(selector ? "selector" : "nodes", "no node matches");
    if (count && count > matching.length)
      throw new TargetError("count", `got ${count}, and only ${matching.length} nodes match`);
    const names = matching.slice(0, count);
    return {
      names,
      words: `${names.length <= 3 ? names.join(", ") : `${names.length} nodes`}${zone === undefined ? "" : ` in zone ${zone}`}`,
    };
  }

  workload(typed: string): NamedWorkload {
    const all = this.#manifests.filter(isWorkload).map((it) => {
      const ref = { namespace: it.metadata.namespace ?? "default", name: it.metadata.name };
      return { key: workloadKey(it.kind, ref), kind: it.kind as NamedWorkload["kind"], ref, request: requestOf(it) };
    });
    const [found, other] = all.filter(({ key, ref }) =>
      [ref.name, `${ref.namespace}/${ref.name}`, key].includes(typed),
    );
    if (!found)
      throw unknown(
        "workload",
        typed,
        "workload",
        all.map(({ ref }) => ref.name),
      );
    if (other)
      throw new TargetError(
        "workload",
        `${JSON.stringify(typed)} could be "${found.key}" or "${other.key}": write one of those`,
      );
    return found;
  }

  namespace(name: string): string {
    const known = this.#manifests.flatMap(({ kind, metadata }) =>
      kind === "Namespace" ? metadata.name : (metadata.namespace ?? []),
    );
    if (["default", "kube-system", "kube-public"].includes(name))
      throw new TargetError("namespace", `Kubernetes does not let ${name} be deleted`);
    if (!known.includes(name)) throw unknown("namespace", name, "namespace", known);
    return name;
  }
}
