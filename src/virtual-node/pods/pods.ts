import {
  type Client,
  ConfigMap,
  type Context,
  type Controller,
  type Failure,
  InvalidError,
  including,
  isFinished,
  type KubeObject,
  type Manager,
  messageOf,
  NotFoundError,
  type Outcome,
  Pod,
  type RetryOptions,
  Secret,
  type View,
} from "../../index.ts";
import type { Calls } from "../calls.ts";
import { Environments } from "../env/environments.ts";
import type { Nodes } from "../nodes/nodes.ts";
import type { Provider } from "../provider.ts";
import type { PodReport } from "../reports.ts";
import type { QueueName, Settings } from "../settings.ts";
import { ConfigWatches } from "./config-watches.ts";
import { Lifecycle } from "./lifecycle.ts";
import { hasStarted, statusPatchFor } from "./pod-status.ts";
import { sweep } from "./sweep.ts";
import { NodePod, type Workload } from "./workload.ts";
import { Workloads } from "./workloads.ts";

const SWEEP_PERIOD = "1m";
/** How long a deletion waits for the pod's last status to be written. */
const LAST_STATUS_PATIENCE = "5s";

/** All that is read of a reply. The grace period tells the cache that the write did not remove the pod. */
const Written = Pod.select({ metadata: { deletionGracePeriodSeconds: true }, status: { observedGeneration: true } });

interface Surroundings {
  manager: Manager;
  /** Goes before each controller's name. */
  prefix: string;
  provider: Provider<KubeObject>;
  calls: Calls;
  settings: Settings;
  retries: Partial<Record<QueueName, RetryOptions>>;
  nodes: Nodes;
  hostIP: string | undefined;
}

/** The three queues that carry pods to the provider, and their statuses back. */
export class Pods {
  readonly workloads: Workloads;
  readonly #surroundings: Surroundings;
  readonly #lifecycle: Lifecycle;
  readonly #syncs: Controller;
  readonly #statuses: Controller;
  readonly #deletions: Controller;
  readonly #sweeps: Controller;
  #unfollow: (() => void) | undefined;
  /** Whether the last status that had an `observedGeneration` was stored with it. */
  #keepsGenerations = true;

