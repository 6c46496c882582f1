import {
  type Client,
  ConfigMap,
  type Context,
  type Controller,
  type Failure,
  InvalidError,
  including,
  type KubeObject,
  type Manager,
  messageOf,
  NotFoundError,
  type Outcome,
  Pod,
  type RetryOptions,
  Secret,
  tuningOf,
  type View,
} from "../../index.ts";
import type { Calls } from "../calls.ts";
import { Environments } from "../env/environments.ts";
import type { Nodes } from "../nodes/nodes.ts";
import type { Provider } from "../provider.ts";
import type { PodReport } from "../reports.ts";
import type { QueueName, Settings } from "../settings.ts";
import { ConfigWatches } from "./config-watches.ts";
import { findDanglingPods } from "./dangling.ts";
import { awaitsRemoval, failsOnGivingUp } from "./decisions.ts";
import { Lifecycle } from "./lifecycle.ts";
import { NodePod } from "./node-pod.ts";
import { statusPatchFor } from "./pod-status.ts";
import type { TrackedPod } from "./tracked-pod.ts";
import { TrackedPods } from "./tracked-pods.ts";

const SWEEP_PERIOD = "1m";
/** How long a deletion waits for the pod's last status to be written. */
const LAST_STATUS_TIMEOUT = "5s";

/**
 * The fields that are read of the reply to a write. The grace period tells the cache that the write did not remove the
 * pod.
 */
const Written = Pod.select({ metadata: { deletionGracePeriodSeconds: true }, status: { observedGeneration: true } });

interface PodsOptions {
  manager: Manager;
  /** The prefix of each controller's name. */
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
  readonly trackedPods: TrackedPods;
  readonly #options: PodsOptions;
  readonly #lifecycle: Lifecycle;
  readonly #syncs: Controller;
  readonly #statuses: Controller;
  readonly #deletions: Controller;
  readonly #sweeps: Controller;
  #unfollow: (() => void) | undefined;
  /** Whether the API server stored the `observedGeneration` of the last status that had one. */
  #keepsGenerations = true;

  constructor(options: PodsOptions) {
    const { manager, prefix, provider, calls, settings, retries, nodes, hostIP } = options;
    const view = viewFor(provider, nodes.only);
    const queue = (name: QueueName, onGiveUp?: (failure: Failure) => void) =>
      manager
        .controller(prefix + name, {
          ...tuningOf(settings.queues[name]),
          ...retries[name],
          resync: 0,
          onGiveUp,
        })
        .reads(view);
    const queueSync = ({ key }: TrackedPod): void => this.#syncs.enqueue(key);
    this.#options = options;
    this.trackedPods = new TrackedPods(manager.watch(view), {
      serves: (nodeName) => nodes.serves(nodeName),
      onEdit: (tracked) => this.#lifecycle.onEdit(tracked),
      queueSync,
      queueWrites: (tracked) => this.#queueWrites(tracked),
    });

    const getsWholePods = view.fields === true;
    const environments = getsWholePods && settings.resolveEnv ? new Environments(manager) : undefined;
    const configs = provider.configChanged ? new ConfigWatches(manager, queueSync) : undefined;
    const resolve = async (tracked: TrackedPod, context: Context): Promise<KubeObject> => {
      const { pod } = tracked;
      if (!environments) return pod;
      return environments.resolve(pod as Pod, context, {
        hostIP,
        allocatable: nodes.get(tracked.nodeName)?.status?.allocatable ?? {},
        podIP: () => calls.make({ method: "podAddress", sleep: context.sleep }, (it) => provider.podAddress?.(pod, it)),
        warn: (reason, message) => this.#event(tracked, "Warning", reason, message),
      });
    };
    const { trackedPods } = this;
    const event = this.#event.bind(this);
    this.#lifecycle = new Lifecycle({ provider, calls, settings, trackedPods, configs, resolve, event }, manager.clock);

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
        const tracked = this.#served(key);
        if (tracked && awaitsRemoval(tracked)) await client.delete(Written, tracked.pod, { gracePeriodSeconds: 0 });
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
    const { manager, provider } = this.#options;
    provider.watchPods?.((uid, report) => this.#onPush(uid, report));
    this.#unfollow = this.trackedPods.follow();
    const hasSwept = await this.#sweep(client).then(
      () => true,
      (error) =>
        manager.log.warn(
          { error: messageOf(error) },
          "could not check the provider for dangling pods, and will try again",
        ),
    );
    this.#sweeps.enqueue("all", { after: hasSwept ? SWEEP_PERIOD : "1s" });
  }

