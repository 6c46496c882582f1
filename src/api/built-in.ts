import * as kinds from "./kinds.ts";
import { isSameResource, type Resource } from "./view.ts";

/** Whether a resource is one of the kinds that this package exports. */
export function isBuiltIn(resource: Resource): boolean {
  return Object.values(kinds).some((kind) => isSameResource(kind.resource, resource));
}
