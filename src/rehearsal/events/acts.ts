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
import { coresIn } from "../cluster/shape.ts";
import type { World } from "../cluster/world.ts";
import type { Loads } from "../loads.ts";
import type { Scenario } from "../scenario.ts";
import type { Scoreboard } from "../scoreboard.ts";
import type { Kubelets, Trouble } from "../stage/kubelets.ts";
import type { Stage } from "../stage/stage.ts";
import { WatchedPod, WORKLOAD_KINDS, type Workloads, workloadKey, workloadOf } from "../workloads.ts";
import type { Hands } from "./hands.ts";
import { type Action, type ActionName, actionsOf } from "./shape.ts";
import { TargetError, Targets } from "./targets.ts";

export const WatchedJob = Job.select({ status: { conditions: { type: true, status: true } } });
const NodeName = Node.select({});

/** All that an event can act on. */
export interface Props {
  stage: Stage;
  hands: Hands;
  kubelets: Kubelets;
  workloads: Workloads;
  jobs: Watched<typeof WatchedJob.types.seen>;
  loads: Loads;
  /** The image that each workload was last given. */
  images: Map<string, string>;
  scoreboard: Scoreboard;
  restartManagers(downFor: number): void;
}

interface Act {
  text: string;
  /** The workload whose load it sets. */
  loads?: string;
  play(props: Props): Promise<void> | void;
}

export interface Cue extends Act {
  at: number;
}

const lasting = (duration: number | undefined): string => (duration ? ` for ${formatDuration(duration)}` : "");
const spread = (duration: number): string => (duration ? ` over ${formatDuration(duration)}` : "");

async function afflict(
  { kubelets, hands }: Props,
  names: string[],
  trouble: Trouble,
  duration: number | undefined,
): Promise<void> {
  const end = kubelets.afflict(names, trouble);
  if (duration === undefined) return;
  await hands.sleep(duration);
  end();
}

function cordon({ hands }: Props, names: string[], unschedulable: boolean): Promise<void> {
  return hands.each(names, (name) =>
    hands.insist(() => hands.client.patch(NodeName, { name }, { merge: { spec: { unschedulable } } })),
  );
}

/** As `kubectl drain --force --ignore-daemonsets` does with several nodes: all are cordoned first. */
async function drain(props: Props, names: string[], atOnce: number): Promise<void> {
  const { hands, workloads } = props;
  const empty = async (name: string): Promise<void> => {
    const pods = workloads.podsOn
      .get(name)
      .filter((pod) => !["DaemonSet", "Node"].includes(controllerOf(pod)?.kind ?? ""));
    await Promise.all(pods.map((pod) => hands.insist(() => hands.client.evict(WatchedPod, pod))));
    await hands.untilGone(pods);
  };
  await cordon(props, names, true);
  await hands.each(names, empty, atOnce);
}

async function runJobs({ hands, jobs }: Props, { count, runFor, over }: Action<"jobs">, prefix: string): Promise<void> {
  const { clock } = hands.client;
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
  await hands.each(all, async ({ index, ...metadata }) => {
    await hands.sleep(began + (over * index) / count - clock.elapsed());
    await hands.insist(() => hands.client.apply(WatchedJob, { metadata, spec: { template } }));
  });
  for (const job of all) await hands.until(() => isConditionTrue(jobs.get(job)?.status?.conditions, "Complete"));
}

function deletion(text: string, isDoomed: (pod: WatchedPod) => boolean, remove: (props: Props) => Promise<void>): Act {
  return {
    text: `Delete ${text}`,
    play: (props) =>
      props.scoreboard.time("deleted", async () => {
        const doomed = props.workloads.pods.list().filter(isDoomed);
        await remove(props);
        await props.hands.untilGone(doomed);
      }),
  };
}

