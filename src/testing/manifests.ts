import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ApiError, InputError, messageOf } from "../api/errors.ts";
import type { CustomResourceDefinition } from "../api/kinds.ts";
import { isRecord, type ObjectMeta } from "../api/objects.ts";
import { defineKind } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import type { DiscoveredResource } from "../client/discovery.ts";
import { MANIFEST_YAML, parseDocuments, readText } from "../settings/document.ts";
import { nearest } from "../settings/suggest.ts";

/** The path of a file or folder, YAML or JSON text, or an object. */
export type ManifestSource = string | URL | object;

interface Manifest {
  /** For errors. */
  place: string;
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { name: string };
  status?: unknown;
}

const WHAT = "the manifest";
/** What others live in goes first. */
const FIRST = ["CustomResourceDefinition", "Namespace", "PriorityClass"];

/** Reads everything, and checks its shape, before anything is written. */
export async function readManifests(sources: readonly ManifestSource[]): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  const add = (value: unknown, place: string): void => {
    const { apiVersion, kind, metadata, items } = isRecord(value) ? value : ({} as Record<string, unknown>);
    const list = Array.isArray(value) ? value : /List$/.test(String(kind)) ? items : undefined;
    if (Array.isArray(list)) {
      for (const [at, item] of list.entries()) add(item, `${place}, item ${at}`);
      return;
    }
    const given = { apiVersion, kind, "metadata.name": isRecord(metadata) ? metadata.name : undefined };
    for (const [key, it] of Object.entries(given)) {
      if (typeof it !== "string")
        throw new InputError(`cannot load ${place}: ${key} is ${JSON.stringify(it) ?? "missing"}, and must be text`);
    }
    manifests.push({ ...(value as Manifest), place });
  };
  const addText = (text: string, file: string): void => {
    for (const { value, locate } of parseDocuments(text, file, WHAT, MANIFEST_YAML)) add(value, locate([]));
  };
  for (const source of sources) {
    if (typeof source === "string" && /\n|^\s*\{/.test(source)) addText(source, "(text)");
    else if (typeof source !== "string" && !(source instanceof URL)) add(source, "(object)");
    else
      for (const file of await filesIn(source instanceof URL ? fileURLToPath(source) : source))
        addText(await readText(file, WHAT), file);
  }
  const rank = ({ kind }: Manifest): number => (FIRST.includes(kind) ? FIRST.indexOf(kind) : FIRST.length);
  return manifests.sort((a, b) => rank(a) - rank(b));
}

async function filesIn(path: string): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = (await readdir(path)).filter((name) => /\.(ya?ml|json)$/i.test(name));
  if (names.length === 0) throw new InputError(`cannot load ${path}: the folder has no .yaml, .yml or .json file`);
  return names.sort().map((name) => join(path, name));
}

/** Applies each manifest, and then its status. `until` waits for a new definition to be served. */
export async function applyManifests(
  manifests: Manifest[],
  client: Client,
  until: (isSo: () => Promise<unknown>) => Promise<unknown>,
): Promise<void> {
  let { resources } = await client.discover();
  const find = (apiVersion: string, kind: string): DiscoveredResource | undefined =>
    resources.find((it) => it.apiVersion === apiVersion && it.kind === kind);
  const rediscover = async (apiVersion: string, kind: string): Promise<DiscoveredResource | undefined> => {
    ({ resources } = await client.discover());
    return find(apiVersion, kind);
  };
  const toBeDefined = manifests.flatMap(kindsDefinedBy);
  for (const { place, apiVersion, kind } of manifests) {
    const known = [...resources, ...toBeDefined].filter((it) => it.apiVersion === apiVersion).map((it) => it.kind);
    if (known.includes(kind)) continue;
    const guess = nearest(kind, known);
    throw new InputError(
      `cannot load ${place}: the cluster has no kind ${kind} in ${apiVersion}${guess ? `. Did you mean ${guess}?` : ""}`,
    );
  }

  for (const manifest of manifests) {
    const { place, status, ...object } = manifest;
    const { apiVersion, kind } = object;
    const resource = find(apiVersion, kind) as DiscoveredResource;
    const view = defineKind(resource).select({});
    // What `kubectl get -o yaml` shows of the server's own bookkeeping cannot be written.
    const {
      uid: _uid,
      resourceVersion: _version,
      managedFields: _managed,
      creationTimestamp: _created,
      ...metadata
    } = object.metadata;
    const hasStatus = resource.subresources.includes("status");
    const isDefinition = kind === "CustomResourceDefinition";
    try {
      const stored = await client.apply(view, { ...object, ...(!hasStatus && { status }), metadata }, { force: true });
      if (status && hasStatus && !isDefinition)
        await client.patch(view, stored, { merge: { status } }, { subresource: "status" });
    } catch (error) {
      throw error instanceof ApiError || error instanceof TypeError
        ? new InputError(`cannot load ${place}: ${messageOf(error)}`, { cause: error })
        : error;
    }
    for (const defined of kindsDefinedBy(manifest)) await until(() => rediscover(defined.apiVersion, defined.kind));
  }
}

function kindsDefinedBy(manifest: Manifest): { apiVersion: string; kind: string }[] {
  const { kind, spec } = manifest as unknown as Partial<CustomResourceDefinition>;
  if (kind !== "CustomResourceDefinition" || !Array.isArray(spec?.versions)) return [];
  return spec.versions
    .filter((version) => version?.served)
    .map(({ name }) => ({ apiVersion: `${spec.group}/${name}`, kind: spec.names?.kind }));
}
