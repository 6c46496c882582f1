import { formatMicroTime, Lease, NODE_LEASE_NAMESPACE } from "../../index.ts";
import type { ApiServer } from "../server/api-server.ts";

/** Renews a node's Lease, if it has one, without the cost of a request. Watchers see an ordinary update. */
export function renewNodeLease({ storage }: ApiServer, nodeName: string): void {
  const lease = storage.get(Lease, { namespace: NODE_LEASE_NAMESPACE, name: nodeName });
  if (!lease) return;
  const spec = { ...lease.spec, renewTime: formatMicroTime(storage.clock.now()) };
  storage.put(Lease, { ...lease, metadata: { ...lease.metadata }, spec });
}
