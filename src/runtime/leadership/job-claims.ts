import { ApiError, messageOf } from "../../api/errors.ts";
import { Lease } from "../../api/kinds.ts";
import { errorFields, type Logger } from "../../api/log.ts";
import { keyOf } from "../../api/objects.ts";
import { onlyObject, type View } from "../../api/view.ts";
import type { Client } from "../../client/client.ts";
import type { Timer } from "../../time/clock.ts";
import { formatMicroTime } from "../../time/timestamps.ts";
import type { Verb } from "../rights/rights.ts";
import type { Runnable } from "../runnables.ts";
import type { ExclusiveJob } from "./exclusive-job.ts";
import type { Election } from "./leader-election.ts";
import { type Coverage, mayOverlap } from "./shard-overlap.ts";

/** Every manager can find this namespace, and no tenant can write a false claim in it. */
const NAMESPACE = "kube-system";
const LABEL = "trimtab.dev/claim";
const ANNOTATION = "trimtab.dev/jobs";

const RENEW_PERIOD = 5000;
const RETRY_PERIOD = 1000;
/** Both durations are long enough for a standby to renew the claim, after its leader has died or has stopped. */
const SHORTEST_DURATION = 30_000;
const DURATION_AFTER_STOP = 10_000;
/** A holder gives its jobs up this long before others take its claim for expired. */
const MARGIN = 5000;

const Claims = Lease.where({ namespace: NAMESPACE, labels: LABEL });

/** What the annotation holds, as JSON. */
interface Claim extends Coverage {
  jobs: string[];
}

/** The Lease of the other manager that has each job, where one does. */
type Holders = Map<ExclusiveJob, string>;

interface Claimant {
  jobs: ReadonlyMap<string, ExclusiveJob>;
  coverage: Coverage;
  election: Election;
  log: Logger;
}

/**
 * Keeps two managers that have different Leases from doing one job on the same objects. Each leader lists its jobs and
 * its shard on a Lease that the others can find. A job stays with the manager that has it, until that claim expires.
 */
export class JobClaims implements Runnable {
  readonly name = "the claim on its jobs";
  readonly #claimant: Claimant;
  readonly #ref: { namespace: string; name: string };
  readonly #duration: number;
  #client!: Client;
  #held: ExclusiveJob[] = [];
  #renewing: Promise<void> | undefined;
  #nextRenewal: Timer | undefined;
  #expiry: Timer | undefined;
  #hasWarned = false;

  constructor(claimant: Claimant) {
    const { lease, leaseDuration } = claimant.election;
    this.#claimant = claimant;
    this.#ref = { namespace: NAMESPACE, name: `trimtab-claim.${lease.namespace}.${lease.name}` };
    this.#duration = Math.max(SHORTEST_DURATION, 2 * leaseDuration);
  }

