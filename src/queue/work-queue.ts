import { parseSettings } from "../settings/load.ts";
import { type Clock, systemClock, type Timer } from "../time/clock.ts";
import { type Duration, toMilliseconds } from "../time/duration.ts";
import { type Place, ReadyLine } from "./ready-line.ts";
import { type Failure, Retries, type RetryOptions } from "./retry.ts";
import { type QueueSettings, type QueueTuning, queueSettings } from "./settings.ts";
import { TokenBucket } from "./token-bucket.ts";

export interface AddOptions {
  /** Higher goes first. Default: 0. */
  priority?: number | undefined;
  after?: Duration | undefined;
}

export interface Requeue<After extends Duration = Duration> {
  /** Runs the key again after this long, or sooner if it changes. Default: only when it changes. */
  requeueAfter?: After | undefined;
  /** Default: the priority of this run. */
  priority?: number | undefined;
}

/** What a reconcile, or a queue's work, returns. */
// biome-ignore lint/suspicious/noConfusingVoidType: work that returns nothing must fit
export type Outcome<After extends Duration = Duration> = Requeue<After> | undefined | void;

export interface QueueObserver {
  /** A key became due. An add that merges with a waiting one is not counted. */
  added?(): void;
  delayed?(): void;
  started?(waited: number): void;
  finished?(took: number): void;
  /** `retryAfter` is undefined when the queue gives up. */
  failed?(failure: Failure, retryAfter: number | undefined): void;
}

export interface WorkQueueOptions extends QueueTuning, RetryOptions {
  name: string;
  clock?: Clock | undefined;
  observer?: QueueObserver | undefined;
  /** Groups of keys, such as namespaces, share the workers and the retry rate equally. Default: all keys are one group. */
  groupOf?: ((key: string) => string) | undefined;
}

export interface QueueState {
  depth: number;
  running: number;
  /** Keys that are to be retried. */
  failing: number;
  /** The longest that any key in the queue has waited so far, in milliseconds. */
  longestWait: number;
  isPaused: boolean;
  isRateLimited: boolean;
  isRetryLimited: boolean;
}

interface Entry {
  readonly key: string;
  readonly group: string;
  /** The highest priority asked for since the last run began. */
  priority: number;
  /** Set while the key is owed a run now. */
  dueSince: number | undefined;
  /** Set while the key is owed a run later. Never together with `dueSince`. */
  delay: { until: number; timer: Timer } | undefined;
  /** Set while the key is due, and neither running nor held. */
  place: Place<Entry> | undefined;
  /** Counts what keeps the key from starting: its run, and each call to `hold`. */
  holds: number;
  failures: number;
  failingSince: number;
  error: unknown;
}

const DECLARATION = queueSettings();

/**
 * Runs `work` for keys.
 * - A key has one entry, with the highest priority and the earliest time asked for.
 * - No key runs twice at once. Any number of adds during a run cause exactly one more run.
 * - A key whose work throws is retried later, and a success resets its backoff.
 *
 * Every controller has one. A queue that is used alone runs nothing until `start`, and logs no failure: see `observer`.
 *
 * @example
 * const queue = new WorkQueue({ name: "probes", workers: 4 }, async (url) => {
 *   await fetch(url);
 *   return { requeueAfter: "1m" };
 * });
 * queue.start();
 * queue.add("https://example.com/healthz");
 */
export class WorkQueue {
  readonly name: string;
  readonly #work: (key: string) => Outcome | Promise<Outcome>;
  readonly #clock: Clock;
  readonly #observer: QueueObserver;
  readonly #groupOf: (key: string) => string;
  readonly #entries = new Map<string, Entry>();
  readonly #line = new ReadyLine<Entry>();
  readonly #running = new Map<string, { since: number; done: Promise<void> }>();
  /** The running keys that hold no worker, each with the number of its waits. */
  readonly #withoutWorker = new Map<string, number>();
  readonly #starts: TokenBucket;
  readonly #retries: Retries;
  #settings: QueueSettings;
  #state: "paused" | "running" | "stopped" = "paused";
  #tokenTimer: Timer | undefined;
  #isDispatchDue = false;

  constructor(options: WorkQueueOptions, work: (key: string) => Outcome | Promise<Outcome>) {
    const { name, clock = systemClock, observer = {}, groupOf = () => "", limiter, retryPolicy, ...tuning } = options;
    this.name = name;
    this.#work = work;
    this.#clock = clock;
    this.#observer = observer;
    this.#groupOf = groupOf;
    this.#settings = parseSettings(DECLARATION, tuning, name);
    this.#starts = new TokenBucket(clock, this.#settings.rate, this.#settings.burst);
    this.#retries = new Retries(clock, this.#settings, { limiter, retryPolicy });
  }

