import { InputError } from "../../api/errors.ts";
import { keyOf, valueAt } from "../../api/objects.ts";
import { type KubeObject, Namespace, Node, type StatefulSet } from "../../index.ts";
import type { ServedKind } from "../../sandbox/kinds/rules.ts";
import { Refusal } from "../../sandbox/refusal.ts";
import type { Storage } from "../../sandbox/server/storage.ts";
import { newestRevisionOf } from "../../sandbox/stand-ins/stateful-set.ts";
import { PLACE } from "../../testing/manifests.ts";
import type { World } from "./world.ts";

const REVISION = "controller-revision-hash";

/** Puts the world into an empty sandbox. */
export function restore({ manifests }: World, storage: Storage): void {
  /** By UID: a StatefulSet's newest revision as the real controller named it, and as the stand-in does. */
  const revisions = new Map<string, [real: unknown, ours: string]>();
  const kinds = new Map<string, ServedKind | undefined>();
  const namespaceKind = storage.kindOf(Namespace.resource) as ServedKind;
  for (const { [PLACE]: place, ...manifest } of manifests) {
    const type = `${manifest.apiVersion}/${manifest.kind}`;
    const kind = kinds.get(type) ?? (storage.kindOf(manifest) as ServedKind);
    kinds.set(type, kind);
    const { name, namespace = "default", labels, ownerReferences } = manifest.metadata;
    const [real, ours] = revisions.get(ownerReferences?.[0]?.uid ?? "") ?? [];
    if (ours && labels?.[REVISION] === real)
      manifest.metadata = { ...manifest.metadata, labels: { ...labels, [REVISION]: ours } };
    try {
      if (kind === namespaceKind && storage.get(Namespace, { name })) continue;
      if (kind.resource.namespaced && !storage.get(Namespace, { name: namespace })) {
        storage.restore(namespaceKind, { metadata: { name: namespace } });
      }
      const stored = storage.restore<KubeObject>(kind, manifest);
      // Admission takes it for a new node, and taints it.
      if (manifest.kind === "Node")
        storage.put(Node, {
          ...(stored as Node),
          metadata: { ...stored.metadata },
          spec: { ...(manifest as Partial<Node>).spec },
        });
      if (manifest.kind !== "StatefulSet") continue;
      revisions.set(stored.metadata.uid, [
        valueAt(manifest.status, ["updateRevision"]),
        newestRevisionOf(stored as StatefulSet),
      ]);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new InputError(`cannot load ${manifest.kind} ${keyOf(manifest.metadata)} from ${place}: ${error.message}`);
    }
  }
}
