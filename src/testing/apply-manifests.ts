import { AlreadyExistsError, ApiError, InputError, InvalidError, messageOf, NotFoundError } from "../api/errors.ts";
import type { CustomResourceDefinition } from "../api/kinds.ts";
import type { KubeObject, ObjectMeta } from "../api/objects.ts";
import { defineKind, type View } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import type { DiscoveredResource } from "../client/discovery.ts";
import { nearest } from "../settings/suggest.ts";
import { type Manifest, PLACE } from "./manifests.ts";
import { deleteOptionsOf, isTerminating, outlivesDelete } from "./terminating.ts";

/** What `kubectl get -o yaml` shows of the server's own bookkeeping cannot be written. */
const BOOKKEEPING = [
  "uid",
  "resourceVersion",
  "managedFields",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
];

/** Writes each manifest, and then its status. `until` waits for a new definition to be served. */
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
  const kinds = [...resources, ...manifests.flatMap(kindsDefinedBy)];
  for (const manifest of manifests) {
    const why = objectionTo(manifest, kinds);
    if (why) throw new InputError(`cannot load ${manifest[PLACE]}: ${why}`);
  }

  const loadedUids = new Set(manifests.flatMap(({ metadata }) => metadata.uid || []));
  const stored = new Map<Manifest, [View, KubeObject]>();
  for (const manifest of manifests) {
    const resource = find(manifest.apiVersion, manifest.kind) as DiscoveredResource;
    stored.set(manifest, await naming(manifest, writeOne(client, resource, manifest, loadedUids)));
    for (const defined of kindsDefinedBy(manifest)) await until(() => rediscover(defined.apiVersion, defined.kind));
  }

  const newUids = new Map([...stored].map(([{ metadata }, [, object]]) => [metadata.uid, object.metadata.uid]));
  for (const [{ metadata }, [view, object]] of stored) {
    if (!metadata.ownerReferences?.some((owner) => loadedUids.has(owner?.uid))) continue;
    const ownerReferences = metadata.ownerReferences.map((owner) => ({
      ...owner,
      uid: newUids.get(owner.uid) ?? owner.uid,
    }));
    await client.patch(view, object, { merge: { metadata: { ownerReferences } } }).catch((error) => {
      // The object is gone if its new owner has already adopted it and then deleted it as surplus.
      if (!(error instanceof NotFoundError)) throw error;
    });
  }

  // Deletes come last, because a terminating namespace takes no objects, and a terminating owner must already have its
  // dependents.
  for (const [manifest, [view, object]] of [...stored].reverse()) {
    if (isTerminating(manifest)) await naming(manifest, client.delete(view, object, deleteOptionsOf(manifest)));
  }
}

/** Why the manifest cannot be loaded, as far as that can be told without writing anything. */
function objectionTo(
  manifest: Manifest,
  kinds: { apiVersion: string; kind: string; verbs?: string[] }[],
): string | undefined {
  const { apiVersion, kind, metadata } = manifest;
  const known = kinds.filter((it) => it.apiVersion === apiVersion);
  const found = known.find((it) => it.kind === kind);
  if (!found) {
    const guess = nearest(
      kind,
      known.map((it) => it.kind),
    );
    return `the cluster has no kind ${kind} in ${apiVersion}${guess ? `. Did you mean ${guess}?` : ""}`;
  }
  // A review is answered and not stored, so it needs no name.
  const isStored = found.verbs?.includes("get") ?? true;
  if (isStored && !metadata.name && !metadata.generateName) return "metadata.name is missing, and so is generateName";
  if (isTerminating(manifest) && !outlivesDelete(manifest)) {
    return "it has a deletionTimestamp, and would be gone at once: give it a finalizer, or remove the timestamp";
  }
  return undefined;
}

/** Owners among the manifests get new UIDs, so references to them are left off until every object has been written. */
async function writeOne(
  client: Client,
  resource: DiscoveredResource,
  manifest: Manifest,
  loadedUids: Set<string>,
): Promise<[View, KubeObject]> {
  const { status, ...object } = manifest;
  const { name, ownerReferences, ...rest } = manifest.metadata;
  const outsideOwners = (ownerReferences ?? []).filter((owner) => !loadedUids.has(owner?.uid));
  const metadata = {
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => !BOOKKEEPING.includes(key))),
    ...(name && { name }),
    ...(outsideOwners.length > 0 && { ownerReferences: outsideOwners }),
  };
  const hasStatus = resource.subresources.includes("status");
  const draft = { ...object, ...(!hasStatus && { status }), metadata };
  const view = defineKind(resource).select({});
  const written =
    name && resource.verbs.includes("patch")
      ? await applyOrCreate(client, view, { ...draft, metadata: { ...metadata, name } })
      : await client.create(view, draft);
  // The server writes the status of a definition, and only a delete can make a namespace Terminating.
  const isServersOwn =
    object.kind === "CustomResourceDefinition" || (object.kind === "Namespace" && isTerminating(manifest));
  if (status && hasStatus && !isServersOwn) {
    await client.patch(view, written, { merge: { status } }, { subresource: "status" });
  }
  return [view, written];
}

/**
 * An apply lets a later load remove the fields that it leaves out. But the server refuses to apply some objects that it
 * would create: those with an unknown field, with two env variables of one name, or with a null in a custom resource.
 */
async function applyOrCreate(
  client: Client,
  view: View<object>,
  draft: { metadata: ObjectMeta & { name: string } },
): Promise<KubeObject> {
  try {
    return await client.apply(view, draft, { force: true });
  } catch (refusal) {
    if (!(refusal instanceof ApiError)) throw refusal;
    return client.create(view, draft).catch((error) => {
      if (!(error instanceof AlreadyExistsError)) throw error;
      // A patch keeps the fields that the manifest leaves out, and so could hide that the manifest is invalid.
      if (refusal instanceof InvalidError && !refusal.message.includes('Invalid value: "null"')) throw refusal;
      return client.patch(view, draft, { merge: draft });
    });
  }
}

/** Adds the manifest's place to a refusal. */
function naming<T>(manifest: Manifest, writing: Promise<T>): Promise<T> {
  return writing.catch((error) => {
    if (!(error instanceof ApiError || error instanceof TypeError)) throw error;
    throw new InputError(`cannot load ${manifest[PLACE]}: ${messageOf(error)}`, { cause: error });
  });
}

export function kindsDefinedBy(manifest: Manifest): { apiVersion: string; kind: string }[] {
  const { kind, spec } = manifest as unknown as Partial<CustomResourceDefinition>;
  if (kind !== "CustomResourceDefinition" || !Array.isArray(spec?.versions)) return [];
  return spec.versions
    .filter((version) => version?.served)
    .map(({ name }) => ({ apiVersion: `${spec.group}/${name}`, kind: spec.names?.kind }));
}