  get settings(): Readonly<QueueSettings> {
    return this.#settings;
  }

  /** Keys that wait only for a worker. */
  get depth(): number {
    return this.#line.size;
  }

  /** A summary of the queue. It takes time in proportion to the number of keys. */
  state(): QueueState {
    const now = this.#clock.elapsed();
    let [failing, oldest] = [0, now];
    for (const { failures, place, dueSince = now } of this.#entries.values()) {
      if (failures > 0) failing++;
      if (place) oldest = Math.min(oldest, dueSince);
    }
    return {
      depth: this.depth,
      running: this.#busyWorkers,
      failing,
      longestWait: now - oldest,
      isPaused: this.#state === "paused",
      isRateLimited: this.#tokenTimer !== undefined,
      isRetryLimited: this.#retries.isLimited,
    };
  }

  depthByPriority(): Map<number, number> {
    return this.#line.sizeByPriority();
  }

  /** The running keys, each with the milliseconds it has run for. */
  running(): Map<string, number> {
    const now = this.#clock.elapsed();
    return new Map([...this.#running].map(([key, { since }]) => [key, now - since]));
  }

  /** The keys that are owed a run now or a retry, with the error of each that is failing. Timed requeues are left out. */
  *unfinished(): Generator<{ key: string; error: unknown }> {
    for (const { key, dueSince, holds, failures, error } of this.#entries.values()) {
      if (dueSince !== undefined || holds > 0 || failures > 0) yield { key, error: failures > 0 ? error : undefined };
    }
  }

  /** Asks for a run, now or after a delay. It merges with a run that is already waiting, and does nothing after `stop`. */
  add(key: string, { priority = 0, after = 0 }: AddOptions = {}): void {
    const delay = toMilliseconds(after);
    if (this.#state === "stopped") return;
    const entry = this.#entry(key);
    entry.priority = Math.max(entry.priority, priority);
    if (delay > 0) this.#delay(entry, delay);
    else this.#makeDue(entry);
    this.#file(entry);
  }

  /** Drops what the key is owed, and its backoff. A run under way goes on. */
  remove(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry) return;
    this.#clear(entry);
    entry.failures = 0;
    this.#file(entry);
  }

  /** Keeps the key from starting until `until` settles. It takes no worker meanwhile. */
  hold(key: string, until: Promise<unknown>): void {
    const entry = this.#entry(key);
    const release = (): void => {
      entry.holds--;
      this.#file(entry);
    };
    entry.holds++;
    this.#file(entry);
    until.then(release, release);
  }

  /**
   * Lets another key have the worker of this running key until `wait` settles. The run then goes on at once,
   * and no key starts until the runs are fewer than the workers again.
   */
  async withoutWorker<T>(key: string, wait: Promise<T>): Promise<T> {
    this.#withoutWorker.set(key, (this.#withoutWorker.get(key) ?? 0) + 1);
    this.#dispatchSoon();
    try {
      return await wait;
    } finally {
      const left = (this.#withoutWorker.get(key) ?? 0) - 1;
      if (left > 0) this.#withoutWorker.set(key, left);
      else this.#withoutWorker.delete(key);
    }
  }

  /** Changes some settings while the queue runs. Waits already set stand. A bad value changes nothing. */
  configure(changes: QueueTuning): void {
    const given = Object.entries(changes).filter(([, value]) => value !== undefined);
    this.#settings = parseSettings(DECLARATION, { ...this.#settings, ...Object.fromEntries(given) }, this.name);
    this.#starts.configure(this.#settings.rate, this.#settings.burst);
    this.#retries.configure(this.#settings);
    this.#cancelTokenTimer();
    this.#dispatchSoon();
  }

  /** Starts, or resumes after `pause`. */
  start(): void {
    if (this.#state === "paused") this.#state = "running";
    this.#dispatchSoon();
  }

  pause(): void {
    if (this.#state === "running") this.#state = "paused";
  }

  /** Drops all waiting keys, for good. Resolves when the runs under way have ended. */
  async stop(): Promise<void> {
    this.#state = "stopped";
    this.#cancelTokenTimer();
    for (const key of this.#entries.keys()) this.remove(key);
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  get #busyWorkers(): number {
    let idle = 0;
    // A wait can outlive the run that began it.
    for (const key of this.#withoutWorker.keys()) if (this.#running.has(key)) idle++;
    return this.#running.size - idle;
  }

  #entry(key: string): Entry {
    let entry = this.#entries.get(key);
    if (!entry) {
      const owed = { priority: -Infinity, dueSince: undefined, delay: undefined, place: undefined };
      entry = { key, group: this.#groupOf(key), ...owed, holds: 0, failures: 0, failingSince: 0, error: undefined };
      this.#entries.set(key, entry);
    }
    return entry;
  }

  #makeDue(entry: Entry): void {
    if (entry.dueSince !== undefined) return;
    entry.delay?.timer.cancel();
    entry.delay = undefined;
    entry.dueSince = this.#clock.elapsed();
    this.#observer.added?.();
  }

  #delay(entry: Entry, delay: number): void {
    this.#observer.delayed?.();
    const until = this.#clock.elapsed() + delay;
    if (entry.dueSince !== undefined || (entry.delay && entry.delay.until <= until)) return;
    entry.delay?.timer.cancel();
    entry.delay = { until, timer: this.#clock.after(delay, () => this.add(entry.key, { priority: entry.priority })) };
  }

  #clear(entry: Entry): void {
    entry.delay?.timer.cancel();
    entry.delay = undefined;
    entry.dueSince = undefined;
    entry.priority = -Infinity;
  }

  /** Makes the entry ready if it is due and not held, and forgets it if it is neither due, delayed nor held. */
  #file(entry: Entry): void {
    const isReady = entry.dueSince !== undefined && entry.holds === 0;
    if (entry.place && (!isReady || entry.place.value.lane.priority !== entry.priority)) {
      this.#line.leave(entry.place);
      entry.place = undefined;
    }
    if (isReady) {
      entry.place ??= this.#line.join(entry, entry.priority, entry.group);
      this.#dispatchSoon();
    } else if (entry.holds === 0 && !entry.delay) {
      this.#entries.delete(entry.key);
    }
  }

  /** Work starts only after the code that added the key returns, so it never sees a half-applied change. */
  #dispatchSoon(): void {
    if (this.#isDispatchDue) return;
    this.#isDispatchDue = true;
    const dispatch = (): void => {
      this.#isDispatchDue = false;
      this.#dispatch();
    };
    // Runs that wait for no I/O would otherwise follow one another for as long as there are keys.
    const nextTurn = this.#clock.yieldIfBusy?.();
    if (nextTurn) void nextTurn.then(dispatch);
    else queueMicrotask(dispatch);
  }

  #dispatch(): void {
    while (this.#state === "running" && this.#line.size > 0 && this.#busyWorkers < this.#settings.workers) {
      if (!this.#starts.tryTake()) {
        this.#tokenTimer ??= this.#clock.after(this.#starts.wait(), () => {
          this.#tokenTimer = undefined;
          this.#dispatch();
        });
        return;
      }
      this.#begin(this.#line.take() as Entry);
    }
  }

  #cancelTokenTimer(): void {
    this.#tokenTimer?.cancel();
    this.#tokenTimer = undefined;
  }

