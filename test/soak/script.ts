import { type Client, Event, Node, NotFoundError, Pod, retryOnConflict, StatefulSet, type Taint } from "trimtab";
import { PoolSet, StatefulRollout } from "trimtab/controllers";
import {
  ANCHOR,
  containersOf,
  FAIL,
  KEPT_PODS,
  LARGEST_SIZE,
  MAINTENANCE,
  machine,
  OUT_OF_SERVICE,
  VIRTUAL_NODE,
} from "./fixtures.ts";
import type { Pace } from "./pace.ts";
import type { SeededRandom } from "./seeded-random.ts";

const MOST_MACHINES = 4;
/** Three nodes down in a small zone would rightly stop its evictions. */
const MOST_FAILED = 2;
/** Bounds what the script remembers, which would otherwise look like a leak. */
const REMEMBERED = 100;

const FAILURES = ["silent", "silent", "not-ready"] as const;

interface Machine {
  name: string;
  pool: string;
  failure?: "silent" | "not-ready" | undefined;
}

export type Step = () => Promise<unknown>;

/** What people and machines do to the cluster, and a record of what they have asked for. */
export class Script {
  readonly wanted = { size: 2, dbVersion: 0, dbReplicas: 2, cacheVersion: 0 };
  /** Every node but the one named `ANCHOR`. */
  readonly machines = new Map<string, Machine>();
  /** When each pool first lost its last node. */
  readonly lostPools = new Map<string, number>();
  /** The UIDs of the database's pods that have been outdated or cordoned. A drain outlasts its reason. */
  readonly displaced = new Map<string, true>();
  /** The taints that each node had when it was last deleted. */
  readonly lastTaints = new Map<string, Taint[]>();
  readonly #client: Client;
  readonly #random: SeededRandom;
  readonly #pace: Pace;
  readonly #isBrief: boolean;
  #round = 0;

  constructor(client: Client, random: SeededRandom, pace: Pace, isBrief: boolean) {
    this.#client = client;
    this.#random = random;
    this.#pace = pace;
    this.#isBrief = isBrief;
  }

  async begin(): Promise<void> {
    for (let count = 0; count < 3; count++) await this.#join();
  }

  /** Gives a function that puts the record back as it is now. */
  backUp(): () => void {
    const { wanted, machines, lostPools, displaced, lastTaints } = this;
    const saved = structuredClone({ wanted, machines, lostPools, displaced, lastTaints });
    // The load comes from outside the cluster, so the wanted size does not go back.
    return () => void Object.assign(this, saved, { wanted: { ...saved.wanted, size: this.wanted.size } });
  }

