import { type Clock, type ExclusiveJob, formatTime, type Manager, type Timer, type Watched } from "../../index.ts";
import { isKcm, KCM, KcmLease, type Term, termOf } from "./kcm-lease.ts";

/** A new leader of kube-controller-manager has this long to fill its caches and show whether it does the job. */
const START_UP = 15_000;
/** Where a rival holds no Lease that we know, nothing tells when it stops. A sign of it then counts for this long. */
const WITHOUT_LEASE = 60_000;
/** A rival that leaves work undone for this long is not believed on a sign that a tenant could have written. */
const REFUTED_AFTER = 60_000;
/** Work that is not asked about again this soon after its wait has gone away, which shows nothing about the rival. */
const TURN_LASTS = 30_000;

/** Something that shows a rival doing the job. */
export interface Sign {
  /** Epoch milliseconds. Where the time is not known exactly, this is the earliest that it can be. */
  at: number;
  /** What it did, for the log, such as "set the podCIDR of node a". */
  what: string;
  /** Anyone who may write Events in its namespace could have made it up. */
  isForgeable?: boolean;
  /** The rival's name, if it is not kube-controller-manager. */
  by?: string;
}

interface Options {
  /** A running copy does any piece of this work within so many milliseconds. */
  responseTime: number;
  /** Whether there is work that a running copy would do. */
  hasWorkWaiting?(): boolean;
}

/**
 * Stands a job down while kube-controller-manager (KCM) does it. KCM does not publish which controllers it runs, so that is
 * learnt afresh in each of its terms: a sign shows that its copy is on, and work that it leaves undone shows that it is off.
 */
export class Rivals {
  readonly job: ExclusiveJob;
  readonly #manager: Manager;
  readonly #clock: Clock;
  readonly #options: Options;
  readonly #leases: Watched<KcmLease>;
  readonly #createdAt: number;
  /** The newest of each kind. */
  readonly #signs: { sure?: Sign; forgeable?: Sign; ofOther?: Sign } = {};
  /** When each piece of work that was left to KCM is ours to do. */
  readonly #turns = new Map<string, number>();
  readonly #searches: ((term: Term | undefined) => Sign[])[] = [];
  #term: Term | undefined;
  #isKnownToBeOff = false;
  #isSearchDue = true;
  #isRunning = false;
  #standsDownUntil = -Infinity;
  #workWaitingSince: number | undefined;
  #timer: Timer | undefined;

  constructor(manager: Manager, name: string, options: Options) {
    this.job = manager.exclusiveJob(name);
    this.#manager = manager;
    this.#clock = manager.clock;
    this.#options = options;
    this.#leases = manager.watch(KcmLease);
    this.#createdAt = manager.clock.elapsed();
    this.#leases.onChange(() => this.#review());
    manager.add({
      name: `${name}'s search for a rival`,
      start: () => {
        this.#isRunning = true;
        this.#review();
      },
      stop: () => {
        this.#isRunning = false;
        this.#timer?.cancel();
      },
    });
  }

