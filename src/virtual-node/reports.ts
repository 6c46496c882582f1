import { isIP } from "node:net";
import * as z from "zod";
import { TrimtabError, values } from "../index.ts";

/** How a container's run ended. Times are epoch milliseconds, and default to when the change was heard of. */
export interface Exit {
  exitCode?: number | undefined;
  reason?: string | undefined;
  message?: string | undefined;
  startedAt?: number | undefined;
  finishedAt?: number | undefined;
}

export interface ContainerReport extends Exit {
  state: "waiting" | "running" | "terminated";
  /** Default: true while the container is running. */
  ready?: boolean | undefined;
  restarts?: number | undefined;
  /** The run before this one. */
  last?: Exit | undefined;
}

/** A pod as its provider sees it. Conditions and times are worked out from this. */
export interface PodReport {
  phase: "Pending" | "Running" | "Succeeded" | "Failed";
  reason?: string | undefined;
  message?: string | undefined;
  podIP?: string | undefined;
  /**
   * The containers by name, init containers included. A container that is left out follows `phase`, `ready` and
   * `exitCode`.
   */
  containers?: Record<string, ContainerReport> | undefined;
  ready?: boolean | undefined;
  exitCode?: number | undefined;
}

export interface NodeCondition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string | undefined;
  message?: string | undefined;
}

export interface NodeReport {
  /** Each condition replaces the condition of the same type that a healthy node has. */
  conditions?: NodeCondition[] | undefined;
  capacity?: Record<string, string> | undefined;
  labels?: Record<string, string> | undefined;
}

const LONGEST_MESSAGE = 4096;

export const shortened = (message: string): string => message.slice(0, LONGEST_MESSAGE);

const words = { reason: z.string().max(256).optional(), message: z.string().transform(shortened).optional() };
const time = z.number().min(0).max(Date.UTC(9999, 0)).optional();
const exitCode = z.int32().optional();
const exit = { ...words, exitCode, startedAt: time, finishedAt: time };

const podReport: z.ZodType<PodReport> = z.strictObject({
  phase: z.enum(["Pending", "Running", "Succeeded", "Failed"]),
  ...words,
  podIP: z.string().refine(isIP, "expected an IP address").optional(),
  ready: z.boolean().optional(),
  exitCode,
  containers: z
    .record(
      z.string(),
      z.strictObject({
        state: z.enum(["waiting", "running", "terminated"]),
        ...exit,
        ready: z.boolean().optional(),
        restarts: z.int32().min(0).optional(),
        last: z.object(exit).optional(),
      }),
    )
    .optional(),
});

const nodeReport: z.ZodType<NodeReport> = z.strictObject({
  conditions: z
    .array(z.strictObject({ type: z.string().min(1), status: z.enum(["True", "False", "Unknown"]), ...words }))
    .optional(),
  capacity: z.record(z.string(), values.quantity).optional(),
  labels: values.labels.optional(),
});

const usage = z.record(z.string(), z.object({ cpuSeconds: z.number().min(0), memoryBytes: z.number().min(0) }));

const heldPod = z.object({
  metadata: z.object({ uid: z.string().min(1), name: z.string().min(1), namespace: z.string().min(1) }),
});

/** The check gives a copy, so that a provider may go on changing the object that it reported. */
function checker<T>(schema: z.ZodType<T>, what: string): (given: unknown) => T {
  return (given) => {
    const { data, error } = schema.safeParse(given);
    if (!error) return data;
    const [{ path, message }] = error.issues as [z.core.$ZodIssue];
    throw new TrimtabError(
      `the provider's ${what} makes no sense: ${[path.join("."), message].filter(Boolean).join(": ")}`,
    );
  };
}

export const checkPodReport = checker(podReport, "status of the pod");
export const checkNodeReport = checker(nodeReport, "status of the node");
export const checkUsage = checker(usage, "usage of the pod");
export const checkHeldPod = checker(heldPod, "list of pods");
export const checkHeldPods = checker(z.array(heldPod), "list of pods");
