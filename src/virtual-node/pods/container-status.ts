import { formatTime, isFinished } from "../../index.ts";
import type { ContainerReport, Exit, PodReport } from "../reports.ts";
import { hasTooManyContainers } from "./limits.ts";
import type { NodePod } from "./node-pod.ts";
import type { TrackedPod } from "./tracked-pod.ts";

export type ContainerStatus = NonNullable<NonNullable<NodePod["status"]>["containerStatuses"]>[number];
type State = NonNullable<ContainerStatus["state"]>;

export function statusesIn({ status }: NodePod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

/**
 * The statuses that a report gives a pod's init containers, or its main ones. A pod with too many containers gets none.
 */
export function containerStatusesOf(
  { pod, reported }: TrackedPod,
  report: PodReport,
  isInit: boolean,
  now: number,
): ContainerStatus[] | undefined {
  if (hasTooManyContainers(pod)) return undefined;
  const containers: { name: string; image?: string; restartPolicy?: string }[] | undefined = isInit
    ? pod.spec?.initContainers
    : pod.spec?.containers;
  const before = isInit ? pod.status?.initContainerStatuses : pod.status?.containerStatuses;
  return containers?.map(({ name, image = "", restartPolicy }) => {
    const old = before?.find((it) => it.name === name);
    const isPlainInit = isInit && restartPolicy !== "Always";
    const isSidecar = isInit && !isPlainInit;
    if (old && !isSidecar && isOverForGood(old, pod)) return { imageID: "", ...old };

    const given = report.containers && Object.hasOwn(report.containers, name) ? report.containers[name] : undefined;
    const outlivesPod = given?.state === "running" && isFinished(report);
    const container = given && !outlivesPod ? given : impliedBy(report, isPlainInit, old);
    const lost = reported.lostRuns?.get(name);
    const restartCount = Math.max(old?.restartCount ?? 0, (container.restarts ?? 0) + (lost?.restarts ?? 0));
    const last = container.last ?? lost?.last;
    const isRunning = container.state === "running";
    return {
      name,
      image,
      imageID: "",
      ready: isPlainInit
        ? container.state === "terminated" && !container.exitCode
        : isRunning && (container.ready ?? true),
      started: isRunning,
      restartCount,
      state: stateOf(container, restartCount === old?.restartCount ? old.state : undefined, now),
      lastState: last ? stateOf({ ...last, state: "terminated" }, old?.lastState, now) : old?.lastState,
    };
  });
}

/**
 * Whether a container has ended and its policy allows no restart. The API server refuses to bring such a container
 * back.
 */
function isOverForGood({ state }: ContainerStatus, { spec }: NodePod): boolean {
  if (!state?.terminated || spec?.restartPolicy === "Always") return false;
  return spec?.restartPolicy === "Never" || state.terminated.exitCode === 0;
}

/** What the phase says of a container that the report leaves out. */
function impliedBy(report: PodReport, isPlainInit: boolean, old: ContainerStatus | undefined): ContainerReport {
  const { phase, reason, message, ready } = report;
  if (phase === "Pending") return { state: "waiting", reason: reason ?? "ContainerCreating", message };
  const ended = old?.state?.terminated;
  if (ended && (isPlainInit || phase !== "Running")) return { state: "terminated", ...exitOf(ended) };
  if (isPlainInit && phase !== "Failed") return { state: "terminated" };
  if (phase === "Running") return { state: "running", ready };
  return { state: "terminated", exitCode: report.exitCode ?? (phase === "Failed" ? 1 : 0), reason, message };
}

export function exitOf({ exitCode, reason, message }: NonNullable<State["terminated"]>): Exit {
  return { exitCode, reason, message };
}

/** A time that the report leaves out is the time already written for the same run, or else now. */
function stateOf(container: ContainerReport, old: State | undefined, now: number): State {
  const { state, reason, message, exitCode = 0 } = container;
  if (state === "waiting") return { waiting: { reason: reason ?? "ContainerCreating", message } };
  const timeOf = (given: number | undefined, written: string | undefined): string =>
    given === undefined ? (written ?? formatTime(now)) : formatTime(given);
  if (state === "running") return { running: { startedAt: timeOf(container.startedAt, old?.running?.startedAt) } };
  return {
    terminated: {
      exitCode,
      reason: reason ?? (exitCode === 0 ? "Completed" : "Error"),
      message,
      startedAt: timeOf(container.startedAt, (old?.running ?? old?.terminated)?.startedAt),
      finishedAt: timeOf(container.finishedAt, old?.terminated?.finishedAt),
    },
  };
}

/** Compares only the fields that this controller writes, and takes empty for absent as the server does. */
export function areSame(ours: ContainerStatus[] = [], theirs: ContainerStatus[] = []): boolean {
  return (
    ours.length === theirs.length &&
    ours.every((it, at) => fingerprintOf(it) === fingerprintOf(theirs[at] as ContainerStatus))
  );
}

function fingerprintOf({ name, image, ready, started, restartCount, state, lastState }: ContainerStatus): string {
  return `${name} ${image} ${ready} ${started} ${restartCount} ${fingerprintOfState(state)} ${fingerprintOfState(lastState)}`;
}

function fingerprintOfState({ waiting, running, terminated: ended }: State = {}): string {
  if (running) return `running ${running.startedAt}`;
  if (waiting) return `waiting ${waiting.reason ?? ""} ${waiting.message ?? ""}`;
  return ended ? [ended.exitCode, ended.reason, ended.message, ended.startedAt, ended.finishedAt].join(" ") : "";
}
