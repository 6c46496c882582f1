import { keyOf, type Ref } from "../api/objects.ts";
import { type Resource, resourceName, scopeOf } from "../api/view.ts";

/** A name stays one segment of the path, whatever it holds. */
function segment(what: string, text: string): string {
  if (typeof text !== "string" || /^\.{0,2}$|[/%]/.test(text)) {
    throw new TypeError(`${JSON.stringify(text)} is not ${what}: it cannot be empty, "." or "..", or hold "/" or "%"`);
  }
  return encodeURIComponent(text);
}

export function apiPath(apiVersion: string): string {
  const parts = apiVersion.split("/").map((part) => segment("part of an apiVersion", part));
  return `/${parts.length === 1 ? "api" : "apis"}/${parts.join("/")}`;
}

export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const scope =
    resource.namespaced && namespace !== undefined ? `/namespaces/${segment("a namespace", namespace)}` : "";
  return `${apiPath(resource.apiVersion)}${scope}/${segment("a resource", resource.plural)}`;
}

export function objectPath(resource: Resource, { namespace, name }: Ref, subresource?: string): string {
  const path = `${collectionPath(resource, namespace)}/${segment("a name", name)}`;
  return subresource ? `${path}/${segment("a subresource", subresource)}` : path;
}

/** `delete pods default/web`, to follow "cannot". */
export function attemptOn(verb: string, resource: Resource, ref: Ref, subresource?: string): string {
  return `${verb} ${resourceName(resource)}${subresource ? `/${subresource}` : ""} ${keyOf(ref)}`;
}

export function attemptOnAll(verb: string, resource: Resource, namespace: string | undefined): string {
  return `${verb} ${resourceName(resource)}${scopeOf(resource, namespace)}`;
}