  isKcm(fieldManager: string | undefined): boolean {
    return isKcm(fieldManager, this.#lease());
  }

  note(sign: Sign): void {
    if (this.#keep(sign)) this.#review();
  }

  /** The search is of what is stored. It runs at the start and for each new term. */
  searchWith(search: (term: Term | undefined) => Sign[]): void {
    this.#searches.push(search);
  }

  /** Runs the searches again at KCM's next renewal. */
  searchSoon(): void {
    this.#isSearchDue = true;
  }

  /**
   * Call this before a piece of work that a running copy would also do. While no one knows whether there is one, it
   * gives the milliseconds to leave that work alone for. Asking again after that shows that no copy is running.
   */
  waitBeforeActing(work: string): number {
    const mayHaveRival = !!this.#term || Object.keys(this.#signs).length > 0;
    if (this.#isKnownToBeOff || !mayHaveRival || this.#manager.dryRun) return 0;
    const startingFor = Math.min(START_UP, (this.#term?.since ?? 0) + START_UP - this.#clock.now());
    const now = this.#clock.elapsed();
    const known = this.#turns.get(work) ?? -Infinity;
    const ours = now < known + TURN_LASTS ? known : now + Math.max(0, startingFor) + this.#options.responseTime;
    this.#turns.set(work, ours);
    if (ours > now) return ours - now;
    this.#isKnownToBeOff = true;
    this.#turns.clear();
    return 0;
  }

  /** Whether `waitBeforeActing` has left this work to a rival. */
  isLeftToRival(work: string): boolean {
    return this.#turns.has(work);
  }

  #lease(): KcmLease | undefined {
    return this.#isRunning || this.#leases.isLive ? this.#leases.get({ name: KCM }) : undefined;
  }

  #keep(sign: Sign): boolean {
    const kind = sign.by ? "ofOther" : sign.isForgeable ? "forgeable" : "sure";
    // A sign from the future would hide every later one.
    const isNewest = sign.at > (this.#signs[kind]?.at ?? -Infinity) && sign.at < this.#clock.now() + START_UP;
    if (isNewest) this.#signs[kind] = sign;
    return isNewest;
  }

  #review(): void {
    if (!this.#isRunning) return;
    const term = termOf(this.#lease(), this.#clock.now());
    if (term?.id !== this.#term?.id) {
      this.#forgetVerdict();
      this.#workWaitingSince = undefined;
      this.#isSearchDue = true;
    }
    this.#term = term;
    if (this.#isSearchDue) for (const sign of this.#searches.flatMap((search) => search(term))) this.#keep(sign);
    this.#isSearchDue = false;

    const { sure, forgeable, ofOther } = this.#signs;
    if (this.#lastsFor(sure) > 0) this.#standDown(sure as Sign);
    else if (this.#lastsFor(ofOther) > 0) this.#standDown(ofOther as Sign);
    else if (this.#lastsFor(forgeable) > 0 && !this.#isRefuted()) this.#standDown(forgeable as Sign);
    const left = this.#standsDownUntil - this.#clock.elapsed();
    this.#timer?.cancel();
    if (left > 0) this.#timer = this.#clock.after(left, () => this.#review());
    else this.job.resume();
  }

  /** For how long from now a sign keeps the job down. Each renewal of KCM's Lease extends that. */
  #lastsFor(sign: Sign | undefined): number {
    if (!sign) return 0;
    const [now, term] = [this.#clock.now(), this.#term];
    if (term && !sign.by) return sign.at >= term.since ? term.expiresAt + START_UP - now : 0;
    // A sign from before this process began may be the last of a KCM that has just been stopped for it.
    const isFromOurTime = now - sign.at < this.#clock.elapsed() - this.#createdAt;
    return isFromOurTime ? sign.at + WITHOUT_LEASE - now : 0;
  }

  /** Once refuted, forgeable signs stay so for the rest of the term. */
  #isRefuted(): boolean {
    const now = this.#clock.elapsed();
    if (now - (this.#workWaitingSince ?? now) >= REFUTED_AFTER) return true;
    this.#workWaitingSince = this.#options.hasWorkWaiting?.() ? (this.#workWaitingSince ?? now) : undefined;
    return false;
  }

  #standDown(sign: Sign): void {
    const isNews = this.#standsDownUntil <= this.#clock.elapsed();
    this.#standsDownUntil = this.#clock.elapsed() + this.#lastsFor(sign);
    this.#forgetVerdict();
    const { log, dryRun } = this.#manager;
    const { by = KCM } = sign;
    if (isNews)
      log.info(
        { job: this.job.name, at: formatTime(sign.at) },
        `found a rival of ${this.job.name}: ${by} ${sign.what}`,
      );
    // A dry run changes nothing, and is meant to be tried beside KCM.
    if (!dryRun) this.job.standDown(`${by} is doing this job`);
  }

  #forgetVerdict(): void {
    this.#isKnownToBeOff = false;
    this.#turns.clear();
  }
}
