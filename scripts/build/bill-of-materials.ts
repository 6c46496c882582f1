/** Lists what the CLI bundles, for vulnerability scanners: `npm audit` cannot see into a bundle. */
import type { Package } from "./packages.ts";

/** A CycloneDX document. It has no timestamp or serial number, so the same packages always give the same bytes. */
export function billOfMaterials(project: Package, bundled: Package[]): string {
  const bill = {
    bomFormat: "CycloneDX",
    specVersion: "1.6",
    version: 1,
    metadata: { component: componentOf(project, "application") },
    components: bundled.map((library) => componentOf(library, "library")),
  };
  return `${JSON.stringify(bill, null, 2)}\n`;
}

function componentOf({ name, version, license }: Package, type: "application" | "library"): object {
  const purl = `pkg:npm/${name.replace("@", "%40")}@${encodeURIComponent(version)}`;
  return { type, "bom-ref": purl, name, version, purl, licenses: license ? [{ expression: license }] : [] };
}
