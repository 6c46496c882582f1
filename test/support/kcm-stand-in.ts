import { connect, Event, formatMicroTime, Lease } from "trimtab";

const NAME = "kube-controller-manager";

/** Writes what kube-controller-manager would, under its name, and holds its Lease. A test says what it does. */
export async function kcmStandIn({ client: admin, clock }, name = NAME) {
  const client = await connect({ name, transport: admin.connection.transport, clock });
  let [timer, terms, events] = [undefined, 0, 0];
  return {
    client,
    /** Begins a new term. */
    async start() {
      const term = {
        holderIdentity: `kcm-${terms}`,
        leaseTransitions: terms++,
        acquireTime: formatMicroTime(clock.now()),
      };
      const renew = () => {
        timer?.cancel();
        timer = clock.after(2000, () => renew().catch(() => {}));
        const spec = { ...term, leaseDurationSeconds: 15, renewTime: formatMicroTime(clock.now()) };
        return client.apply(Lease, { metadata: { namespace: "kube-system", name: NAME }, spec });
      };
      await renew();
    },
    stop: () => timer?.cancel(),
    event: (component, reason, involvedObject) =>
      client.create(Event, {
        metadata: { name: `kcm-${events++}`, namespace: involvedObject.namespace ?? "default" },
        source: { component },
        involvedObject,
        reason,
      }),
  };
}
