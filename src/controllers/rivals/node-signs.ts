import type { CacheChange, Manager } from "../../index.ts";
import { KCM, type Term } from "./kcm-lease.ts";
import { timeOf } from "./managed-fields.ts";
import { AuthoredNode, authorOf, earliestWrite, type Field } from "./node-authors.ts";
import type { Rivals, Sign } from "./rivals.ts";

/** The taints that only a node lifecycle controller adds to a node that exists, or takes off it. */
const lifecycleTaintsOf = ({ spec }: AuthoredNode): string =>
  (spec?.taints ?? [])
    .filter(({ key }) => key.startsWith("node.kubernetes.io/"))
    .map(({ key, effect }) => `${key}:${effect}`)
    .join();

/**
 * Tells `rivals` of each node on which kube-controller-manager has written this field. A distribution that runs it under
 * another name gives that name to its kubelets too, which register taints and report Ready. So there only a podCIDR
 * counts, or a change to the taints that is seen as it happens.
 */
export function findWritesOf(field: Field, manager: Manager, rivals: Rivals): void {
  const nodes = manager.watch(AuthoredNode);
  const whatOf = ({ metadata: { name } }: AuthoredNode): string =>
    field === "Ready" ? `marked node ${name} Unknown` : `set the ${field} of node ${name}`;
  const isTheirs = (name: string | undefined): boolean => (field === "podCIDR" ? rivals.isKcm(name) : name === KCM);

  function storedSignOf(node: AuthoredNode, term?: Term): Sign | undefined {
    const entry = authorOf(node, field);
    return entry && isTheirs(entry.manager) ? { at: earliestWrite(node, entry, term), what: whatOf(node) } : undefined;
  }

  function signOfChange(node: AuthoredNode, previous: AuthoredNode): Sign | undefined {
    const entry = authorOf(node, field);
    const isSign =
      field === "taints"
        ? rivals.isKcm(entry?.manager) && lifecycleTaintsOf(node) !== lifecycleTaintsOf(previous)
        : isTheirs(entry?.manager) && entry?.manager !== authorOf(previous, field)?.manager;
    return isSign ? { at: timeOf(entry), what: whatOf(node) } : undefined;
  }

  rivals.searchWith((term) => nodes.list().flatMap((node) => storedSignOf(node, term) ?? []));
  nodes.onChange(({ type, object: node, previous, isReplay }: CacheChange<AuthoredNode>) => {
    if (type === "deleted" || isReplay) return;
    const sign = previous ? signOfChange(node, previous) : storedSignOf(node);
    if (sign) rivals.note(sign);
  });
}
