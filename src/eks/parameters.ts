/** The settings of an EKS control plane, and their names in eksctl, the API and CloudFormation. */
import { nestedFrom } from "../api/objects.ts";
import { section, setting } from "../settings/declare.ts";
import { custom, integer, list, text, type ValueType } from "../settings/values.ts";
import { parseDuration } from "../time/duration.ts";

export interface Weighted {
  name: string;
  weight: number;
}

/** Each parameter is independent. An absent parameter is not set, which is not the same as being at its default. */
export interface Values {
  tier?: string;
  eventTtl?: string;
  minPort?: number;
  maxPort?: number;
  strategy?: string;
  resources?: Weighted[];
  syncPeriod?: string;
  threshold?: number;
}

export type Name = keyof Values;
export type Value = NonNullable<Values[Name]>;

interface Parameter {
  /** The parameter's key in an eksctl file. */
  key: string;
  /** The parameter's path in the API. CloudFormation has the same path, with capitals. */
  wire: string[];
  type: ValueType<Value>;
}

const whole = custom("a whole number", (input) => integer({ min: -(2 ** 53), max: 2 ** 53 }).safeParse(input).data);
const duration = text(
  'a whole number and one lower-case unit, such as "15s", "30m" or "1h"',
  /^(0|[1-9]\d{0,8})[smh]$/,
);
const word = text("a name", /^\S+$/);
const resources = list(
  section({ name: setting(word, { help: "" }), weight: setting(whole, { default: 1, help: "" }) }, ({ name }) =>
    name === undefined ? [{ key: "name", message: "it is missing" }] : [],
  ),
  { max: 100 },
);

const parameter = (key: string, type: ValueType<unknown>): Parameter => ({
  key,
  wire: key.replace(/API|TTL|GC/g, (capitals) => capitals[0] + capitals.slice(1).toLowerCase()).split("."),
  type: type as ValueType<Value>,
});

const PORTS = "kubeAPIServerConfig.serviceNodePortRange";
const SCORING = "kubeSchedulerConfig.nodeResourcesFit.scoringStrategy";
const KCM = "kubeControllerManagerConfig";

export const PARAMETERS: Record<Name, Parameter> = {
  tier: parameter("controlPlaneScalingConfig.tier", word),
  eventTtl: parameter("kubeAPIServerConfig.eventTTL", duration),
  minPort: parameter(`${PORTS}.minPort`, whole),
  maxPort: parameter(`${PORTS}.maxPort`, whole),
  strategy: parameter(`${SCORING}.type`, word),
  resources: parameter(`${SCORING}.resources`, resources),
  syncPeriod: parameter(`${KCM}.horizontalPodAutoscalerControllerConfig.horizontalPodAutoscalerSyncPeriod`, duration),
  threshold: parameter(`${KCM}.podGCControllerConfig.terminatedPodGCThreshold`, whole),
};

export const NAMES = Object.keys(PARAMETERS) as Name[];

export const entriesOf = (values: Values): [Name, Value][] =>
  NAMES.flatMap((name): [Name, Value][] => (values[name] === undefined ? [] : [[name, values[name]]]));

/** Nests each value under its path, so that no block is there without a value in it. */
export function nested(values: Values, pathOf: (parameter: Parameter) => string[]): Record<string, unknown> {
  return nestedFrom(entriesOf(values).map(([name, value]) => [pathOf(PARAMETERS[name]), value]));
}

/** A duration in milliseconds, or a number as it is. */
export const amountOf = (value: unknown): number =>
  typeof value === "string" ? (parseDuration(value) ?? Number.NaN) : Number(value);

export function formatValue(value: Value): string {
  return Array.isArray(value) ? value.map(({ name, weight }) => `${name}=${weight}`).join() : String(value);
}

/** `1h` is `60m`, and the order of resources means nothing. */
export function isSame(a: Value | undefined, b: Value | undefined): boolean {
  if (Array.isArray(a) && Array.isArray(b))
    return String(formatValue(a).split(",").sort()) === String(formatValue(b).split(",").sort());
  return a === b || amountOf(a) === amountOf(b);
}
