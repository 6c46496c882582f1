import sortedBtree from "sorted-btree";
import { type Clock, formatDuration, formatTime } from "../../index.ts";
import { Cap } from "./cap.ts";
import { type Finished, oldestFirst, type Policy, type Verdict } from "./finished.ts";
import { type GCPod, isLeaving, JOB_FINALIZER } from "./pods.ts";
import type { PodGCSettings, RetentionRule } from "./settings.ts";

/**
 * One rule's limits, in the order age, owner, namespace. Each limit counts only the pods that the limit before it
 * keeps.
 */
class RuleLimits {
  readonly rule: RetentionRule;
  readonly #title: string;
  readonly #counted = new sortedBtree.default<Finished, undefined>([], oldestFirst);
  readonly #perOwner: Cap<Finished> | undefined;
  readonly #perNamespace: Cap<Finished> | undefined;

  constructor(rule: RetentionRule, index: number, onDeletable: (key: string) => void) {
    const { name, keepPerOwner, maxPerNamespace } = rule;
    this.rule = rule;
    this.#title = `retention rule ${name === undefined ? index : JSON.stringify(name)}`;
    if (maxPerNamespace !== undefined) {
      const successesFirst = (a: Finished, b: Finished): number =>
        Number(a.hasFailed) - Number(b.hasFailed) || oldestFirst(a, b);
      this.#perNamespace = new Cap(
        maxPerNamespace,
        successesFirst,
        ({ key }, isExcess) => isExcess && onDeletable(key),
      );
    }
    if (keepPerOwner !== undefined) {
      this.#perOwner = new Cap(keepPerOwner, oldestFirst, (pod, isExcess) => {
        this.#perNamespace?.[isExcess ? "remove" : "add"](pod.namespace, pod);
        if (isExcess) onDeletable(pod.key);
      });
    }
  }

  add(pod: Finished): void {
    if (!this.#perOwner && !this.#perNamespace) return;
    this.#counted.set(pod, undefined);
    if (this.#perOwner && pod.ownerUid) this.#perOwner.add(pod.ownerUid, pod);
    else this.#perNamespace?.add(pod.namespace, pod);
  }

  remove(pod: Finished): void {
    if (!this.#counted.delete(pod)) return;
    this.#perNamespace?.remove(pod.namespace, pod);
    if (pod.ownerUid) this.#perOwner?.remove(pod.ownerUid, pod);
  }

  judge(pod: Finished, now: number): (Verdict & { notBefore: number }) | undefined {
    const { maxAge, keepPerOwner, maxPerNamespace } = this.rule;
    // A pod past its age takes no place under the caps, even if it is spared and stays.
    for (
      let oldest = this.#counted.minKey();
      oldest && oldest.finishedAt + (maxAge ?? Infinity) <= now;
      oldest = this.#counted.minKey()
    ) {
      this.remove(oldest);
    }
    const verdict = (why: string, age = 0): Verdict & { notBefore: number } => ({
      reason: "retention",
      message: `${this.#title}: ${why}`,
      notBefore: pod.finishedAt + age,
    });
    if (pod.ownerUid && this.#perOwner?.isExcess(pod.ownerUid, pod)) {
      return verdict(`its owner has ${keepPerOwner} newer pods, the limit of keepPerOwner`);
    }
    if (this.#perNamespace?.isExcess(pod.namespace, pod)) {
      return verdict(`its namespace has more than the ${maxPerNamespace} pods of maxPerNamespace`);
    }
    if (maxAge === undefined) return undefined;
    return verdict(`it finished at ${formatTime(pod.finishedAt)}, and maxAge is ${formatDuration(maxAge)}`, maxAge);
  }
}

/** The retention rules, with the safeguards that apply to all of them. */
export class Retention implements Policy {
  readonly #minAge: number;
  readonly #clock: Clock;
  readonly #limits: Map<RetentionRule | undefined, RuleLimits>;
  readonly #tracked = new Map<string, { finished: Finished; limits: RuleLimits }>();
  /** All of an owner's failures but the newest are "excess". */
  readonly #failures: Cap<Finished>;

  constructor({ minAge, rules }: PodGCSettings["retention"], clock: Clock, onDeletable: (key: string) => void) {
    this.#minAge = minAge;
    this.#clock = clock;
    this.#limits = new Map(rules.map((rule, index) => [rule, new RuleLimits(rule, index, onDeletable)]));
    this.#failures = new Cap(
      1,
      oldestFirst,
      ({ key }, isOlder) => isOlder && this.#tracked.has(key) && onDeletable(key),
    );
  }

  track(pod: GCPod, finished: Finished): () => void {
    const { finalizers } = pod.metadata;
    if (isLeaving(pod)) return () => {};
    const failedOwner = finished.hasFailed ? finished.ownerUid : undefined;
    // A pod with the Job finalizer is under no limit, because its Job has not counted it yet.
    const limits = finalizers?.includes(JOB_FINALIZER) ? undefined : this.#limits.get(finished.rule);
    if (limits) this.#tracked.set(finished.key, { finished, limits });
    if (failedOwner) this.#failures.add(failedOwner, finished);
    limits?.add(finished);
    return () => {
      this.#tracked.delete(finished.key);
      if (failedOwner) this.#failures.remove(failedOwner, finished);
      limits?.remove(finished);
    };
  }

  judge(key: string): Verdict | undefined {
    const tracked = this.#tracked.get(key);
    if (!tracked) return undefined;
    const { finished, limits } = tracked;
    const isNewestFailure =
      finished.hasFailed && finished.ownerUid && !this.#failures.isExcess(finished.ownerUid, finished);
    if (isNewestFailure && limits.rule.keepNewestFailure) return undefined;
    const verdict = limits.judge(finished, this.#clock.now());
    return verdict && { ...verdict, notBefore: Math.max(verdict.notBefore, finished.finishedAt + this.#minAge) };
  }
}
