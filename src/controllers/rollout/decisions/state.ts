/** What may be done now. A scene is one look at the cluster, and its answers follow from that alone. */
import { Disruption } from "./disruption.ts";
import { MOST_OPEN_DRAINS } from "../limits.ts";
import { isRunning, isStuck, type Members, refusalOf } from "../members.ts";
import { type Candidate, type Geography, type Ranking, rank } from "./ranking.ts";
import type { DrainRecord, Move, Spec } from "../resource.ts";
import { DRAINING, type RolledPod } from "../views.ts";

export interface Sight {
  spec: Spec;
  members: Members;
  geography: Geography;
  drains: DrainRecord[];
  moves: Move[];
  /** Whether every pod of the group's other sets is available. */
  isGroupWell: boolean;
  isGroupRecovering: boolean;
}

export interface Beginning {
  pod: RolledPod;
  purpose: DrainRecord["purpose"];
  reasons: DrainRecord["reasons"];
  isStuck?: boolean;
  wasDown?: boolean;
  /** It is stuck, and runs nothing. */
  isIdle?: boolean;
}

export class Scene {
  readonly members: Members;
  readonly ranking: Ranking;
  readonly unavailable: string[];
  /** The StatefulSet's right size for now, with any spare pod. */
  readonly size: number;
  readonly #sight: Sight;
  /** By the pod's UID. */
  readonly #candidates: Map<string, Candidate>;

  constructor(sight: Sight) {
    const { spec, members, geography, moves, drains } = sight;
    const { replicas = members.replicas, sparePod } = spec;
    this.#sight = sight;
    this.members = members;
    this.ranking = rank(members, geography, moves, spec);
    this.#candidates = new Map(this.ranking.candidates.map((it) => [it.pod.metadata.uid, it]));
    this.unavailable = members.unavailable();
    const isRolling =
      this.ranking.candidates.some((it) => !it.isStuck) || drains.some((it) => it.purpose === "Replace" && !it.isStuck);
    this.size = replicas + Number(sparePod && replicas > 0 && isRolling);
  }

  /** The pod that lowering the size by one would remove, if it is too large. */
  get top(): string | undefined {
    const { first, replicas } = this.members;
    return replicas > this.size ? this.members.nameAt(first + replicas - 1) : undefined;
  }

