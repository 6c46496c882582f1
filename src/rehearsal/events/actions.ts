/** What each kind of event does. */
import {
  controllerOf,
  type Deployment,
  formatDuration,
  isConditionTrue,
  Job,
  Namespace,
  Node,
  type Watched,
} from "../../index.ts";
import { SettingsError } from "../../settings/load.ts";
import type { InitialState } from "../cluster/initial-state.ts";
import { coresIn } from "../cluster/shape.ts";
import type { Environment } from "../environment/environment.ts";
import type { Kubelets, NodeFault } from "../environment/kubelets.ts";
import type { Loads } from "../loads.ts";
import type { Recorder } from "../recorder.ts";
import type { Scenario } from "../scenario.ts";
import { WatchedPod, WORKLOAD_KINDS, type Workloads, workloadKey, workloadOf } from "../workloads.ts";
import type { Administrator } from "./administrator.ts";
import { type Action, type ActionName, actionsOf } from "./shape.ts";
import { TargetError, Targets } from "./targets.ts";

export const WatchedJob = Job.select({ status: { conditions: { type: true, status: true } } });
const NodeName = Node.select({});

/** All that an event can act on. */
export interface EventContext {
  environment: Environment;
  admin: Administrator;
  kubelets: Kubelets;
  workloads: Workloads;
  jobs: Watched<typeof WatchedJob.types.seen>;
  loads: Loads;
  /** The image that each workload was last given. */
  images: Map<string, string>;
  recorder: Recorder;
  restartManagers(downFor: number): void;
}

interface PreparedAction {
  text: string;
  /** The key of the workload whose load the action sets. */
  loads?: string;
  perform(context: EventContext): Promise<void> | void;
}

export interface ScheduledEvent extends PreparedAction {
  at: number;
}

const lasting = (duration: number | undefined): string => (duration ? ` for ${formatDuration(duration)}` : "");
const spread = (duration: number): string => (duration ? ` over ${formatDuration(duration)}` : "");

async function addNodeFault(
  { kubelets, admin }: EventContext,
  names: string[],
  fault: NodeFault,
  duration: number | undefined,
): Promise<void> {
  const end = kubelets.addFault(names, fault);
  if (duration === undefined) return;
  await admin.sleep(duration);
  end();
}

function cordon({ admin }: EventContext, names: string[], unschedulable: boolean): Promise<void> {
  return admin.inParallel(names, (name) =>
    admin.retry(() => admin.client.patch(NodeName, { name }, { merge: { spec: { unschedulable } } })),
  );
}

/** As `kubectl drain --force --ignore-daemonsets` does with several nodes: all are cordoned first. */
async function drain(context: EventContext, names: string[], atOnce: number): Promise<void> {
  const { admin, workloads } = context;
  const empty = async (name: string): Promise<void> => {
    const pods = workloads.podsOn
      .get(name)
      .filter((pod) => !["DaemonSet", "Node"].includes(controllerOf(pod)?.kind ?? ""));
    await Promise.all(pods.map((pod) => admin.retry(() => admin.client.evict(WatchedPod, pod))));
    await admin.untilGone(pods);
  };
  await cordon(context, names, true);
  await admin.inParallel(names, empty, atOnce);
}

async function runJobs(
  { admin, jobs }: EventContext,
  { count, runFor, over }: Action<"jobs">,
  prefix: string,
): Promise<void> {
  const { clock } = admin.client;
  const began = clock.elapsed();
  const all = Array.from({ length: count }, (_, index) => ({
    index,
    name: `${prefix}-${index + 1}`,
    namespace: "default",
  }));
  const template = {
    metadata: { annotations: { "trimtab.dev/run-for": formatDuration(runFor) } },
    spec: { restartPolicy: "Never" as const, containers: [{ name: "main", image: "example.com/job:1" }] },
  };
  await admin.inParallel(all, async ({ index, ...metadata }) => {
    await admin.sleep(began + (over * index) / count - clock.elapsed());
    await admin.retry(() => admin.client.apply(WatchedJob, { metadata, spec: { template } }));
  });
  for (const job of all) await admin.until(() => isConditionTrue(jobs.get(job)?.status?.conditions, "Complete"));
}

function deletion(
  text: string,
  isAffected: (pod: WatchedPod) => boolean,
  remove: (context: EventContext) => Promise<void>,
): PreparedAction {
  return {
    text: `Delete ${text}`,
    perform: (context) =>
      context.recorder.time("deleted", async () => {
        const affected = context.workloads.pods.list().filter(isAffected);
        await remove(context);
        await context.admin.untilGone(affected);
      }),
  };
}

