import { formatYaml } from "../../documents/format.ts";

export function formatManifests(objects: readonly object[]): string {
  return objects.map(formatYaml).join("---\n");
}
