import { formatMicroTime, formatTime, Lease, Node, Pod } from "trimtab";
import { addPod } from "./objects.ts";

const ZONE = "topology.kubernetes.io/zone";
const Named = Node.select({});

/** Plays kubelets that a test can silence and bring back. They renew their Leases every `period` milliseconds. */
export class Kubelets {
  #timers = new Map();
  #renewals = new Set();

  constructor(client, period = 10_000) {
    this.client = client;
    this.clock = client.clock;
    this.period = period;
  }

  /** `offset` staggers its renewals. */
  async add(name, zone, { offset = this.period, labels } = {}) {
    await this.client.create(Named, {
      metadata: { name, labels: { [ZONE]: zone, "kubernetes.io/os": "linux", ...labels } },
    });
    await this.start(name, offset);
  }

  async start(name, offset = this.period) {
    const renew = () => {
      const lease = {
        metadata: { name, namespace: "kube-node-lease" },
        spec: { renewTime: formatMicroTime(this.clock.now()) },
      };
      const renewal = this.client.apply(Lease.select({}), lease).finally(() => this.#renewals.delete(renewal));
      this.#renewals.add(renewal);
      return renewal;
    };
    const renewAfter = (delay) =>
      this.#timers.set(
        name,
        this.clock.after(delay, () => renewAfter(this.period) && renew()),
      );
    this.#timers.get(name)?.cancel();
    renewAfter(offset);
    await renew();
    await this.report(name, { Ready: "True", MemoryPressure: "False", DiskPressure: "False", PIDPressure: "False" });
  }

  report(name, statuses) {
    const now = formatTime(this.clock.now());
    const conditions = Object.entries(statuses).map(([type, status]) => {
      return { type, status, reason: "Kubelet", message: "reported", lastHeartbeatTime: now, lastTransitionTime: now };
    });
    return this.client.patch(Named, { name }, { strategic: { status: { conditions } } }, { subresource: "status" });
  }

  /** Stops these nodes' renewals, or with no names those of all nodes. */
  silence(...names) {
    for (const name of names.length > 0 ? names : this.#timers.keys()) this.#timers.get(name).cancel();
    return Promise.all(this.#renewals);
  }

  async addReadyPod(name, node, tolerations) {
    const pod = await addPod(this.client, name, { node, spec: { tolerations } });
    const status = {
      phase: "Running",
      conditions: ["ContainersReady", "Ready"].map((type) => ({ type, status: "True" })),
    };
    return this.client.patch(Pod, pod, { merge: { status } }, { subresource: "status" });
  }
}
