/** What a right grants, and the RBAC roles that grant a list of rights and no more. */
import { type Right, VERBS } from "./rights.ts";

export interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

const RBAC = "rbac.authorization.k8s.io";

const pathOf = ({ resource, subresource }: Right): string => resource.plural + (subresource ? `/${subresource}` : "");

/** What a request, or a narrower right, asks for. */
export interface Access extends Pick<Right, "verb" | "subresource" | "namespace" | "name"> {
  resource: Pick<Right["resource"], "group" | "plural">;
}

/** Whether RBAC would allow the access to someone who has the right. A group or plural of `*` stands for any. */
export function grants(right: Right, asked: Access): boolean {
  const { group, plural } = right.resource;
  const coversSubresource = right.subresource === asked.subresource || (plural === "*" && !right.subresource);
  return (
    right.verb === asked.verb &&
    (group === "*" || group === asked.resource.group) &&
    (plural === "*" || plural === asked.resource.plural) &&
    coversSubresource &&
    (right.namespace === undefined || right.namespace === asked.namespace) &&
    (right.name === undefined || right.name === asked.name)
  );
}

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.keys()].sort().map((key) => groups.get(key) as [T, ...T[]]);
}

/** The rules come in a fixed order, and resources that get the same verbs share a rule. Namespaces are ignored. */
export function rulesOf(rights: readonly Right[]): Rule[] {
  const rules = groupsOf(rights, (it) => `${it.resource.group} ${pathOf(it)} ${it.name ?? ""}`).map(
    (same): Rule => ({
      apiGroups: [same[0].resource.group],
      resources: [pathOf(same[0])],
      ...(same[0].name && { resourceNames: [same[0].name] }),
      verbs: VERBS.filter((verb) => same.some((it) => it.verb === verb)),
    }),
  );
  return groupsOf(rules, (it) => `${it.apiGroups} ${it.resourceNames ?? ""} ${it.verbs}`).map((same) => ({
    ...same[0],
    resources: same.flatMap((it) => it.resources),
  }));
}

/** Leaves out each right that a wider one grants. */
export function leastOf(rights: readonly Right[]): Right[] {
  return groupsOf(rights, (it) => `${it.verb} ${pathOf(it)}`).flatMap((alike) =>
    alike.filter((right) => !alike.some((other) => grants(other, right) && !grants(right, other))),
  );
}

/** The account, and a role and its binding for the cluster and for each namespace that needs one. */
export function manifestsFor(account: { name: string; namespace: string }, rights: readonly Right[]): object[] {
  // Accounts of one name in two namespaces must not overwrite each other's roles.
  const name = `${account.namespace}:${account.name}`;
  const roles = groupsOf(leastOf(rights), (it) => it.namespace ?? "").flatMap((placed) => {
    const [{ namespace }] = placed;
    const kind = namespace ? "Role" : "ClusterRole";
    const head = { apiVersion: `${RBAC}/v1`, kind, metadata: { name, namespace } };
    const subjects = [{ kind: "ServiceAccount", ...account }];
    return [
      { ...head, rules: rulesOf(placed) },
      { ...head, kind: `${kind}Binding`, roleRef: { apiGroup: RBAC, kind, name }, subjects },
    ];
  });
  return [{ apiVersion: "v1", kind: "ServiceAccount", metadata: account }, ...roles];
}