const ACTIONS: { [Name in ActionName]: (action: Action<Name>, targets: Targets, index: number) => PreparedAction } = {
  fail(action, targets) {
    const { names, words } = targets.nodes(action);
    return {
      text: `Fail ${words}${lasting(action.for)}`,
      perform: (context) => addNodeFault(context, names, "dead", action.for),
    };
  },
  recover(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Bring back ${words}`, perform: ({ kubelets }) => kubelets.recover(names) };
  },
  flap({ down, up, times, ...choice }, targets) {
    const { names, words } = targets.nodes(choice);
    const perform = async (context: EventContext): Promise<void> => {
      for (let round = 0; round < times; round++) {
        await addNodeFault(context, names, "dead", down);
        await context.admin.sleep(up);
      }
    };
    return { text: `Flap ${words}: down${lasting(down)} and up${lasting(up)}, ${times} times`, perform };
  },
  cutOff(action, targets) {
    const { names, words } = targets.nodes(action);
    const text = `Cut ${words} off from the control plane${lasting(action.for)}`;
    return { text, perform: (context) => addNodeFault(context, names, "cutOff", action.for) };
  },
  cordon(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Cordon ${words}`, perform: (context) => cordon(context, names, true) };
  },
  uncordon(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Uncordon ${words}`, perform: (context) => cordon(context, names, false) };
  },
  drain(action, targets) {
    const { names, words } = targets.nodes(action);
    const text = `Drain ${words}${names.length > 1 ? `, ${action.atOnce} at a time` : ""}`;
    return { text, perform: (context) => context.recorder.time("drained", () => drain(context, names, action.atOnce)) };
  },
  setImage({ workload, image }, targets) {
    const { key, kind, ref } = targets.workload(workload);
    const view = WORKLOAD_KINDS[kind] as typeof Deployment;
    const rollOut = async ({ admin, workloads, images }: EventContext): Promise<void> => {
      const json = [{ op: "replace" as const, path: "/spec/template/spec/containers/0/image", value: image }];
      images.set(key, image);
      await admin.retry(() => admin.client.patch(view, ref, { json }));
      // Pods are compared with the workload's newest image, because a later event may have replaced this event's.
      const isStale = ({ spec }: WatchedPod): boolean => spec?.containers[0]?.image !== images.get(key);
      await admin.until(() => workloads.isWhole(key) && !workloads.podsOf.get(key).some(isStale));
    };
    return {
      text: `Give ${key} the image ${image}`,
      perform: (context) => context.recorder.time("rolledOut", () => rollOut(context)),
    };
  },
  jobs: (action, _targets, index) => ({
    text: `Create ${action.count} Jobs of ${formatDuration(action.runFor)}${spread(action.over)}`,
    perform: (context) => context.recorder.time("jobsDone", () => runJobs(context, action, `burst${index + 1}`)),
  }),
  delete(action, targets) {
    if (action.namespace) {
      const name = targets.namespace(action.namespace);
      targets.remove(({ metadata }) => metadata.namespace === name);
      const remove = ({ admin }: EventContext): Promise<void> =>
        admin.retry(() => admin.client.delete(Namespace, { name }));
      return deletion(`namespace ${name}`, ({ metadata }) => metadata.namespace === name, remove);
    }
    if (action.workload) {
      const { key, kind, ref } = targets.workload(action.workload);
      targets.remove(({ kind, metadata }) => workloadKey(kind, metadata) === key);
      const remove = ({ admin }: EventContext): Promise<void> =>
        admin.retry(() => admin.client.delete(WORKLOAD_KINDS[kind], ref));
      return deletion(key, (pod) => workloadOf(pod) === key, remove);
    }
    const { names, words } = targets.nodes(action);
    const chosen = new Set<string | undefined>(names);
    return deletion(
      words,
      ({ spec }) => chosen.has(spec?.nodeName),
      ({ admin, kubelets }) => {
        kubelets.addFault(names, "deleted");
        return admin.inParallel(names, (name) => admin.retry(() => admin.client.delete(NodeName, { name })));
      },
    );
  },
  load({ workload, cpu, over }, targets) {
    const { key, request } = targets.workload(workload);
    if (request === 0) throw new TargetError("workload", `${key} requests no CPU, so no load can be set against that`);
    const text = `Take the load on ${key} to ${coresIn(cpu)} cores${spread(over)}`;
    return { text, loads: key, perform: ({ loads }) => loads.move(key, coresIn(cpu), over) };
  },
  restart: (action) => ({
    text: `Crash the manager, and start it ${formatDuration(action.for)} later`,
    perform: ({ restartManagers }) => restartManagers(action.for),
  }),
  apiServer({ latency, capacity }) {
    const changes = [
      latency && `a latency of ${formatDuration(latency)}`,
      capacity && `a capacity of ${capacity} requests a second`,
    ];
    const text = `Give the API server ${changes.filter(Boolean).join(" and ")}`;
    return { text, perform: ({ environment }) => environment.setSpeed({ latency, capacity }) };
  },
};

/** The events in order of time. Throws if any names what the cluster does not have. */
export function scheduleOf({ events, placeOf }: Scenario, initial: InitialState): ScheduledEvent[] {
  const targets = new Targets(initial.manifests);
  const faults: string[] = [];
  const inOrder = [...events.entries()].sort(([, a], [, b]) => a.at - b.at);
  const schedule = inOrder.flatMap(([index, event]) => {
    const name = actionsOf(event)[0] as ActionName;
    try {
      return { at: event.at, ...ACTIONS[name](event[name] as never, targets, index) };
    } catch (error) {
      if (!(error instanceof TargetError)) throw error;
      faults.push(`${placeOf(["events", index, name, error.key])}: ${error.message}`);
      return [];
    }
  });
  if (faults.length > 0) throw new SettingsError(faults);
  return schedule;
}