  /** Writes the statuses that the provider reported as it stopped, since the queues have stopped before it. */
  async finish(client: Client): Promise<void> {
    const served = [...this.trackedPods.all()].filter(({ key }) => this.#served(key));
    await Promise.allSettled(served.map((tracked) => this.#writeStatus(tracked, client)));
    this.#unfollow?.();
  }

  #onPush(uid: string, report: PodReport | undefined): void {
    const tracked = typeof uid === "string" ? this.trackedPods.get(uid) : undefined;
    if (!tracked || tracked.state.stage === "gone") return;
    this.#lifecycle.onPush(tracked, report);
    if (report === undefined || tracked.reported.isFinished) this.#syncs.enqueue(tracked.key);
    this.#queueWrites(tracked);
  }

  /** The pod, if the controller may act on it. A pod that has left the API is stopped even if its node has gone too. */
  #served(key: string): TrackedPod | undefined {
    const tracked = this.trackedPods.get(key);
    return tracked && (!tracked.isInApi || this.#options.nodes.serves(tracked.nodeName)) ? tracked : undefined;
  }

  async #sync(key: string, context: Context): Promise<Outcome> {
    const tracked = this.#served(key);
    if (!tracked) return;
    try {
      return await this.#lifecycle.sync(tracked, context);
    } finally {
      this.#queueWrites(tracked);
    }
  }

  #giveUp(failure: Failure): void {
    const { key } = failure;
    const tracked = this.trackedPods.get(key);
    if (!tracked || !failsOnGivingUp(tracked)) {
      this.#syncs.enqueue(key, { after: SWEEP_PERIOD });
      return;
    }
    this.#lifecycle.giveUp(tracked, failure);
    // A call that failed may have left something behind in the provider, which one more sync deletes.
    this.#syncs.enqueue(key);
  }

  /** Queues the pod's status write and its removal from the API, if either is due. */
  #queueWrites(tracked: TrackedPod): void {
    const isStale = this.#patchFor(tracked) !== undefined;
    if (isStale) this.#statuses.enqueue(tracked.key);
    if (awaitsRemoval(tracked)) this.#deletions.enqueue(tracked.key, { after: isStale ? LAST_STATUS_TIMEOUT : 0 });
  }

  #patchFor(tracked: TrackedPod): object | undefined {
    const { manager, nodes, hostIP } = this.#options;
    if (!tracked.isInApi) return undefined;
    return statusPatchFor(tracked, {
      now: manager.clock.now(),
      isNodeReady: nodes.isReady(tracked.nodeName),
      hostIP,
      keepsGenerations: this.#keepsGenerations,
    });
  }

  async #writeStatus(tracked: TrackedPod | undefined, client: Client): Promise<void> {
    const status = tracked && this.#patchFor(tracked);
    if (!tracked || !status) return;
    const { report } = tracked.reported;
    const { generation } = tracked.state;
    try {
      // The write names the resource version too, because a pod that someone else has just ended must stay ended.
      const written = await client.patch(
        Written,
        tracked.pod,
        { strategic: { status } },
        { subresource: "status", ifUnchanged: true },
      );
      if (generation) this.#keepsGenerations = !!written.status?.observedGeneration;
    } catch (error) {
      if (error instanceof NotFoundError) return;
      if (error instanceof InvalidError && report && report === tracked.reported.report) {
        this.#lifecycle.onStatusRefused(tracked, error);
      }
      throw error;
    }
  }

  #sweep(client: Client, sleep?: Context["sleep"]): Promise<void> {
    const { provider, calls } = this.#options;
    return calls
      .make({ method: "listPods", sleep }, (call) => provider.listPods(call))
      .then((held) => findDanglingPods([...held], this.trackedPods, client));
  }

  #event(tracked: TrackedPod, type: "Normal" | "Warning", reason: string, message: string): void {
    if (type === "Normal" && this.#options.settings.events === "warnings") return;
    this.#syncs
      .about(Pod, tracked.pod)
      .event(type, reason, message, { source: `${tracked.nodeName || "virtual-node"}/pod-controller` });
  }
}

/** A lone node watches only its own pods. Several nodes share one watch of all pods. */
function viewFor(provider: Provider<KubeObject>, onlyNode: string | undefined): View<Pod, NodePod> {
  const fields = provider.pods?.fields ?? true;
  const view = fields === true ? Pod : including(including(NodePod, fields), { metadata: { ownerReferences: true } });
  return (view as View<Pod, NodePod>).where({ fields: onlyNode && `spec.nodeName=${onlyNode}` });
}
