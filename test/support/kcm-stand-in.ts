import { connect, Event, formatMicroTime, Lease, type Timer } from "trimtab";
import type { TestCluster } from "trimtab/testing";

const NAME = "kube-controller-manager";

/** Holds kube-controller-manager's Lease, and has a client that writes under its name. A test says what it does. */
export async function kcmStandIn({ client: admin, clock }: TestCluster, name = NAME) {
  const client = await connect({ name, transport: admin.connection.transport, clock });
  let timer: Timer | undefined;
  let [terms, events] = [0, 0];
  return {
    client,
    /** Begins a new term. */
    async start(): Promise<void> {
      const acquireTime = formatMicroTime(clock.now());
      const term = { holderIdentity: `kcm-${terms}`, leaseTransitions: terms++, acquireTime };
      const renew = (): Promise<unknown> => {
        timer?.cancel();
        timer = clock.after(2000, () => void renew().catch(() => {}));
        const spec = { ...term, leaseDurationSeconds: 15, renewTime: formatMicroTime(clock.now()) };
        return client.apply(Lease, { metadata: { namespace: "kube-system", name: NAME }, spec });
      };
      await renew();
    },
    stop: () => timer?.cancel(),
    event: (component: string, reason: string, involvedObject: Event["involvedObject"]) =>
      client.create(Event, {
        metadata: { name: `kcm-${events++}`, namespace: involvedObject.namespace ?? "default" },
        source: { component },
        involvedObject,
        reason,
      }),
  };
}