const ACTS: { [Name in ActionName]: (action: Action<Name>, targets: Targets, index: number) => Act } = {
  fail(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Fail ${words}${lasting(action.for)}`, play: (props) => afflict(props, names, "dead", action.for) };
  },
  recover(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Bring back ${words}`, play: ({ kubelets }) => kubelets.recover(names) };
  },
  flap({ down, up, times, ...choice }, targets) {
    const { names, words } = targets.nodes(choice);
    const play = async (props: Props): Promise<void> => {
      for (let round = 0; round < times; round++) {
        await afflict(props, names, "dead", down);
        await props.hands.sleep(up);
      }
    };
    return { text: `Flap ${words}: down${lasting(down)} and up${lasting(up)}, ${times} times`, play };
  },
  cutOff(action, targets) {
    const { names, words } = targets.nodes(action);
    const text = `Cut ${words} off from the control plane${lasting(action.for)}`;
    return { text, play: (props) => afflict(props, names, "cutOff", action.for) };
  },
  cordon(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Cordon ${words}`, play: (props) => cordon(props, names, true) };
  },
  uncordon(action, targets) {
    const { names, words } = targets.nodes(action);
    return { text: `Uncordon ${words}`, play: (props) => cordon(props, names, false) };
  },
  drain(action, targets) {
    const { names, words } = targets.nodes(action);
    const text = `Drain ${words}${names.length > 1 ? `, ${action.atOnce} at a time` : ""}`;
    return { text, play: (props) => props.scoreboard.time("drained", () => drain(props, names, action.atOnce)) };
  },
  setImage({ workload, image }, targets) {
    const { key, kind, ref } = targets.workload(workload);
    const view = WORKLOAD_KINDS[kind] as typeof Deployment;
    const rollOut = async ({ hands, workloads, images }: Props): Promise<void> => {
      const json = [{ op: "replace" as const, path: "/spec/template/spec/containers/0/image", value: image }];
      images.set(key, image);
      await hands.insist(() => hands.client.patch(view, ref, { json }));
      // By the newest image, since a later event may have replaced this one.
      const isStale = ({ spec }: WatchedPod): boolean => spec?.containers[0]?.image !== images.get(key);
      await hands.until(() => workloads.isWhole(key) && !workloads.podsOf.get(key).some(isStale));
    };
    return {
      text: `Give ${key} the image ${image}`,
      play: (props) => props.scoreboard.time("rolledOut", () => rollOut(props)),
    };
  },
  jobs: (action, _targets, index) => ({
    text: `Create ${action.count} Jobs of ${formatDuration(action.runFor)}${spread(action.over)}`,
    play: (props) => props.scoreboard.time("jobsDone", () => runJobs(props, action, `burst${index + 1}`)),
  }),
  delete(action, targets) {
    if (action.namespace) {
      const name = targets.namespace(action.namespace);
      targets.remove(({ metadata }) => metadata.namespace === name);
      const remove = ({ hands }: Props): Promise<void> => hands.insist(() => hands.client.delete(Namespace, { name }));
      return deletion(`namespace ${name}`, ({ metadata }) => metadata.namespace === name, remove);
    }
    if (action.workload) {
      const { key, kind, ref } = targets.workload(action.workload);
      targets.remove(({ kind, metadata }) => workloadKey(kind, metadata) === key);
      const remove = ({ hands }: Props): Promise<void> =>
        hands.insist(() => hands.client.delete(WORKLOAD_KINDS[kind], ref));
      return deletion(key, (pod) => workloadOf(pod) === key, remove);
    }
    const { names, words } = targets.nodes(action);
    const chosen = new Set<string | undefined>(names);
    return deletion(
      words,
      ({ spec }) => chosen.has(spec?.nodeName),
      ({ hands, kubelets }) => {
        kubelets.afflict(names, "deleted");
        return hands.each(names, (name) => hands.insist(() => hands.client.delete(NodeName, { name })));
      },
    );
  },
  load({ workload, cpu, over }, targets) {
    const { key, request } = targets.workload(workload);
    if (request === 0) throw new TargetError("workload", `${key} requests no CPU, so no load can be set against that`);
    const text = `Take the load on ${key} to ${coresIn(cpu)} cores${spread(over)}`;
    return { text, loads: key, play: ({ loads }) => loads.move(key, coresIn(cpu), over) };
  },
  restart: (action) => ({
    text: `Crash the manager, and start it ${formatDuration(action.for)} later`,
    play: ({ restartManagers }) => restartManagers(action.for),
  }),
  apiServer({ latency, capacity }) {
    const changes = [
      latency && `a latency of ${formatDuration(latency)}`,
      capacity && `a capacity of ${capacity} requests a second`,
    ];
    const text = `Give the API server ${changes.filter(Boolean).join(" and ")}`;
    return { text, play: ({ stage }) => stage.setSpeed({ latency, capacity }) };
  },
};

/** The events in order of time. Throws if any names what the cluster does not have. */
export function cuesOf({ events, placeOf }: Scenario, world: World): Cue[] {
  const targets = new Targets(world.manifests);
  const faults: string[] = [];
  const inOrder = [...events.entries()].sort(([, a], [, b]) => a.at - b.at);
  const cues = inOrder.flatMap(([index, event]) => {
    const name = actionsOf(event)[0] as ActionName;
    try {
      return { at: event.at, ...ACTS[name](event[name] as never, targets, index) };
    } catch (error) {
      if (!(error instanceof TargetError)) throw error;
      faults.push(`${placeOf(["events", index, name, error.key])}: ${error.message}`);
      return [];
    }
  });
  if (faults.length > 0) throw new SettingsError(faults);
  return cues;
}