  get rights(): [View, Verb][] {
    const own = onlyObject(Lease, this.#ref);
    return [
      [Claims, "list"],
      [own, "create"],
      [own, "patch"],
    ];
  }

  start({ client }: { client: Client }): Promise<void> {
    this.#client = client.with({ flow: "claims", urgent: true, timeout: RENEW_PERIOD });
    this.#renewing = this.#renew();
    return this.#renewing;
  }

  async stop(): Promise<void> {
    this.#nextRenewal?.cancel();
    await this.#renewing;
    this.#nextRenewal?.cancel();
    this.#expiry?.cancel();
    // A claim that cannot be shortened expires by itself.
    if (this.#held.length > 0) await this.#publish(this.#held, DURATION_AFTER_STOP).catch(() => {});
  }

  /** Never rejects. */
  async #renew(): Promise<void> {
    const { clock, random } = this.#client.connection;
    const began = clock.elapsed();
    let wait = RENEW_PERIOD;
    try {
      this.#settle(await this.#claim());
      this.#expiry?.cancel();
      this.#expiry = clock.after(began + this.#duration - MARGIN - clock.elapsed(), () =>
        this.#giveUp("its claim on the job could not be renewed in time"),
      );
    } catch (error) {
      wait = RETRY_PERIOD;
      if (!this.#expiry) this.#giveUp(`it has not yet been able to claim the job: ${messageOf(error)}`);
    }
    // Two managers that have both withdrawn must not try again together.
    this.#nextRenewal = clock.after(wait * (1 + random() / 5), () => {
      this.#renewing = this.#renew();
    });
  }

  /** Claims the jobs that no one else has, and gives the holder of each other job. */
  async #claim(): Promise<Holders> {
    const holders = await this.#findHolders();
    const free = (): ExclusiveJob[] => [...this.#claimant.jobs.values()].filter((job) => !holders.has(job));
    const wanted = free();
    await this.#publish(wanted, this.#duration);
    if (wanted.every((job) => this.#held.includes(job))) return holders;
    // Each manager writes before it reads again, so of two that claim at once at least one sees the other.
    for (const [job, holder] of await this.#findHolders()) holders.set(job, holder);
    if (free().length < wanted.length) await this.#publish(free(), this.#duration);
    return holders;
  }

  #settle(holders: Holders): void {
    const jobs = [...this.#claimant.jobs.values()];
    this.#held = jobs.filter((job) => !holders.has(job));
    for (const job of jobs) {
      const holder = holders.get(job);
      job.lacksClaim(holder && `the manager with the Lease ${holder} does this job, and its objects may overlap ours`);
    }
  }

  #giveUp(reason: string): void {
    this.#held = [];
    for (const job of this.#claimant.jobs.values()) job.lacksClaim(reason);
  }

  async #findHolders(): Promise<Holders> {
    const { items = [] } = (await this.#unlessRefused(this.#client.list(Claims))) ?? {};
    const now = this.#client.clock.now();
    const others = items.filter(({ metadata, spec }) => {
      const expiresAt = Date.parse(spec?.renewTime ?? "") + (spec?.leaseDurationSeconds ?? 0) * 1000;
      return metadata.name !== this.#ref.name && expiresAt > now;
    });
    return new Map(others.flatMap((it) => this.#sharedJobsOf(it).map((job) => [job, `${it.spec?.holderIdentity}`])));
  }

  #sharedJobsOf({ metadata }: Lease): ExclusiveJob[] {
    const { jobs, coverage } = this.#claimant;
    try {
      const claim: Claim = JSON.parse(metadata.annotations?.[ANNOTATION] ?? "");
      const shared = [...jobs.values()].filter(({ claims }) => claims.some((it) => claim.jobs.includes(it)));
      return mayOverlap(claim, coverage) ? shared : [];
    } catch {
      // No manager wrote this annotation, so the Lease claims nothing.
      return [];
    }
  }

  async #publish(held: ExclusiveJob[], duration: number): Promise<void> {
    const jobs = held.flatMap(({ claims }) => claims);
    const { coverage, election } = this.#claimant;
    const annotations = { [ANNOTATION]: JSON.stringify({ jobs, ...coverage } satisfies Claim) };
    const spec = {
      holderIdentity: keyOf(election.lease),
      leaseDurationSeconds: Math.ceil(duration / 1000),
      renewTime: formatMicroTime(this.#client.clock.now()),
    };
    const metadata = { ...this.#ref, labels: { [LABEL]: "true" }, annotations };
    await this.#unlessRefused(this.#client.apply(Lease, { metadata, spec }, { force: true }));
  }

  /** Some providers keep kube-system to themselves. A manager must still work there. */
  async #unlessRefused<T>(request: Promise<T>): Promise<T | undefined> {
    try {
      return await request;
    } catch (error) {
      if (!(error instanceof ApiError) || ![400, 403, 422].includes(error.code)) throw error;
      const message = `the server refuses our claim in ${NAMESPACE}, so a second manager with these jobs may go unseen`;
      if (!this.#hasWarned) this.#claimant.log.warn(errorFields(error), message);
      this.#hasWarned = true;
      return undefined;
    }
  }
}