  #begin(entry: Entry): void {
    const { key, priority } = entry;
    const since = this.#clock.elapsed();
    this.#observer.started?.(since - (entry.dueSince ?? since));
    entry.place = undefined;
    entry.holds++;
    this.#clear(entry);
    const done = Promise.resolve(key)
      .then(this.#work)
      .then((outcome) => {
        if (outcome?.requeueAfter !== undefined) {
          this.#requeue(entry, toMilliseconds(outcome.requeueAfter), outcome.priority ?? priority);
        }
        entry.failures = 0;
      })
      .catch((error) => this.#retry(entry, error, priority))
      .finally(() => {
        this.#running.delete(key);
        this.#line.finish(entry.group);
        this.#observer.finished?.(this.#clock.elapsed() - since);
        entry.holds--;
        this.#file(entry);
        this.#dispatchSoon();
      });
    this.#running.set(key, { since, done });
  }

  /** A requeue always goes through a timer, because work that asks to run again at once must not starve the event loop. */
  #requeue(entry: Entry, delay: number, priority: number): void {
    this.add(entry.key, { after: Math.max(delay, 1), priority });
  }

  #retry(entry: Entry, error: unknown, priority: number): void {
    const now = this.#clock.elapsed();
    if (entry.failures++ === 0) entry.failingSince = now;
    entry.error = error;
    const failure = { key: entry.key, error, attempts: entry.failures, failingFor: now - entry.failingSince };
    let delay: number | undefined;
    try {
      delay = this.#retries.delayAfter(failure, entry.group);
    } catch (fault) {
      // A broken policy or limiter must not lose the key.
      failure.error = fault;
      delay = this.#retries.usualDelay(failure, entry.group);
    }
    if (delay === undefined) entry.failures = 0;
    else this.#requeue(entry, delay, priority);
    this.#observer.failed?.(failure, delay);
  }
}
