import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { InputError } from "../api/errors.ts";
import { isRecord, type ObjectMeta } from "../api/objects.ts";
import { MANIFEST_YAML, parseDocuments, readText, type SourceDocument } from "../settings/document.ts";

/** The path of a file or folder, YAML or JSON text, or an object. */
export type ManifestSource = string | URL | object;

export interface Manifest {
  /** For errors. */
  place: string;
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { name: string };
  status?: unknown;
}

const WHAT = "the manifest";
/** What others live in goes first. Then come pods before their workloads, which would otherwise make their own. */
const FIRST = [
  "CustomResourceDefinition",
  "Namespace",
  "PriorityClass",
  "Node",
  "Pod",
  "ControllerRevision",
  "ReplicaSet",
];

/** Reads everything, and checks its shape, before anything is written. */
export async function readManifests(sources: readonly ManifestSource[], readFile = documentsIn): Promise<Manifest[]> {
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
      if (typeof it !== "string") {
        throw new InputError(`cannot load ${place}: ${key} is ${JSON.stringify(it) ?? "missing"}, and must be text`);
      }
    }
    manifests.push({ ...(value as Manifest), place });
  };
  const addAll = (documents: SourceDocument[]): void => {
    for (const { value, locate } of documents) add(value, locate([]));
  };
  for (const source of sources) {
    if (typeof source === "string" && /\n|^\s*\{/.test(source))
      addAll(parseDocuments(source, "(text)", WHAT, MANIFEST_YAML));
    else if (typeof source !== "string" && !(source instanceof URL)) add(source, "(object)");
    else
      for (const file of await filesIn(source instanceof URL ? fileURLToPath(source) : source)) {
        addAll(await readFile(file));
      }
  }
  const rank = ({ kind }: Manifest): number => (FIRST.includes(kind) ? FIRST.indexOf(kind) : FIRST.length);
  return manifests.sort((a, b) => rank(a) - rank(b));
}

async function documentsIn(file: string): Promise<SourceDocument[]> {
  return parseDocuments(await readText(file, WHAT), file, WHAT, MANIFEST_YAML);
}

async function filesIn(path: string): Promise<string[]> {
  if (!(await stat(path).catch(() => undefined))?.isDirectory()) return [path];
  const names = (await readdir(path)).filter(
    (name) => /\.(ya?ml|json)$/i.test(name) && !/^kustomization\./i.test(name),
  );
  if (names.length === 0) throw new InputError(`cannot load ${path}: the folder has no .yaml, .yml or .json file`);
  return names.sort().map((name) => join(path, name));
}
