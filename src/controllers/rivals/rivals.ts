import { type Clock, type ExclusiveJob, formatTime, type Manager, type Timer, type Watched } from "../../index.ts";
import { isKcm, KCM, KcmLease, type Term, termOf } from "./kcm-lease.ts";

/** A new leader of kube-controller-manager has this long to fill its caches and show whether it does the job. */
const START_UP = 15_000;
/** If a rival holds no known Lease, nothing tells when it stops. A sign of that rival then counts for this long. */
const WITHOUT_LEASE = 60_000;
/** Once work has been left undone for this long, signs that a tenant could have forged no longer count. */
const REFUTED_AFTER = 60_000;
/**
 * If no one asks about a piece of work this soon after its wait has ended, the work has gone away, which shows nothing
 * about a rival.
 */
const WAIT_EXPIRES_AFTER = 30_000;

/** Something that shows a rival doing the job. */
export interface Sign {
  /** Epoch milliseconds. Where the time is not known exactly, this is the earliest that it can be. */
  at: number;
  /** What the rival did, for the log, such as "set the podCIDR of node a". */
  what: string;
  /** Whether a tenant could have forged the sign, as anyone can who may write Events in its namespace. */
  isForgeable?: boolean;
  /** The rival's name, if it is not kube-controller-manager. */
  by?: string;
}

interface Options {
  /** A running rival does any piece of this work within so many milliseconds. */
  responseTime: number;
  /** Whether there is work that a running rival would do. */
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
  /** The newest sign of each kind. */
  readonly #signs: { sure?: Sign; forgeable?: Sign; ofOther?: Sign } = {};
  /** For each piece of work that was left to KCM, when this controller may do it. */
  readonly #waitEndsAt = new Map<string, number>();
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

  /** Adds a search of the stored objects for signs. It runs at the start and for each new term. */
  searchWith(search: (term: Term | undefined) => Sign[]): void {
    this.#searches.push(search);
  }

  /** Runs the searches again at KCM's next renewal. */
  searchSoon(): void {
    this.#isSearchDue = true;
  }

  /**
   * Call this before a piece of work that a running rival would also do. While it is unknown whether a rival runs, this
   * gives the milliseconds to leave that work alone for. Asking again after that wait shows that no rival is running.
   */
  waitBeforeActing(work: string): number {
    const mayHaveRival = !!this.#term || Object.keys(this.#signs).length > 0;
    if (this.#isKnownToBeOff || !mayHaveRival || this.#manager.dryRun) return 0;
    const startingFor = Math.min(START_UP, (this.#term?.since ?? 0) + START_UP - this.#clock.now());
    const now = this.#clock.elapsed();
    const known = this.#waitEndsAt.get(work) ?? -Infinity;
    const endsAt =
      now < known + WAIT_EXPIRES_AFTER ? known : now + Math.max(0, startingFor) + this.#options.responseTime;
    this.#waitEndsAt.set(work, endsAt);
    if (endsAt > now) return endsAt - now;
    this.#isKnownToBeOff = true;
    this.#waitEndsAt.clear();
    return 0;
  }

  /** Whether `waitBeforeActing` has left this work to a rival. */
  isLeftToRival(work: string): boolean {
    return this.#waitEndsAt.has(work);
  }

  #lease(): KcmLease | undefined {
    return this.#isRunning || this.#leases.isLive ? this.#leases.get({ name: KCM }) : undefined;
  }

  #keep(sign: Sign): boolean {
    const kind = sign.by ? "ofOther" : sign.isForgeable ? "forgeable" : "sure";
    // A sign from the future is ignored, since it would hide every later sign.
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
    // A sign from before this process began does not count, since that KCM may just have been stopped to make way for
    // this process.
    const isFromOurTime = now - sign.at < this.#clock.elapsed() - this.#createdAt;
    return isFromOurTime ? sign.at + WITHOUT_LEASE - now : 0;
  }

  /** Whether work has waited so long that forgeable signs no longer count. That then holds for the rest of the term. */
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
    this.#waitEndsAt.clear();
  }
}
