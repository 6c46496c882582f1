import type { Client, Manager } from "../../index.ts";
import { type OwnerReference, OwnershipGraph, type Vertex } from "./ownership-graph.ts";

const FOREGROUND = "foregroundDeletion";
const ORPHAN = "orphan";

function awaits({ object: { metadata } }: Vertex, finalizer: string): boolean {
  return !!metadata.deletionTimestamp && !!metadata.finalizers?.includes(finalizer);
}

function setMetadata(client: Client, { view, object }: Vertex, metadata: object): Promise<unknown> {
  return client.patch(view, object, { merge: { metadata } }, { ifUnchanged: true });
}

/** Deletes objects whose owners are all gone, and carries out the Foreground and Orphan policies. Its keys are UIDs. */
export async function garbageCollector(manager: Manager, ignored = ["events"]): Promise<void> {
  const { resources } = await manager.client.discover();
  const builtIn = resources.filter(
    ({ group, plural, verbs }) =>
      verbs.includes("watch") && !ignored.includes(plural) && /^[^.]*$|\.k8s\.io$/.test(group),
  );

  const graph = new OwnershipGraph(manager, builtIn, (vertex, wasDeleted, formerOwners) => {
    const { uid, ownerReferences = [] } = vertex.object.metadata;
    const isWaiting = awaits(vertex, FOREGROUND);
    for (const { object } of wasDeleted || isWaiting ? graph.dependentsOf(uid) : []) {
      controller.enqueue(object.metadata.uid);
    }
    for (const owner of formerOwners) {
      if (graph.get(owner.uid)?.object.metadata.deletionTimestamp) controller.enqueue(owner.uid);
    }
    const isInDoubt = ownerReferences.some((owner) => cachedState(owner, vertex) !== "solid");
    if (!wasDeleted && (isInDoubt || isWaiting || awaits(vertex, ORPHAN))) controller.enqueue(uid);
  });

  function cachedState(reference: OwnerReference, { object }: Vertex): "solid" | "waiting" | undefined {
    const owner = graph.get(reference.uid);
    // An owner in another namespace counts as absent.
    if (!owner || (owner.object.metadata.namespace ?? object.metadata.namespace) !== object.metadata.namespace) {
      return undefined;
    }
    return awaits(owner, FOREGROUND) ? "waiting" : "solid";
  }

  async function stateOf(
    reference: OwnerReference,
    dependent: Vertex,
    client: Client,
  ): Promise<"solid" | "waiting" | "gone"> {
    const cached = cachedState(reference, dependent);
    const view = graph.viewFor(reference);
    const { namespace } = dependent.object.metadata;
    if (cached) return cached;
    // An owner that cannot be looked up is never taken for gone.
    if (!view || (view.resource.namespaced && !namespace)) {
      return !view && graph.isKindGone(reference) ? "gone" : "solid";
    }
    const object = await client.find(view, { name: reference.name, namespace });
    return object?.metadata.uid !== reference.uid ? "gone" : awaits({ view, object }, FOREGROUND) ? "waiting" : "solid";
  }

  async function finish(vertex: Vertex, client: Client): Promise<void> {
    const { uid, finalizers } = vertex.object.metadata;
    const dependents = graph.dependentsOf(uid);
    const referencesOf = ({ object }: Vertex): OwnerReference[] => object.metadata.ownerReferences ?? [];
    const isOrphaning = awaits(vertex, ORPHAN);
    for (const dependent of isOrphaning ? dependents : []) {
      await setMetadata(client, dependent, {
        ownerReferences: referencesOf(dependent).filter((owner) => owner.uid !== uid),
      });
    }
    const isBlocked = dependents.flatMap(referencesOf).some((owner) => owner.uid === uid && owner.blockOwnerDeletion);
    if (!isOrphaning && (isBlocked || !awaits(vertex, FOREGROUND))) return;
    await setMetadata(client, vertex, {
      finalizers: finalizers?.filter((name) => name !== ORPHAN && name !== FOREGROUND),
    });
  }

  const controller = manager.controller("garbage-collector", { workers: 20 }).reconcile(async (uid, { client }) => {
    const vertex = graph.get(uid);
    if (!vertex) return;
    const { deletionTimestamp, ownerReferences = [] } = vertex.object.metadata;
    if (deletionTimestamp) return finish(vertex, client);
    const states = await Promise.all(ownerReferences.map((owner) => stateOf(owner, vertex, client)));
    const solid = ownerReferences.filter((_, at) => states[at] === "solid");
    if (solid.length === ownerReferences.length) return;
    if (solid.length > 0) return void (await setMetadata(client, vertex, { ownerReferences: solid }));
    const propagation = states.includes("waiting") && graph.dependentsOf(uid).length > 0 ? "Foreground" : "Background";
    await client.delete(vertex.view, vertex.object, { propagation, ifUnchanged: true });
  });
}