  /** The steps of the next round, which has each kind of step at least once. */
  nextRound(): Step[] {
    this.#round++;
    const onMachine = (act: (machine: Machine) => Promise<unknown>): Step => {
      return async () => this.machines.size > 0 && act(this.#random.pick([...this.machines.values()]));
    };
    const twice: Step[] = [
      () => this.#join(),
      () => this.#runToEnd("batch", 3),
      () => this.#replaceVirtualPod(),
      onMachine((it) => this.#toggleFailure(it)),
      onMachine((it) => this.#toggleCordon(it)),
      onMachine((it) => this.#toggleMaintenance(it)),
    ];
    return [
      ...twice,
      ...twice,
      onMachine((it) => this.#remove(it)),
      onMachine(async (it) => it.failure === "silent" && this.#declareOutOfService(it)),
      () => this.#runToEnd("report", 1),
      () => this.#deleteUnscheduledPod(),
      () => this.#client.delete(Node, { name: VIRTUAL_NODE }),
      () => this.#releaseDatabase(),
      () => this.#resizeDatabase(),
      () => this.#releaseCache(),
      async () => (this.wanted.size = 1 + ((this.wanted.size + this.#random.below(LARGEST_SIZE - 1)) % LARGEST_SIZE)),
    ];
  }

  /**
   * A step that gives a controller a reason to delete pods or a pool's workload, and a step that takes the reason away.
   */
  changeAndUndo(): [Step, Step] {
    const it = this.#random.pick([...this.machines.values()].filter(({ failure }) => !failure));
    const nothing = async (): Promise<void> => {};
    if (!it) return [nothing, nothing];
    const silence = async (): Promise<void> => {
      await this.#toggleFailure(it, "silent");
      if (it.failure) await this.#declareOutOfService(it);
    };
    return this.#random.pick<[Step, Step]>([
      [() => this.#toggleMaintenance(it), () => this.#toggleMaintenance(it)],
      [() => this.#remove(it), () => this.#join(it.name, it.pool)],
      [silence, async () => it.failure && this.#toggleFailure(it)],
    ]);
  }

  /** Only an administrator can free the pods of a silent node, which the database's rollout waits for. */
  async end(): Promise<void> {
    for (const it of this.machines.values()) {
      if (it.failure === "silent") await this.#declareOutOfService(it);
      if (this.#isBrief && (await this.#client.get(Node, it)).spec?.unschedulable) await this.#toggleCordon(it);
    }
  }

  /** Deletes every Event, as the server would after their time to live. */
  async expireEvents(): Promise<void> {
    for (const event of (await this.#client.list(Event.select({}))).items) await this.#client.delete(Event, event);
  }

  /** The range of names moves on with each round, so that each name is soon reused and later never used again. */
  #nameFor(prefix: string, choices: number): string {
    return `${prefix}-${this.#round + this.#random.below(choices)}`;
  }

  async #join(name = this.#nameFor("node", 5), pool = this.#nameFor("pool", 2)): Promise<void> {
    if (this.machines.has(name) || this.machines.size === MOST_MACHINES) return;
    await this.#client.create(Node, machine(name, pool, this.#random.pick(["zone-a", "zone-b"])));
    this.machines.set(name, { name, pool });
  }

  async #remove({ name, pool }: Machine): Promise<void> {
    if ((await this.#client.get(Node, { name })).spec?.unschedulable) await this.#noteDisplaced(name);
    this.machines.delete(name);
    const isLast = ![...this.machines.values()].some((it) => it.pool === pool);
    if (isLast && !this.lostPools.has(pool)) remember(this.lostPools, pool, this.#client.clock.now());
    await retryOnConflict(async () => {
      const node = await this.#client.get(Node, { name });
      remember(this.lastTaints, name, node.spec?.taints ?? []);
      await this.#client.delete(Node, node, { ifUnchanged: true });
    });
    if (this.#isBrief || this.#random.below(4) === 0) await this.#join(name, this.#nameFor("spare", 2));
  }

  async #toggleFailure(it: Machine, failure = this.#random.pick(FAILURES)): Promise<void> {
    if (!it.failure && [...this.machines.values()].filter((other) => other.failure).length === MOST_FAILED) return;
    if (it.failure) await this.#editTaints(it, (taints) => taints.filter(({ key }) => key !== OUT_OF_SERVICE));
    it.failure = it.failure ? undefined : failure;
    await this.#client.patch(Node, it, { merge: { metadata: { annotations: { [FAIL]: it.failure ?? null } } } });
  }

  async #toggleCordon({ name }: Machine): Promise<void> {
    const { spec } = await this.#client.get(Node, { name });
    await this.#noteDisplaced(name);
    await this.#client.patch(Node, { name }, { merge: { spec: { unschedulable: !spec?.unschedulable } } });
  }

  /** Without NoSchedule, a pod that tolerates NoExecute for a while could be put back there for ever. */
  #toggleMaintenance(it: Machine): Promise<unknown> {
    return this.#editTaints(it, (taints) => {
      const others = taints.filter(({ key }) => key !== MAINTENANCE);
      const both = (["NoSchedule", "NoExecute"] as const).map((effect) => ({ key: MAINTENANCE, effect }));
      return others.length < taints.length ? others : [...others, ...both];
    });
  }

  /** The taint has no NoExecute effect, so the pods must first be evicted because their node is silent. */
  #declareOutOfService(it: Machine): Promise<unknown> {
    return this.#editTaints(it, (taints) => [
      ...taints.filter(({ key }) => key !== OUT_OF_SERVICE),
      { key: OUT_OF_SERVICE, effect: "NoSchedule" },
    ]);
  }

  #editTaints({ name }: Machine, edit: (taints: Taint[]) => Taint[]): Promise<unknown> {
    return retryOnConflict(async () => {
      const node = await this.#client.get(Node, { name });
      const taints = edit(node.spec?.taints ?? []) as never;
      return this.#client.patch(Node, node, { merge: { spec: { taints } } }, { ifUnchanged: true });
    });
  }

  async #runToEnd(app: string, count: number): Promise<void> {
    for (let made = 0; made < count; made++) {
      const name = this.#nameFor(app, 8);
      if (await this.#client.find(Pod, { name })) continue;
      const annotations = {
        "trimtab.dev/run-for": `${1 + this.#random.below(this.#pace.pause)}ms`,
        "trimtab.dev/exit-code": `${this.#random.below(2)}`,
      };
      await this.#client.create(Pod, {
        metadata: { name, labels: { app, ...(KEPT_PODS.test(name) && { keep: "" }) }, annotations },
        spec: {
          containers: containersOf(0),
          nodeName: ANCHOR,
          restartPolicy: "Never",
          tolerations: [{ operator: "Exists" }],
        },
      });
    }
  }

  async #replaceVirtualPod(): Promise<void> {
    const { items } = await this.#client.list(Pod.where({ labels: { app: "virtual" } }));
    const name = this.#nameFor("virtual", 2);
    for (const pod of items) {
      await this.#client.delete(Pod, pod, { gracePeriodSeconds: pod.metadata.name === name ? 0 : 30 });
    }
    await this.#client.create(Pod, {
      metadata: { name, labels: { app: "virtual" } },
      spec: { containers: containersOf(0), nodeName: VIRTUAL_NODE, tolerations: [{ operator: "Exists" }] },
    });
  }

