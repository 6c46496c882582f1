import { type Client, defineKind, type Manager, Namespace, type View } from "../../index.ts";

const Terminating = Namespace.where({ fields: "status.phase=Terminating" });

/** Deletes the namespace's objects. Returns a view of something that finalizers or a grace period still keep there. */
async function empty(client: Client, namespace: string): Promise<View | undefined> {
  const { resources } = await client.discover();
  let obstacle: View | undefined;
  for (const resource of resources.filter(({ namespaced, verbs }) => namespaced && verbs.includes("delete"))) {
    const view = defineKind(resource).select({}).where({ namespace });
    const { items } = await client.list(view);
    for (const object of items) if (!object.metadata.deletionTimestamp) await client.delete(view, object);
    if (items.length > 0 && (await client.list(view)).items.length > 0) obstacle = view;
  }
  return obstacle;
}

/** Empties a deleted namespace, and then removes its finalizer. */
export function namespaces(manager: Manager): void {
  const obstacles = new Map<string, View>();
  const controller = manager.controller(Terminating).reconcile(async (namespace, { client, signal }) => {
    const { name } = namespace.metadata;
    const previous = obstacles.get(name);
    if (previous) manager.unwatch(previous);
    obstacles.delete(name);

    const obstacle = await empty(client, name);
    if (!obstacle) {
      const finalizers = namespace.spec?.finalizers?.filter((finalizer) => finalizer !== "kubernetes");
      return void (await client.update(Namespace, { ...namespace, spec: { finalizers } }, { subresource: "finalize" }));
    }
    obstacles.set(name, obstacle);
    const remaining = manager.watch(obstacle);
    await remaining.synced(signal);
    remaining.onChange(() => remaining.size === 0 && controller.enqueue(name));
    if (remaining.size === 0) controller.enqueue(name);
  });
}
