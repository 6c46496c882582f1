import { InputError } from "../../api/errors.ts";
import { keyOf, type ObjectMeta, valueAt } from "../../api/objects.ts";
import { type KubeObject, Namespace, Node, type StatefulSet } from "../../index.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { Refusal } from "../refusal.ts";
import type { ApiServer } from "../server/api-server.ts";
import type { Storage } from "../server/storage.ts";
import { newestRevisionOf } from "../stand-ins/stateful-set.ts";

const REVISION_LABEL = "controller-revision-hash";

interface SavedObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { name: string };
  status?: unknown;
}

/** A StatefulSet's newest revision has one name from the real controller, and another from the stand-in. */
interface RevisionNames {
  real: unknown;
  standIn: string;
}

/**
 * Puts objects straight into an empty sandbox's storage, keeping their UIDs, times and status. A definition must come
 * before its objects, and a StatefulSet before its pods. `place` names an object's file and line in an error.
 */
export function restoreObjects({ storage }: ApiServer, saved: Iterable<{ object: SavedObject; place: string }>): void {
  const revisionsByUid = new Map<string, RevisionNames>();
  const kinds = new Map<string, ServedKind>();
  for (const { object, place } of saved) {
    const type = `${object.apiVersion}/${object.kind}`;
    const kind = kinds.get(type) ?? (storage.kindOf(object) as ServedKind);
    kinds.set(type, kind);
    const { name, namespace = "default", ownerReferences } = object.metadata;
    if (kind.resource === Namespace.resource && storage.get(Namespace, { name })) continue;
    try {
      if (kind.resource.namespaced) ensureNamespace(storage, namespace);
      const ownersRevision = revisionsByUid.get(ownerReferences?.[0]?.uid ?? "");
      const stored = storage.restore<KubeObject>(kind, withRevisionRenamed(object, ownersRevision));
      if (object.kind === "Node") {
        // Admission has tainted the node as if it were new, so the saved spec is put back.
        const spec = { ...(object as Partial<Node>).spec };
        storage.put(Node, { ...(stored as Node), metadata: { ...stored.metadata }, spec });
      }
      if (object.kind === "StatefulSet") {
        const real = valueAt(object.status, ["updateRevision"]);
        revisionsByUid.set(stored.metadata.uid, { real, standIn: newestRevisionOf(stored as StatefulSet) });
      }
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new InputError(`cannot load ${object.kind} ${keyOf(object.metadata)} from ${place}: ${error.message}`);
    }
  }
}

function ensureNamespace(storage: Storage, name: string): void {
  if (storage.get(Namespace, { name })) return;
  storage.restore(storage.kindOf(Namespace.resource) as ServedKind, { metadata: { name } });
}

/** Under the real controller's name for its revision, an up-to-date pod would be replaced by the stand-in. */
function withRevisionRenamed(object: SavedObject, names: RevisionNames | undefined): SavedObject {
  const { labels } = object.metadata;
  if (!names || labels?.[REVISION_LABEL] !== names.real) return object;
  return { ...object, metadata: { ...object.metadata, labels: { ...labels, [REVISION_LABEL]: names.standIn } } };
}