  /** The size that leaves out the departing pods at the top that run nothing, and so have nothing to drain. */
  get sizeWithoutIdle(): number {
    const { members } = this;
    const draining = new Set(this.#sight.drains.map(({ pod }) => pod));
    const isInUse = (pod: RolledPod): boolean => isRunning(pod) || draining.has(pod.metadata.name);
    const last = members.pods.findLast((pod) => members.keeps(pod.metadata.name) && isInUse(pod));
    return Math.max(this.size, last ? members.sizeUpTo(last.metadata.name) : 0);
  }

  /** Whether none of the pods past that size can be expected to come up, as it is. */
  isHopelessPast(size: number): boolean {
    const { members } = this;
    const past = members.past(size);
    const isHopeless = (pod: RolledPod): boolean =>
      pod.spec?.nodeName
        ? isStuck(pod) && (pod.status?.phase === "Pending" || members.isOutdated(pod))
        : refusalOf(pod) !== undefined;
    return past.length === members.replicas - size && past.every(isHopeless);
  }

  /** The pod of a drain, unless it has gone. */
  podOf({ pod, uid }: DrainRecord): RolledPod | undefined {
    const found = this.members.named(pod);
    return found?.metadata.uid === uid ? found : undefined;
  }

  candidateOf({ uid }: DrainRecord): Candidate | undefined {
    return this.#candidates.get(uid);
  }

  /** Its pod is on its way out, so there is nothing to do but wait. */
  isLeaving(drain: DrainRecord): boolean {
    return !!this.podOf(drain)?.metadata.deletionTimestamp || !this.members.keeps(drain.pod);
  }

  isWanted(drain: DrainRecord): boolean {
    if (drain.phase === "Undoing") return false;
    if (drain.purpose === "Remove") return drain.pod === this.top;
    // A person calls a drain off by taking the mark away.
    const isMarked = this.podOf(drain)?.metadata.annotations?.[DRAINING] !== undefined;
    return isMarked || this.#candidates.has(drain.uid);
  }

  /** It is drained and cannot go while another pod is down, whose own drain needs its lock. */
  isInTheWay(drain: DrainRecord, isKeptByBudget: (drain: DrainRecord) => boolean): boolean {
    const isAwaited = this.#sight.drains.some((it) => it.wasDown && it.phase === "Starting" && this.podOf(it));
    if (!this.podOf(drain) || drain.phase !== "Drained" || !drain.lock || !isAwaited) return false;
    return !this.mayFinish(drain, []) || isKeptByBudget(drain);
  }

  /** The drains that can begin. Growing comes before them all, and replacing before shrinking. */
  beginnings(): Beginning[] {
    const { drains, spec } = this.#sight;
    const { members } = this;
    const room = MOST_OPEN_DRAINS - drains.length;
    if (!members.isObserved || members.replicas < (spec.replicas ?? 0) || room <= 0) return [];
    const open = new Set(drains.map(({ uid }) => uid));
    const fresh = this.ranking.candidates.filter(({ pod }) => !open.has(pod.metadata.uid));
    const isDown = ({ pod }: Candidate): boolean => members.untilAvailable(pod) === Infinity;
    const begun = this.#mendings(fresh.filter(isDown), room);
    const busy = new Set([...this.unavailable, ...drains.map(({ pod }) => pod)]);
    const spare = this.size > (spec.replicas ?? Infinity) ? members.nameAt(members.first + this.size - 1) : undefined;
    if (!this.#sight.isGroupWell || members.replicas < this.size) return begun;

    const isSpareDown = spare !== undefined && this.unavailable.includes(spare);
    const draining = new Set(drains.map(({ pod }) => pod));
    const disruption = this.#disruptionOf(busy);
    for (const { pod, reasons } of fresh.filter((it) => !isDown(it))) {
      const { name } = pod.metadata;
      if (begun.length === room) break;
      // A pod's last drain is cleaned up before its next begins.
      if ((isSpareDown && spare !== name) || draining.has(name) || !disruption.allows(name)) continue;
      disruption.add(name);
      begun.push({ pod, purpose: "Replace", reasons });
    }
    const top = this.top && members.named(this.top);
    if (!top || top.metadata.deletionTimestamp || !isRunning(top) || drains.length + begun.length > 0) return begun;
    const others = [...busy].filter((name) => name !== this.top);
    const mayShrink = others.length === 0 || (isStuck(top) && others.every((name) => !members.keeps(name, this.size)));
    return mayShrink
      ? [{ pod: top, purpose: "Remove", reasons: [], wasDown: this.unavailable.includes(top.metadata.name) }]
      : [];
  }

  /**
   * Pods that are down must not wait for each other. But one that is not ready may still be part of a quorum, so they
   * do wait for the pods that are being replaced. Only one that runs nothing waits for no one.
   */
  #mendings(down: Candidate[], room: number): Beginning[] {
    const { members } = this;
    const { drains, isGroupRecovering } = this.#sight;
    const standing = drains.filter((it) => !it.wasDown && this.podOf(it) && !this.isLeaving(it)).map(({ pod }) => pod);
    const waiting = new Set([...down.map(({ pod }) => pod.metadata.name), ...standing]);
    const recovering = this.unavailable.filter((name) => !waiting.has(name));
    const isOrdered = members.set.spec?.podManagementPolicy !== "Parallel";
    const disruption = this.#disruptionOf(recovering.filter((name) => !isOrdered || members.named(name)));
    // In order, the missing pods above a pod are waiting for it, so only those below it count.
    const missingBelow = new Map<string, number>();
    let missing = 0;
    for (const name of isOrdered ? this.unavailable : []) {
      if (members.named(name)) missingBelow.set(name, missing);
      else missing++;
    }
    const begun: Beginning[] = [];
    for (const { pod, reasons, isStuck } of down) {
      const { name } = pod.metadata;
      const isIdle = isStuck && !isRunning(pod);
      if (begun.length === room) break;
      if (!isIdle && (isGroupRecovering || !disruption.allows(name, missingBelow.get(name) ?? missing))) continue;
      disruption.add(name);
      begun.push({ pod, purpose: "Replace", reasons, isStuck, wasDown: true, isIdle });
    }
    return begun;
  }

  /** Whether a drained pod can go now, beside those just deleted. Others may have failed since its drain began. */
  mayFinish(drain: DrainRecord, deleted: string[]): boolean {
    if (!this.podOf(drain) || this.isLeaving(drain) || !this.isWanted(drain) || !this.members.isObserved) return false;
    if (drain.wasDown && this.unavailable.includes(drain.pod)) return true;
    return this.#sight.isGroupWell && this.#disruptionOf([...this.unavailable, ...deleted]).allows(drain.pod);
  }

  #disruptionOf(names: Iterable<string>): Disruption {
    const { spec, geography } = this.#sight;
    const zoneOf = (name: string): string | undefined =>
      geography.placeOf(this.members.named(name)?.spec?.nodeName)?.zone;
    const most = spec.maxUnavailable(spec.replicas ?? this.members.replicas);
    return new Disruption(names, most, spec.oneZoneAtATime ? zoneOf : undefined);
  }
}