  constructor(surroundings: Surroundings) {
    const { manager, prefix, provider, calls, settings, retries, nodes, hostIP } = surroundings;
    const view = viewFor(provider, nodes.only);
    const queue = (name: QueueName, onGiveUp?: (failure: Failure) => void) =>
      manager
        .controller(prefix + name, {
          tunedBy: `virtualNode.queues.${name}`,
          ...settings.queues[name],
          ...retries[name],
          resync: 0,
          onGiveUp,
        })
        .reads(view);
    const sync = ({ key }: Workload): void => this.#syncs.enqueue(key);
    this.#surroundings = surroundings;
    this.workloads = new Workloads(manager.watch(view), {
      serves: (nodeName) => nodes.serves(nodeName),
      sync,
      check: (workload) => this.#check(workload),
    });

    const getsWholePods = view.fields === true;
    const environments = getsWholePods && settings.resolveEnv ? new Environments(manager) : undefined;
    const configs = provider.configChanged ? new ConfigWatches(manager, sync) : undefined;
    const resolve = async (workload: Workload, context: Context): Promise<KubeObject> => {
      const { pod } = workload;
      if (!environments) return pod;
      return environments.resolve(pod as Pod, context, {
        hostIP,
        allocatable: nodes.get(workload.nodeName)?.status?.allocatable ?? {},
        podIP: () => calls.make({ method: "podAddress", sleep: context.sleep }, (it) => provider.podAddress?.(pod, it)),
        warn: (reason, message) => this.#event(workload, "Warning", reason, message),
      });
    };
    const { workloads } = this;
    const event = this.#event.bind(this);
    this.#lifecycle = new Lifecycle({ provider, calls, settings, workloads, configs, resolve, event }, manager.clock);

    const syncs = queue("syncPodsFromKubernetes", (failure) => this.#giveUp(failure));
    for (const namespace of provider.namespaces ?? [undefined]) {
      for (const kind of [ConfigMap, Secret] as View[]) {
        syncs.needs(kind.where({ namespace }), environments ? ["get"] : []);
        syncs.needs(kind.where({ namespace }), configs ? ["list", "watch"] : []);
      }
    }
    this.#syncs = syncs.reconcile((key, context) => this.#sync(key, context));
    this.#statuses = queue("syncPodStatusFromProvider")
      .needs(view, ["patch"], "status")
      .reconcile((key, { client }) => this.#writeStatus(this.#served(key), client));
    this.#deletions = queue("deletePodsFromKubernetes")
      .needs(view, ["delete"])
      .reconcile(async (key, { client }) => {
        const workload = this.#served(key);
        if (workload && awaitsRemoval(workload)) await client.delete(Written, workload.pod, { gracePeriodSeconds: 0 });
      });
    this.#sweeps = manager
      .controller(`${prefix}danglingPods`, { backoff: "1s", maxBackoff: SWEEP_PERIOD, resync: 0 })
      .reads(view)
      .needs(view, ["get"])
      .reconcile((_key, { client, sleep }) => this.#sweep(client, sleep).then(() => ({ requeueAfter: SWEEP_PERIOD })));
  }

  configure(queues: Settings["queues"]): void {
    this.#syncs.configure(queues.syncPodsFromKubernetes);
    this.#statuses.configure(queues.syncPodStatusFromProvider);
    this.#deletions.configure(queues.deletePodsFromKubernetes);
  }

  /** Dangling pods are found first, so that a new pod of the same name waits for its predecessor. */
  async start(client: Client): Promise<void> {
    const { manager, provider } = this.#surroundings;
    provider.watchPods?.((uid, report) => this.#hear(uid, report));
    this.#unfollow = this.workloads.follow();
    const hasSwept = await this.#sweep(client).then(
      () => true,
      (error) => manager.log.warn({ error: messageOf(error) }, "could not look for dangling pods, and will try again"),
    );
    this.#sweeps.enqueue("all", { after: hasSwept ? SWEEP_PERIOD : "1s" });
  }

  /** Writes what the provider said as it stopped, since the queues have stopped before it. */
  async finish(client: Client): Promise<void> {
    const served = [...this.workloads.all()].filter(({ key }) => this.#served(key));
    await Promise.allSettled(served.map((workload) => this.#writeStatus(workload, client)));
    this.#unfollow?.();
  }

  #hear(uid: string, report: PodReport | undefined): void {
    const workload = typeof uid === "string" ? this.workloads.get(uid) : undefined;
    if (!workload || workload.stage === "gone") return;
    workload.pushes++;
    workload.isInDoubt = report === undefined;
    if (report !== undefined) this.#lifecycle.accept(workload, report);
    if (report === undefined || isFinished(workload.report)) this.#syncs.enqueue(workload.key);
    this.#check(workload);
  }

  /** One that has left the API is stopped even if its node has gone too. */
  #served(key: string): Workload | undefined {
    const workload = this.workloads.get(key);
    return workload && (!workload.isInApi || this.#surroundings.nodes.serves(workload.nodeName)) ? workload : undefined;
  }

  async #sync(key: string, context: Context): Promise<Outcome> {
    const workload = this.#served(key);
    if (!workload) return;
    try {
      return await this.#lifecycle.sync(workload, context);
    } finally {
      this.#check(workload);
    }
  }

  /** Only a pod that has never run is failed for this. Any other must still be followed, or stopped. */
  #giveUp({ key, error, attempts }: Failure): void {
    const workload = this.workloads.get(key);
    if (workload?.stage !== "unknown" || workload.failure || workload.stopping || hasStarted(workload.pod)) {
      this.#syncs.enqueue(key, { after: SWEEP_PERIOD });
      return;
    }
    const reason = workload.trouble?.reason ?? "ProviderFailed";
    this.#lifecycle.fail(workload, { reason, message: `gave up after attempt ${attempts}: ${messageOf(error)}` });
    // A call that failed may have left something behind.
    this.#syncs.enqueue(key);
  }

  /** Queues the writes that the pod is owed. */
  #check(workload: Workload): void {
    const isStale = this.#patchFor(workload) !== undefined;
    if (isStale) this.#statuses.enqueue(workload.key);
    if (awaitsRemoval(workload)) this.#deletions.enqueue(workload.key, { after: isStale ? LAST_STATUS_PATIENCE : 0 });
  }

  #patchFor(workload: Workload): object | undefined {
    const { manager, nodes, hostIP } = this.#surroundings;
    if (!workload.isInApi) return undefined;
    return statusPatchFor(workload, {
      now: manager.clock.now(),
      isNodeReady: nodes.isReady(workload.nodeName),
      hostIP,
      keepsGenerations: this.#keepsGenerations,
    });
  }

  async #writeStatus(workload: Workload | undefined, client: Client): Promise<void> {
    const status = workload && this.#patchFor(workload);
    if (!workload || !status) return;
    const { report, generation } = workload;
    try {
      // By version too: a pod that someone else has just ended must stay ended.
      const written = await client.patch(
        Written,
        workload.pod,
        { strategic: { status } },
        { subresource: "status", ifUnchanged: true },
      );
      if (generation) this.#keepsGenerations = !!written.status?.observedGeneration;
    } catch (error) {
      if (error instanceof NotFoundError) return;
      if (error instanceof InvalidError && report && report === workload.report) {
        workload.report = isFinished(report) ? { phase: report.phase } : undefined;
        this.#lifecycle.distrust(workload, `the API server refused the provider's status: ${error.status.message}`);
      }
      throw error;
    }
  }

  #sweep(client: Client, sleep?: Context["sleep"]): Promise<void> {
    const { provider, calls } = this.#surroundings;
    return calls
      .make({ method: "listPods", sleep }, (call) => provider.listPods(call))
      .then((held) => sweep([...held], this.workloads, client));
  }

  #event(workload: Workload, type: "Normal" | "Warning", reason: string, message: string): void {
    if (type === "Normal" && this.#surroundings.settings.events === "warnings") return;
    this.#syncs
      .about(Pod, workload.pod)
      .event(type, reason, message, { source: `${workload.nodeName || "virtual-node"}/pod-controller` });
  }
}

/** Several nodes share one watch of all pods. */
function viewFor(provider: Provider<KubeObject>, onlyNode: string | undefined): View<Pod, NodePod> {
  const fields = provider.pods?.fields ?? true;
  const view = fields === true ? Pod : including(including(NodePod, fields), { metadata: { ownerReferences: true } });
  return (view as View<Pod, NodePod>).where({ fields: onlyNode && `spec.nodeName=${onlyNode}` });
}

/** With a grace period of 0 it is already deleted, and only finalizers keep it. */
function awaitsRemoval({ pod: { metadata }, isInApi, mayLeave }: Workload): boolean {
  return mayLeave && isInApi && !!metadata.deletionTimestamp && metadata.deletionGracePeriodSeconds !== 0;
}
