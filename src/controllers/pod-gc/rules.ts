import { controllerOf, matchesSelector } from "../../index.ts";
import { exitsOf, type GCPod } from "./pods.ts";
import type { RetentionRule } from "./settings.ts";

/**
 * What rules match a pod on, in lower case. It is worked out once for each pod, since a pod can have thousands of
 * containers.
 */
interface Traits {
  namespace: string;
  phase: string;
  ownerKind: string;
  reasons: Set<string>;
  labels: Record<string, string> | undefined;
}

function traitsOf(pod: GCPod): Traits {
  const { metadata, status } = pod;
  // That one of a failed pod's containers completed says nothing about the pod.
  const exitReasons = exitsOf(pod)
    .map(({ reason }) => reason)
    .filter((it) => it !== "Completed" || status?.phase !== "Failed");
  return {
    namespace: metadata.namespace ?? "",
    phase: status?.phase?.toLowerCase() ?? "",
    ownerKind: controllerOf(pod)?.kind.toLowerCase() ?? "",
    reasons: new Set([status?.reason, ...exitReasons].map((it) => it?.toLowerCase() ?? "")),
    labels: metadata.labels,
  };
}

function matcherFor(rule: RetentionRule): (pod: Traits) => boolean {
  const setOf = (words: readonly string[] | undefined): Set<string> | undefined =>
    words && new Set(words.map((word) => word.toLowerCase()));
  const [namespaces, excludeNamespaces] = [setOf(rule.namespaces), setOf(rule.excludeNamespaces)];
  const [ownerKinds, excludeOwnerKinds] = [setOf(rule.ownerKinds), setOf(rule.excludeOwnerKinds)];
  const phases = setOf(rule.phases);
  const reasons = rule.reasons?.map((reason) => reason.toLowerCase());
  // A `keep` rule must match the pods of Jobs too, or a later rule could delete them.
  const takesJobs = rule.keep || rule.includeJobPods || !!ownerKinds?.has("job");
  return (pod) =>
    (pod.ownerKind !== "job" || takesJobs) &&
    (namespaces?.has(pod.namespace) ?? true) &&
    !excludeNamespaces?.has(pod.namespace) &&
    (phases?.has(pod.phase) ?? true) &&
    (ownerKinds?.has(pod.ownerKind) ?? true) &&
    !excludeOwnerKinds?.has(pod.ownerKind) &&
    (reasons?.some((reason) => pod.reasons.has(reason)) ?? true) &&
    matchesSelector(rule.selector ?? [], pod.labels);
}

/** Gives a function that finds the rule which a finished pod follows: the first that matches it. */
export function ruleFinder(rules: readonly RetentionRule[]): (pod: GCPod) => RetentionRule | undefined {
  if (rules.length === 0) return () => undefined;
  const matchers = rules.map(matcherFor);
  return (pod) => {
    const traits = traitsOf(pod);
    return rules[matchers.findIndex((matches) => matches(traits))];
  };
}
