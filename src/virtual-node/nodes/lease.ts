import { type Client, formatMicroTime, type KubeObject, NodeLease, NotFoundError } from "../../index.ts";

/** Each renewal names the owner, so the Lease follows a node that is registered again. */
export async function renewLease(client: Client, node: KubeObject, duration: number): Promise<void> {
  const { name, uid } = node.metadata;
  const lease = {
    metadata: { name, ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid }] },
    spec: {
      holderIdentity: name,
      leaseDurationSeconds: Math.ceil(duration / 1000),
      renewTime: formatMicroTime(client.clock.now()),
    },
  };
  // The renewal is urgent, because a healthy node would look dead if it waited behind a burst of pod writes.
  const urgent = client.with({ urgent: true, timeout: Math.max(duration / 4, 1000) });
  try {
    await urgent.patch(NodeLease, { name }, { merge: lease });
  } catch (error) {
    if (!(error instanceof NotFoundError)) throw error;
    await urgent.create(NodeLease, lease);
  }
}
