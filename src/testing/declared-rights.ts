/** RBAC for a test: a request passes only if `generate rbac` would have granted it. */
import { onlyNameIn } from "../api/selectors.ts";
import { groupOf } from "../api/view.ts";
import type { WireRequest } from "../client/transport.ts";
import type { Right, Verb } from "../runtime/rights/rights.ts";

interface Asked {
  verb: Verb;
  apiVersion: string;
  plural: string;
  subresource?: string | undefined;
  namespace?: string | undefined;
  name?: string | undefined;
}

/** Why the server would refuse the request, in its words and then ours. */
export function denialOf(rights: readonly Right[], asked: Asked, { path, headers }: WireRequest): string | undefined {
  const { plural, subresource, namespace } = asked;
  const group = groupOf(asked.apiVersion);
  const name = asked.name ?? onlyNameIn(new URLSearchParams(path.split("?")[1]).get("fieldSelector") ?? "");
  const reaches = (granted: string | undefined, wanted: string | undefined): boolean =>
    (granted ?? "*") === "*" || granted === wanted;
  const granted = rights
    .filter((it) => reaches(it.resource.group, group) && reaches(it.resource.plural, plural))
    .filter((it) => it.subresource === subresource || (it.resource.plural === "*" && !it.subresource))
    .filter((it) => reaches(it.namespace, namespace) && reaches(it.name, name));
  const mayCreate = !subresource && headers["content-type"]?.includes("apply-patch");
  const verb = [asked.verb, ...(mayCreate ? ["create"] : [])].find((it) => !granted.some((right) => right.verb === it));
  if (!verb) return undefined;
  const declaration = /list|watch/.test(verb)
    ? "reads(kind)"
    : `needs(kind, ["${verb}"]${subresource ? `, "${subresource}"` : ""})`;
  return `cannot ${verb} resource "${[plural, subresource].filter(Boolean).join("/")}": no controller declares it. Add .${declaration}`;
}
