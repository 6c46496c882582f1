/** From rights to the roles that grant them, and no more. */
import { type Right, VERBS } from "./rights.ts";

export interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

const RBAC = "rbac.authorization.k8s.io";

const pathOf = ({ resource, subresource }: Right): string => resource.plural + (subresource ? `/${subresource}` : "");

function grants(wide: Right, narrow: Right): boolean {
  const isSameAct = wide.verb === narrow.verb && wide.resource.group === narrow.resource.group;
  const reaches = (part: "namespace" | "name"): boolean => (wide[part] ?? narrow[part]) === narrow[part];
  return isSameAct && pathOf(wide) === pathOf(narrow) && reaches("namespace") && reaches("name");
}

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return [...groups.keys()].sort().map((key) => groups.get(key) as [T, ...T[]]);
}

/** In a fixed order, with resources that get the same verbs in one rule. Namespaces are ignored. */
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
