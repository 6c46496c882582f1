import { stringify } from "yaml";

/** As kubectl reads YAML, so that words such as "on" are quoted. */
export function formatManifests(objects: readonly object[]): string {
  return objects.map((it) => stringify(it, { version: "1.1", aliasDuplicateObjects: false })).join("---\n");
}
