import { createManager, Deployment, defineKind } from "trimtab";

const Website = defineKind<{
  spec: { image: string; replicas: number };
  status?: { readyReplicas: number };
}>({ apiVersion: "example.com/v1", kind: "Website", plural: "websites" });

const manager = await createManager({ name: "website-operator" });

manager
  .controller(Website)
  .owns(Deployment)
  .reconcile(async ({ metadata, spec }, { apply, setStatus }) => {
    const labels = { website: metadata.name };
    const deployment = await apply(Deployment, {
      spec: {
        replicas: spec.replicas,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: "web", image: spec.image }] } },
      },
    });
    await setStatus({ readyReplicas: deployment.status?.readyReplicas ?? 0 });
  });

await manager.run();
