/** RBAC for a test: a request passes only if `generate rbac` would have granted it. */
import { onlyNameIn } from "../api/selectors.ts";
import { groupOf } from "../api/view.ts";
import type { WireRequest } from "../client/transport.ts";
import { grants } from "../runtime/rights/rbac.ts";
import type { Right, Verb } from "../runtime/rights/rights.ts";

interface Asked {
  verb: Verb;
  apiVersion: string;
  plural: string;
  subresource?: string | undefined;
  namespace?: string | undefined;
  name?: string | undefined;
}

/** Why RBAC would refuse the request: the API server's message, and then the declaration to add. */
export function denialOf(rights: readonly Right[], asked: Asked, { path, headers }: WireRequest): string | undefined {
  const { plural, subresource, namespace } = asked;
  const group = groupOf(asked.apiVersion);
  const name = asked.name ?? onlyNameIn(new URLSearchParams(path.split("?")[1]).get("fieldSelector") ?? "");
  const isGranted = (verb: Verb): boolean =>
    rights.some((right) => grants(right, { verb, resource: { group, plural }, subresource, namespace, name }));
  // A server-side apply creates the object if it is missing, so it needs the right to create too.
  const mayCreate = !subresource && headers["content-type"]?.includes("apply-patch");
  const needed: Verb[] = mayCreate ? [asked.verb, "create"] : [asked.verb];
  const verb = needed.find((it) => !isGranted(it));
  if (!verb) return undefined;
  const declaration = /list|watch/.test(verb)
    ? "reads(kind)"
    : `needs(kind, ["${verb}"]${subresource ? `, "${subresource}"` : ""})`;
  return `cannot ${verb} resource "${[plural, subresource].filter(Boolean).join("/")}": no controller declares it. Add .${declaration}`;
}
