import { type Conflict, queueSettings, type SettingsOf, type Span, section, setting, values } from "../../declaring.ts";
import type { Declaration } from "../built-in.ts";

export const NAME = "pod-garbage-collector-controller";

const { boolean, duration, integer, labelSelector, list, namespaceName, oneOf, text } = values;

export const SWEEPS = ["terminated", "out-of-service", "orphaned", "unscheduled"] as const;
export type Sweep = (typeof SWEEPS)[number];

const count = integer({ min: 0, max: 2 ** 31 - 1 });
const word = text("one word, such as Evicted", /^\S+$/);

/** An empty filter could mean "all" or "none", and a wrong guess deletes pods, so it is refused. */
const nonEmpty = { min: 1 };

const rule = section(
  {
    name: setting(text(), { help: "Names the rule in the log and in a dry run." }),
    namespaces: setting(list(namespaceName, nonEmpty), { help: "Only pods in these namespaces." }),
    excludeNamespaces: setting(list(namespaceName), { default: [], help: "No pods in these namespaces." }),
    selector: setting(
      labelSelector.refine((terms) => terms.length > 0, "a selector with at least one term"),
      { help: "Only pods with matching labels." },
    ),
    phases: setting(list(oneOf(["Succeeded", "Failed"]), nonEmpty), { help: "Only pods in these phases." }),
    reasons: setting(list(word, nonEmpty), {
      help: "Only pods with one of these as status.reason or a container's exit reason.",
    }),
    ownerKinds: setting(list(word, nonEmpty), { help: "Only pods controlled by one of these kinds." }),
    excludeOwnerKinds: setting(list(word), { default: [], help: "No pods controlled by one of these kinds." }),
    includeJobPods: setting(boolean, {
      default: false,
      help: "Also take pods of Jobs. Naming Job in ownerKinds does the same.",
    }),
    maxAge: setting(duration(), { help: "Delete a pod this long after it finished." }),
    keepPerOwner: setting(count, { help: "Keep only this many of each owner's pods: the newest." }),
    maxPerNamespace: setting(count, {
      help: "Keep only this many pods in each namespace. Successes go first, then the oldest.",
    }),
    keepNewestFailure: setting(boolean, {
      default: true,
      help: "Spare each owner's newest failed pod from these limits.",
    }),
    keep: setting(boolean, {
      default: false,
      help: "Set no limit, and shield these pods from later rules and from the sweeps.",
    }),
  },
  ({ keep, maxAge, keepPerOwner, maxPerNamespace }) => {
    const hasLimit = [maxAge, keepPerOwner, maxPerNamespace].some((limit) => limit !== undefined);
    if (keep !== hasLimit) return [];
    return [
      {
        key: "keep",
        message: "a rule needs either keep: true, or any of maxAge, keepPerOwner and maxPerNamespace, and not both",
      },
    ];
  },
);

export const podGCSettings = section({
  terminatedPodGCThreshold: setting(integer({ min: -(2 ** 31), max: 2 ** 31 - 1 }), {
    flag: "terminated-pod-gc-threshold",
    default: 12_500,
    live: true,
    deletesMore: (next, current) => next > 0 && (next < current || current <= 0),
    help: "Finished pods that the cluster may hold. 0 or less turns the terminated sweep off.",
  }),
  deleteFirstReasons: setting(list(word), {
    flag: "pod-gc-delete-first-reasons",
    default: ["Evicted"],
    live: true,
    help: "Over the threshold, failed pods with one of these as status.reason go first.",
  }),
  sweeps: setting(list(oneOf(SWEEPS)), {
    flag: "pod-gc-sweeps",
    default: SWEEPS,
    help: "The sweeps that run. Give an empty list for retention rules alone.",
  }),
  retention: section(
    {
      minAge: setting(duration(), {
        default: "1m",
        live: true,
        deletesMore: "whenLower",
        help: "No rule deletes a pod sooner than this after it finished.",
      }),
      rules: setting(list(rule, { max: 1000 }), {
        default: [],
        live: true,
        // Any change may delete more: even removing a rule hands its pods to later rules. The pods that new rules spare
        // are spared during the wait.
        deletesMore: () => true,
        help: "A finished pod follows the first rule that matches it.",
      }),
    },
    ({ rules }) =>
      rules.length > 1 && rules.at(-1)?.keep && rules.some(({ keep }) => !keep)
        ? [
            {
              key: "rules",
              message: "the last rule has keep: true, but does not shield from the rules before it: move it up",
            },
          ]
        : [],
  ),
  queue: queueSettings({ workers: 128 }, { workers: "concurrent-pod-gc-syncs" }),
});

export type PodGCSettings = SettingsOf<typeof podGCSettings>;
export type RetentionRule = SettingsOf<typeof rule>;

export function hasThreshold({ sweeps, terminatedPodGCThreshold }: PodGCSettings): boolean {
  return sweeps.includes("terminated") && terminatedPodGCThreshold > 0;
}

const keepsEveryPod = (it: RetentionRule): boolean =>
  it.keep &&
  ![it.namespaces, it.excludeNamespaces, it.selector, it.phases, it.reasons, it.ownerKinds, it.excludeOwnerKinds].some(
    (filter) => filter?.length,
  );

/** Whether any pod can reach a rule that has a limit. */
function hasRetentionLimit({ retention }: PodGCSettings): boolean {
  return retention.rules.find((it) => !it.keep || keepsEveryPod(it))?.keep === false;
}

function whyIdle(settings: PodGCSettings): Conflict | undefined {
  const hasSweep = hasThreshold(settings) || settings.sweeps.some((sweep) => sweep !== "terminated");
  if (hasSweep || hasRetentionLimit(settings)) return undefined;
  return { key: "sweeps", message: "no sweep is on, and no pod can reach a retention rule with a limit" };
}

/**
 * The parts of the job that pod GC does with these settings. Two instances can run together if they have no part in
 * common.
 */
export function partsOf(settings: PodGCSettings): string[] {
  const sweeps = settings.sweeps.filter((sweep) => sweep !== "terminated" || hasThreshold(settings));
  return hasRetentionLimit(settings) ? [...sweeps, "retention"] : sweeps;
}

export function needsWhole(settings: PodGCSettings): Span {
  return hasThreshold(settings)
    ? { whole: "cluster", because: "terminatedPodGCThreshold counts all of its finished pods, unless it is 0" }
    : { whole: "namespaces", because: "its retention rules count the pods of an owner or a namespace" };
}

export const declaration: Declaration<PodGCSettings> = {
  name: NAME,
  aliases: ["podgc"],
  key: "podGC",
  settings: podGCSettings,
  needsWhole,
  whyIdle,
};
