import * as z from "zod";
import { defineResource, type ObjectOf, schemas, values } from "../../index.ts";
import { OUR_API } from "../built-in.ts";
import { LARGEST_DRAIN_SPEC, MOST_PODS } from "./limits.ts";

/** Keeps a rollout that is being deleted until its open drains are undone. */
export const FINALIZER = "trimtab.dev/undo-drains";

const { conditionPath, countOrPercent, storedAs } = schemas;

const period = (usual: string) => storedAs(z.string(), values.duration({ min: 1000 })).prefault(usual);
const objectName = z
  .string()
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/)
  .max(253);

/** There is no host here: a hook goes where the StatefulSet's own pods are. */
const endpoint = {
  scheme: z.enum(["HTTP", "HTTPS"]).default("HTTP"),
  serverName: objectName.optional().describe("The name in the server's certificate. Default: SERVICE.NAMESPACE.svc."),
  secret: objectName
    .optional()
    .describe("Has any of username and password, token, apiKey, ca.crt, tls.crt and tls.key."),
  requestTimeout: storedAs(z.string(), values.duration({ min: 100, max: 60_000 })).prefault("10s"),
};
const port = z
  .union([z.int(), z.string()])
  .refine(
    (it) => /^[a-z0-9-]{1,15}$/.test(String(it)) && !(Number(it) < 1 || Number(it) > 65_535),
    "expected a number from 1 to 65535, or a port's name",
  );

const call = (method: "GET" | "POST" | "DELETE") =>
  z.object({
    method: z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]).default(method),
    path: z.string().regex(/^\/[!-~]*$/),
  });

const hooks = {
  http: z
    .object({
      ...endpoint,
      port,
      start: call("POST"),
      check: call("GET").optional(),
      undo: call("DELETE").optional(),
      cleanUp: call("POST").optional(),
    })
    .optional(),
  elasticsearch: z
    .object({
      ...endpoint,
      port: port.default(9200),
      service: objectName.optional().describe("Reach the cluster through this Service, which must select these pods."),
      health: z.enum(["green", "yellow"]).default("green").describe("The worst health at which a pod may go."),
    })
    .optional(),
  custom: z.object({ name: z.string().min(1), parameters: z.record(z.string(), z.string()).optional() }).optional(),
};

export const drainShape = z
  .object({ ...hooks, checkPeriod: period("10s"), timeout: period("1h") })
  .refine(
    (it) => [it.http, it.elasticsearch, it.custom].filter(Boolean).length <= 1,
    "give at most one of http, elasticsearch and custom",
  );
export type DrainSpec = z.output<typeof drainShape>;

const spec = z
  .object({
    statefulSet: objectName.describe("It must have updateStrategy OnDelete."),
    replicas: z.int32().min(0).optional().describe("Scale here, and pods are drained before they go."),
    sparePod: z.boolean().default(false).describe("Add a pod for as long as others are replaced."),
    disruptionBudget: z.boolean().default(true).describe("Refuse evictions, so that a node's drain waits for ours."),
    paused: z.boolean().default(false),
    maxUnavailable: countOrPercent.prefault(1),
    oneZoneAtATime: z.boolean().default(false),
    group: z.string().min(1).max(63).optional().describe("Of the rollouts in one group, one moves pods at a time."),
    drain: drainShape.prefault({}),
  })
  .refine(({ sparePod, replicas }) => !sparePod || replicas !== undefined, {
    path: ["sparePod"],
    error: "it needs spec.replicas, which is the size to come back to",
  })
  // The server is not asked to check these two: it would refuse every update of an object that is already stored.
  .superRefine(({ replicas = 0, drain }, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    const { length } = JSON.stringify(drain);
    if (replicas > MOST_PODS) refuse("replicas", `got ${replicas}, and the limit is ${MOST_PODS}`);
    if (length > LARGEST_DRAIN_SPEC)
      refuse("drain", `it has ${length} characters as JSON, and the limit is ${LARGEST_DRAIN_SPEC}`);
  });
export type Spec = z.output<typeof spec>;

const REASONS = ["PodDraining", "UnschedulableNode", "NodeSelector", "PodOldRevision"] as const;
export type Reason = (typeof REASONS)[number];
const reasons = z.array(z.enum(REASONS));

/** Written before the hook is first called, and kept until it has been undone or cleaned up. */
const drainRecord = z.object({
  pod: z.string(),
  uid: z.string(),
  ip: z.string().optional(),
  node: z.string().optional(),
  purpose: z.enum(["Replace", "Remove"]),
  reasons,
  phase: z.enum(["Starting", "Draining", "Drained", "Undoing"]),
  startedAt: z.string(),
  /** Since when it has been open to eviction. */
  evictableSince: z.string().optional(),
  /** It was unavailable when this began, so deleting it takes nothing away. */
  wasDown: z.boolean().optional(),
  /** It could not run before its hook had started. */
  isStuck: z.boolean().optional(),
  /** Of its containers, when the hook had started: a later restart may wipe its work out. Unset until then. */
  restarts: z.int().optional(),
  /** `spec.drain` as it was. Left out if it had no hook. */
  hook: z.looseObject({}).optional(),
  memo: z.record(z.string(), z.string()).optional(),
  lock: z.string().optional(),
  message: z.string().optional(),
});
export type DrainRecord = z.output<typeof drainRecord>;

/** A pod that was moved for its node's sake, until it has come to rest on a better one. */
const move = z.object({ pod: z.string(), uid: z.string(), from: z.array(z.string()), reasons });
export type Move = z.output<typeof move>;

export const StatefulRollout = defineResource({
  ...OUR_API,
  kind: "StatefulRollout",
  plural: "statefulrollouts",
  shortNames: ["sro"],
  description: "Replaces the pods of an OnDelete StatefulSet in order of need, draining each first.",
  spec,
  status: z.object({
    observedGeneration: z.int().optional(),
    statefulSet: z.string().optional(),
    replicas: z.int().optional(),
    readyReplicas: z.int().optional(),
    pendingReplicas: z.int().optional(),
    selector: z.string().optional(),
    pending: z.array(z.object({ pod: z.string(), score: z.int(), reasons })).optional(),
    drains: z.array(drainRecord).optional(),
    moves: z.array(move).optional(),
    conditions: schemas.conditions.optional(),
  }),
  scale: {
    specReplicasPath: ".spec.replicas",
    statusReplicasPath: ".status.replicas",
    labelSelectorPath: ".status.selector",
  },
  columns: [
    { name: "StatefulSet", type: "string", jsonPath: ".spec.statefulSet" },
    { name: "Replicas", type: "integer", jsonPath: ".status.replicas" },
    { name: "Ready", type: "integer", jsonPath: ".status.readyReplicas" },
    { name: "Pending", type: "integer", jsonPath: ".status.pendingReplicas" },
    { name: "State", type: "string", jsonPath: conditionPath("Ready", "reason") },
    { name: "Message", type: "string", jsonPath: conditionPath("Ready", "message"), priority: 1 },
  ],
});
export type StatefulRollout = ObjectOf<typeof StatefulRollout>;
