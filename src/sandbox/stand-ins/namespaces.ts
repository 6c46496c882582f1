import { defineKind, type Manager, Namespace, Pod } from "../../index.ts";

const Terminating = Namespace.where({ fields: "status.phase=Terminating" });

/** Empties a deleted namespace, and then lets it go. */
export function namespaces(manager: Manager): void {
  const terminating = manager.watch(Terminating);
  manager
    .controller(Terminating)
    .watches(Pod.select({}), ({ metadata }) => terminating.get(metadata.namespace ?? ""))
    .reconcile(async (namespace, { client }) => {
      const { resources } = await client.discover();
      let remaining = 0;
      for (const resource of resources.filter(({ namespaced, verbs }) => namespaced && verbs.includes("delete"))) {
        const view = defineKind(resource).select({}).where({ namespace: namespace.metadata.name });
        const { items } = await client.list(view);
        for (const object of items) if (!object.metadata.deletionTimestamp) await client.delete(view, object);
        if (items.length > 0) remaining += (await client.list(view)).items.length;
      }
      // Finalizers and grace periods take their time.
      if (remaining > 0) return { requeueAfter: "1s" };
      const finalizers = namespace.spec?.finalizers?.filter((name) => name !== "kubernetes");
      await client.update(Namespace, { ...namespace, spec: { finalizers } }, { subresource: "finalize" });
    });
}