  /** Only a finalizer keeps such a pod long enough for pod GC to see it. */
  async #deleteUnscheduledPod(): Promise<void> {
    const name = "unscheduled";
    await this.#client.patch(Pod, { name }, { merge: { metadata: { finalizers: null } } }).catch((error) => {
      if (!(error instanceof NotFoundError)) throw error;
    });
    const pod = await this.#client.create(Pod, {
      metadata: { name, labels: { app: name }, finalizers: ["example.com/hold"] },
      spec: { containers: containersOf(0), schedulerName: "none" },
    });
    await this.#client.delete(Pod, pod);
  }

  async #releaseDatabase(): Promise<void> {
    await this.#noteDisplaced();
    // Versions come round again, since the sandbox prunes no revisions.
    this.wanted.dbVersion = (this.wanted.dbVersion + 1) % 3;
    const template = { spec: { containers: containersOf(this.wanted.dbVersion) } };
    await this.#client.patch(StatefulSet, { name: "db" }, { merge: { spec: { template } } });
  }

  #resizeDatabase(): Promise<unknown> {
    this.wanted.dbReplicas = this.wanted.dbReplicas === 2 ? 3 : 2;
    return this.#client.patch(
      StatefulRollout,
      { name: "db" },
      { merge: { spec: { replicas: this.wanted.dbReplicas } } },
    );
  }

  #releaseCache(): Promise<unknown> {
    const value = containersOf(++this.wanted.cacheVersion);
    const path = "/spec/workload/spec/template/spec/containers";
    return this.#client.patch(PoolSet, { name: "cache" }, { json: [{ op: "replace", path, value }] });
  }

  /** Records the database's pods on the node, or on every node if none is given. */
  async #noteDisplaced(node?: string): Promise<void> {
    for (const { metadata, spec } of (await this.#client.list(Pod.where({ labels: { app: "db" } }))).items) {
      if (spec?.nodeName === (node ?? spec?.nodeName)) remember(this.displaced, metadata.uid, true);
    }
  }
}

function remember<T>(record: Map<string, T>, key: string, value: T): void {
  const [oldest = ""] = record.set(key, value).keys();
  if (record.size > REMEMBERED) record.delete(oldest);
}
