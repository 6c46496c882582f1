import { limiters } from "../../index.ts";
import type { Problem } from "./problem.ts";

/** A lost pod is restarted as a crashed container is: at once the first time, and then with this backoff. */
const restartBackoff = limiters.exponential("10s", "5m");
/** A run of this length resets that backoff. */
const BACKOFF_RESET_AFTER = 600_000;

/** Whether the provider has the pod, as far as the controller knows. Only `gone` is final. */
export type Stage = "unknown" | "held" | "gone";

/** How far the provider has been brought into line with one pod of the API. Times are on the clock's `elapsed`. */
export class SyncState {
  #stage: Stage = "unknown";
  #heldSince = 0;
  #generation: number | undefined;
  #needsUpdate = false;
  #syncProblem: Problem | undefined;
  #refusedUpdate: Problem | undefined;
  #failure: Problem | undefined;
  #lossesInARow = 0;
  #restartAt = -Infinity;
  #stoppingSince: number | undefined;
  #stopDeadline = Infinity;
  /** The deadline that the provider last accepted. */
  #sentDeadline: number | undefined;
  #mayLeaveApi = false;

  get stage(): Stage {
    return this.#stage;
  }

  get heldSince(): number {
    return this.#heldSince;
  }

  /** The generation of the spec that the last sync began with. Pods have a generation from Kubernetes 1.33. */
  get generation(): number | undefined {
    return this.#generation;
  }

  /** Whether the pod may have changed since the provider was last given it. */
  get needsUpdate(): boolean {
    return this.#needsUpdate;
  }

  /** Why the last sync failed, or what the pod is waiting for. */
  get syncProblem(): Problem | undefined {
    return this.#syncProblem;
  }

  /** Why the provider will not take the pod's latest change. */
  get refusedUpdate(): Problem | undefined {
    return this.#refusedUpdate;
  }

  /** Why the controller itself has failed the pod. */
  get failure(): Problem | undefined {
    return this.#failure;
  }

  /** When a pod that the provider lost may be created again. */
  get restartAt(): number {
    return this.#restartAt;
  }

  get isStopping(): boolean {
    return this.#stoppingSince !== undefined;
  }

  /** When the grace period of a stopping pod ends. */
  get stopDeadline(): number {
    return this.#stopDeadline;
  }

  get hasSentStopDeadline(): boolean {
    return this.#sentDeadline === this.#stopDeadline;
  }

  /** Whether the pod's object may be removed from the API. */
  get mayLeaveApi(): boolean {
    return this.#mayLeaveApi;
  }

  beginSync(generation: number | undefined): void {
    this.#generation = generation;
  }

  setSyncProblem(problem: Problem): void {
    this.#syncProblem = problem;
  }

  clearSyncProblem(): void {
    this.#syncProblem = undefined;
  }

  /** The first failure stands. */
  fail(problem: Problem): void {
    this.#failure ??= problem;
  }

  markHeld(now: number): void {
    this.#stage = "held";
    this.#heldSince = now;
  }

  markNotFound(): void {
    this.#stage = "unknown";
  }

  /** Counts a loss of the pod by the provider, and works out `restartAt`. */
  backOff(now: number, key: string): void {
    const earlier = now - this.#heldSince < BACKOFF_RESET_AFTER ? this.#lossesInARow : 0;
    this.#lossesInARow = earlier + 1;
    this.#restartAt = earlier === 0 ? now : now + restartBackoff(earlier, key);
  }

  markOutdated(): void {
    this.#needsUpdate = true;
  }

  /** Call this before the pod is read for the provider, so that a change during the call causes another update. */
  markUpToDate(): void {
    this.#needsUpdate = false;
  }

  markUpdateAccepted(): void {
    this.#refusedUpdate = undefined;
  }

  markUpdateRefused(problem: Problem): void {
    this.#refusedUpdate = problem;
  }

  /** The grace period counts from the first call, and a later call can only shorten it. */
  stopWithin(gracePeriod: number, now: number): void {
    this.#stoppingSince ??= now;
    this.#stopDeadline = Math.min(this.#stopDeadline, this.#stoppingSince + gracePeriod);
  }

  markStopDeadlineSent(): void {
    this.#sentDeadline = this.#stopDeadline;
  }

  /** The pod may now leave the API, although the provider has yet to remove it. */
  markGracePeriodOver(): void {
    this.#mayLeaveApi = true;
  }

  markGone(): void {
    this.#stage = "gone";
    this.#mayLeaveApi = true;
  }
}
