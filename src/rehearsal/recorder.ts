import { MOST_POINTS, type Samples, Timeline } from "../charts/timeline.ts";
import { isEviction, trackNodes, trackPods, trackWork } from "../charts/tracks.ts";
import { type Clock, isFinished, type Manager } from "../index.ts";
import type { Loads } from "./loads.ts";
import type { Measures } from "./measures.ts";
import type { Workloads } from "./workloads.ts";

/** The charts begin this long before the scenario, and after the managers' own start. */
const CHARTED_LEAD_IN = 10_000;

/** The measures that record when something was complete. */
export type CompletionMeasure = "trafficStopped" | "wholeAgain" | "drained" | "rolledOut" | "jobsDone" | "deleted";

/** Takes a run's measures and timelines from the API alone, so that it can judge a real control plane too. */
export class Recorder {
  readonly #clock: Clock;
  readonly #timeline: Timeline;
  readonly #workloads: Workloads;
  /** For each such measure: how many pieces of work are under way, and when the last one ended. */
  readonly #progress = new Map<CompletionMeasure, { open: number; endedAt: number }>();
  readonly #tally = {
    firstEviction: null as number | null,
    lastEviction: null as number | null,
    lastCollected: null as number | null,
    overloadedFor: 0,
    evictions: 0,
    mostMissing: 0,
    mostFinished: 0,
  };
  /** The scenario's start, on the clock's `elapsed`. */
  #startsAt = Infinity;

  constructor(cluster: Manager, workloads: Workloads, managers: () => Manager[]) {
    const timeline = new Timeline(cluster.clock);
    this.#clock = cluster.clock;
    this.#timeline = timeline;
    this.#workloads = workloads;
    trackPods(timeline, cluster);
    trackNodes(timeline, cluster);
    trackWork(timeline, managers);
    timeline.track("servingPods", () => workloads.serving.size);
    timeline.track("missingPods", () => workloads.missing);
  }

  /** `loaded` has the keys of the workloads that a `load` event names. */
  start(startsAt: number, duration: number, loads: Loads, loaded: string[]): void {
    const [tally, workloads, timeline] = [this.#tally, this.#workloads, this.#timeline];
    this.#startsAt = startsAt;
    workloads.onChange(() => {
      tally.mostMissing = Math.max(tally.mostMissing, workloads.missing);
      this.#setOpen("wholeAgain", Number(workloads.missing > 0));
      this.#setOpen("trafficStopped", Number(workloads.deadButReady.size > 0));
    });
    workloads.pods.onChange((change) => {
      if (!isEviction(change)) return;
      tally.evictions++;
      tally.firstEviction ??= this.#now();
      tally.lastEviction = this.#now();
    });
    const collectable = new Set<string>();
    workloads.pods.onChange(({ type, object: pod }) => {
      if (type !== "deleted" && isFinished(pod.status) && !pod.metadata.deletionTimestamp)
        collectable.add(pod.metadata.uid);
      else if (collectable.delete(pod.metadata.uid)) tally.lastCollected = this.#now();
      tally.mostFinished = Math.max(tally.mostFinished, collectable.size);
    });
    if (loaded.length > 0) {
      const total = (read: (key: string) => number): number => loaded.reduce((sum, key) => sum + read(key), 0);
      timeline.track("cpuServing", () => total((key) => loads.capacityOf(key)));
      timeline.track("cpuLoad", () => {
        if (this.#clock.elapsed() > startsAt && loaded.some((key) => loads.loadOf(key) > loads.capacityOf(key) + 1e-9))
          tally.overloadedFor += 1000;
        return total((key) => loads.loadOf(key));
      });
    }
    const secondsApart = Math.ceil((CHARTED_LEAD_IN + duration) / 1000 / (MOST_POINTS - 1));
    this.#clock.after(startsAt - CHARTED_LEAD_IN - this.#clock.elapsed(), () => timeline.start(secondsApart));
  }

  /** Runs the work. The measure is the time at which all the work under its name has ended. */
  async time(name: CompletionMeasure, work: () => Promise<unknown>): Promise<void> {
    const open = (): number => this.#progress.get(name)?.open ?? 0;
    this.#setOpen(name, open() + 1);
    await work();
    this.#setOpen(name, open() - 1);
  }

  finish(): { measures: Measures; timeline: Samples } {
    this.#timeline.stop();
    const timeline = this.#timeline.samples(this.#startsAt);
    const end = (name: CompletionMeasure): number | null => {
      const { open = 0, endedAt = 0 } = this.#progress.get(name) ?? {};
      return open > 0 ? null : endedAt;
    };
    const measures = {
      ...this.#tally,
      trafficStopped: end("trafficStopped"),
      wholeAgain: end("wholeAgain"),
      drained: end("drained"),
      rolledOut: end("rolledOut"),
      jobsDone: end("jobsDone"),
      deleted: end("deleted"),
      mostQueued: Math.max(...(timeline.series.queueDepth ?? [])),
    };
    return { measures, timeline };
  }

  #now(): number {
    return Math.max(0, Math.round(this.#clock.elapsed() - this.#startsAt));
  }

  #setOpen(name: CompletionMeasure, open: number): void {
    if (open !== (this.#progress.get(name)?.open ?? 0)) this.#progress.set(name, { open, endedAt: this.#now() });
  }
}
