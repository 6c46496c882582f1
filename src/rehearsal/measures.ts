import { formatCount, formatSpan } from "../charts/chart.ts";

interface Measure {
  label: string;
  unit: "time" | "count";
  /** The scenario must have one of these events. Without one, an expectation of the measure could not fail. */
  needs?: readonly string[];
}

const MEASURES = {
  trafficStopped: { label: "No traffic goes to dead pods", unit: "time", needs: ["fail", "flap", "delete"] },
  firstEviction: { label: "First eviction", unit: "time" },
  lastEviction: { label: "Last eviction", unit: "time" },
  wholeAgain: { label: "Workloads are whole again", unit: "time" },
  drained: { label: "Nodes are drained", unit: "time", needs: ["drain"] },
  rolledOut: { label: "The new image is out", unit: "time", needs: ["setImage"] },
  jobsDone: { label: "Jobs are done", unit: "time", needs: ["jobs"] },
  lastCollected: { label: "Last finished pod is deleted", unit: "time" },
  deleted: { label: "Deleted pods are gone", unit: "time", needs: ["delete"] },
  overloadedFor: { label: "Overloaded, in all", unit: "time", needs: ["load"] },
  evictions: { label: "Evictions", unit: "count" },
  mostMissing: { label: "Most pods missing", unit: "count" },
  mostFinished: { label: "Most finished pods", unit: "count" },
  mostQueued: { label: "Deepest queues", unit: "count" },
} as const satisfies Record<string, Measure>;

export type MeasureName = keyof typeof MEASURES;
export const MEASURE_NAMES = Object.keys(MEASURES) as MeasureName[];
export const measure = (name: MeasureName): Measure => MEASURES[name];

/** Times are milliseconds from the scenario's start. Null means that it had not happened by the scenario's end. */
export type Measures = Record<MeasureName, number | null>;

export interface Bounds {
  min: number | undefined;
  max: number | undefined;
}

export type Expectations = Partial<Record<MeasureName, Bounds | undefined>>;

/** The expectations that a run did not meet. What has not happened by the end is later than any time. */
export function missedBy(measures: Measures, expectations: Expectations): MeasureName[] {
  return MEASURE_NAMES.filter((name) => {
    const { min = 0, max = Infinity } = expectations[name] ?? {};
    const value = measures[name] ?? Infinity;
    return value < min || value > max;
  });
}

export function formatMeasure(name: MeasureName, value: number | null): string {
  if (value === null) return "not by the end";
  return measure(name).unit === "time" ? formatSpan(value) : formatCount(value);
}

export function formatBounds(name: MeasureName, { min, max }: Partial<Bounds> = {}): string {
  const bounds = Object.entries({ "at least": min, "at most": max });
  return bounds
    .flatMap(([words, value]) => (value === undefined ? [] : `${words} ${formatMeasure(name, value)}`))
    .join(", ");
}

/** The measures that have an expectation, or that have a value worth reporting in any run. */
export function worthShowing(runs: { measures: Measures }[], expectations: Expectations): MeasureName[] {
  const mayNeverBegin: MeasureName[] = ["firstEviction", "lastEviction", "lastCollected"];
  const isTelling = (name: MeasureName, value: number | null): boolean =>
    value === null ? !mayNeverBegin.includes(name) : value > 0;
  return MEASURE_NAMES.filter(
    (name) => expectations[name] || runs.some(({ measures }) => isTelling(name, measures[name])),
  );
}
