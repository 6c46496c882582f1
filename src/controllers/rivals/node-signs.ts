import type { CacheChange, Manager } from "../../index.ts";
import { timeOf } from "./managed-fields.ts";
import { AuthoredNode, authorOf, earliestWrite } from "./node-authors.ts";
import type { Rivals } from "./rivals.ts";

/** Tells `rivals` of each node on which kube-controller-manager has written this field. */
export function findWritesOf(field: "podCIDR" | "taints", manager: Manager, rivals: Rivals): void {
  const nodes = manager.watch(AuthoredNode);
  const whatOf = ({ metadata }: AuthoredNode): string => `set the ${field} of node ${metadata.name}`;
  rivals.searchWith((term) =>
    nodes.list().flatMap((node) => {
      const entry = authorOf(node, field);
      return entry && rivals.isKcm(entry.manager) ? { at: earliestWrite(node, entry, term), what: whatOf(node) } : [];
    }),
  );
  nodes.onChange(({ type, object: node, previous, isReplay }: CacheChange<AuthoredNode>) => {
    const entry = type === "deleted" || isReplay ? undefined : authorOf(node, field);
    const isNew = entry && entry.manager !== (previous && authorOf(previous, field)?.manager);
    if (isNew && rivals.isKcm(entry.manager)) rivals.note({ at: timeOf(entry), what: whatOf(node) });
  });
}
