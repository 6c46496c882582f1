import { ApiError, InputError, messageOf, NotFoundError } from "../api/errors.ts";
import type { CustomResourceDefinition } from "../api/kinds.ts";
import type { KubeObject } from "../api/objects.ts";
import { defineKind, type View } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import type { DiscoveredResource } from "../client/discovery.ts";
import { nearest } from "../settings/suggest.ts";

import type { Manifest } from "./manifests.ts";

const BOOKKEEPING = ["uid", "resourceVersion", "managedFields", "creationTimestamp", "ownerReferences"];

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

  const loadedUids = new Set(manifests.map(({ metadata }) => metadata.uid));
  const stored = new Map<Manifest, [View, KubeObject]>();
  for (const manifest of manifests) {
    const resource = find(manifest.apiVersion, manifest.kind) as DiscoveredResource;
    stored.set(manifest, await applyOne(client, resource, manifest, loadedUids));
    for (const defined of kindsDefinedBy(manifest)) await until(() => rediscover(defined.apiVersion, defined.kind));
  }

  const newUids = new Map([...stored].map(([{ metadata }, [, object]]) => [metadata.uid, object.metadata.uid]));
  for (const [{ metadata }, [view, object]] of stored) {
    if (!metadata.ownerReferences?.some(({ uid }) => loadedUids.has(uid))) continue;
    const ownerReferences = metadata.ownerReferences.map((owner) => ({
      ...owner,
      uid: newUids.get(owner.uid) ?? owner.uid,
    }));
    await client.patch(view, object, { merge: { metadata: { ownerReferences } } }).catch((error) => {
      // Its new owner has already adopted it, and had no use for it.
      if (!(error instanceof NotFoundError)) throw error;
    });
  }
}

/** Owners among the manifests get new UIDs, so references to them are left off until all are in. */
async function applyOne(
  client: Client,
  resource: DiscoveredResource,
  manifest: Manifest,
  loadedUids: Set<string | undefined>,
): Promise<[View, KubeObject]> {
  const { place, status, ...object } = manifest;
  const view = defineKind(resource).select({});
  const { name, ownerReferences = [] } = object.metadata;
  // What `kubectl get -o yaml` shows of the server's own bookkeeping cannot be written.
  const written = Object.entries(object.metadata).filter(([key]) => !BOOKKEEPING.includes(key));
  const outsideOwners = ownerReferences.filter(({ uid }) => !loadedUids.has(uid));
  const metadata = {
    ...Object.fromEntries(written),
    name,
    ...(outsideOwners.length > 0 && { ownerReferences: outsideOwners }),
  };
  const hasStatus = resource.subresources.includes("status");
  try {
    const applied = await client.apply(view, { ...object, ...(!hasStatus && { status }), metadata }, { force: true });
    if (status && hasStatus && object.kind !== "CustomResourceDefinition") {
      await client.patch(view, applied, { merge: { status } }, { subresource: "status" });
    }
    return [view, applied];
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof TypeError)) throw error;
    throw new InputError(`cannot load ${place}: ${messageOf(error)}`, { cause: error });
  }
}

export function kindsDefinedBy(manifest: Manifest): { apiVersion: string; kind: string }[] {
  const { kind, spec } = manifest as unknown as Partial<CustomResourceDefinition>;
  if (kind !== "CustomResourceDefinition" || !Array.isArray(spec?.versions)) return [];
  return spec.versions
    .filter((version) => version?.served)
    .map(({ name }) => ({ apiVersion: `${spec.group}/${name}`, kind: spec.names?.kind }));
}
