import { InputError, TrimtabError } from "../api/errors.ts";
import { Event, Lease } from "../api/kinds.ts";
import { errorFields, type Logger } from "../api/log.ts";
import { type KubeObject, keyOf } from "../api/objects.ts";
import { onlyObject, type View } from "../api/view.ts";
import { Cache } from "../cache/cache.ts";
import type { Watched } from "../cache/watched.ts";
import type { Client } from "../client/client.ts";
import { connect } from "../client/connect.ts";
import type { Cap } from "../client/flows.ts";
import { offline } from "../client/offline.ts";
import { rateSettings } from "../client/rate-settings.ts";
import { section } from "../settings/declare.ts";
import { parseSettings } from "../settings/load.ts";
import { address, objectName } from "../settings/values.ts";
import { type Clock, systemClock } from "../time/clock.ts";
import { formatDuration, toMilliseconds } from "../time/duration.ts";
import { Scope } from "../time/scope.ts";
import { settlesWithin } from "../time/wait.ts";
import { ControllerBuilder, type Host, KeyControllerBuilder, type WatchOptions } from "./controller/builder.ts";
import { type Blueprint, ControllerLoop, type ControllerOptions } from "./controller/controller.ts";
import { type Audience, type Decision, describeAction } from "./controller/reporter.ts";
import { EventRecorder } from "./events/recorder.ts";
import type { ExclusiveJob } from "./leadership/exclusive-job.ts";
import { ExclusiveJobs } from "./leadership/exclusive-jobs.ts";
import { LeaderElector, LeadershipLostError } from "./leadership/leader-election.ts";
import { refusalOf, type Shard, usualSpan } from "./leadership/shard.ts";
import { measureCache, measureClient } from "./observe/client-metrics.ts";
import { createLogger } from "./observe/logger.ts";
import { Metrics } from "./observe/metrics.ts";
import { type ConfigStatus, type ManagerStatus, watchStatusOf } from "./observe/snapshot.ts";
import { type StatusServer, serveStatus } from "./observe/status-server.ts";
import { electionOf, type ManagerOptions, shardOf } from "./options.ts";
import { ownProcess } from "./own-process.ts";
import { type Act, checkRights, type Right, rightsFor } from "./rights/rights.ts";
import { type Runnable, Runnables } from "./runnables.ts";

const EVENT_FLUSH_TIMEOUT = 2000;

export async function createManager(options: ManagerOptions): Promise<Manager> {
  parseSettings(objectName, options.name, "the manager's name");
  return new Manager(await connect(options), options);
}

/** Runs controllers on one client and one cache, while it holds the lead. It runs once. */
export class Manager {
  /** For use outside reconciles. Unlike theirs, it writes whether or not we lead. */
  readonly client: Client;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly dryRun: boolean;
  /** @internal Set by `followSettings`. */
  config: ConfigStatus | undefined;
  /** @internal Set by `serveCharts`. */
  page: (() => Promise<string>) | undefined;
  /** @internal All that it and its controllers have declared. */
  readonly rights: Right[] = [];
  readonly #shard: Shard;
  /** Undefined for all. */
  readonly #namespaces: readonly string[] | undefined;
  readonly #options: ManagerOptions;
  readonly #cache: Cache;
  readonly #elector: LeaderElector | undefined;
  readonly #events: EventRecorder;
  readonly #host: Host;
  readonly #controllers: ControllerLoop[] = [];
  readonly #jobs: ExclusiveJobs;
  readonly #runnables = new Runnables();
  /** Refuses to write unless we lead. */
  readonly #fenced: Client;
  readonly #unfinished = new Set<string>();
  readonly #listeners: ((decision: Decision) => void)[] = [];
  /** Aborts when a shutdown begins. */
  readonly #life = new Scope();
  /** Aborts when work must end now. */
  readonly #work = new Scope();
  /** Aborts when the Lease is no longer needed. */
  readonly #term = new Scope();
  #phase: "new" | "starting" | "running" | "stopping" = "new";
  #status: StatusServer | undefined;
  #leading: Promise<void> | undefined;
  #leadingSince: number | undefined;
  #stopping: Promise<void> | undefined;
  #failure: unknown;

  constructor(client: Client, options: ManagerOptions) {
    const { log = "info" } = options;
    this.client = client;
    this.metrics = new Metrics(options.keepsMetrics);
    this.clock = client.clock;
    this.log = typeof log === "string" ? createLogger(log, options.clock ?? systemClock, options.logFormat) : log;
    this.dryRun = options.dryRun ?? false;
    this.#options = options;
    this.#shard = shardOf(options);
    this.#namespaces = options.namespace === undefined ? this.#shard.namespaces : [options.namespace];
    this.#cache = new Cache(client, this.log, { ...this.#shard, namespaces: this.#namespaces });
    const election = electionOf(options, this.#shard, client);
    this.#elector = election && new LeaderElector(election, client, this.log);
    this.#fenced = client.with({ beforeWrite: () => this.#assertLeading() });
    this.#events = new EventRecorder(this.#fenced, this.#work, this.log, this.metrics);
    this.#host = {
      lease: election && keyOf(election.lease),
      cache: this.#cache,
      watch: (view) => this.watch(view),
      require: (view, act) => this.#require(view, act),
      inShard: (view) => this.inShard(view),
      register: (blueprint, subject) => this.#register(blueprint, subject),
    };
    this.#jobs = new ExclusiveJobs(
      this,
      election,
      { ...this.#shard, namespaces: this.#namespaces },
      this.#host.require,
    );
    measureClient(this.metrics, client);
    measureCache(this.metrics, this.#cache, client);
    this.metrics.gauge("trimtab_problems", "Reasons that /readyz fails.", [], () => [[{}, this.problems().length]]);
    if (!election) return;
    this.metrics.gauge("leader_election_master_status", "1 while leading.", ["name"], () => [
      [{ name: election.lease.name }, Number(this.isLeading)],
    ]);
    const lease = onlyObject(Lease, election.lease);
    for (const verb of ["get", "create", "update"] as const) this.#require(lease, { verb });
  }

  get isLeading(): boolean {
    return this.#elector?.isLeading ?? true;
  }

  /** Milliseconds since the controllers started. 0 on a standby. */
  get ledFor(): number {
    return this.clock.elapsed() - (this.#leadingSince ?? this.clock.elapsed());
  }

  /** Set once the status server listens. */
  get statusUrl(): string | undefined {
    return this.#status?.url;
  }

  /** Begins a controller for a view's objects. Its name defaults to their kind, in lower case. */
  controller<Whole, Seen extends KubeObject>(
    view: View<Whole, Seen>,
    options?: ControllerOptions & WatchOptions<NoInfer<Seen>> & { name?: string },
  ): ControllerBuilder<Whole, Seen>;
  /** Begins a controller whose keys are any text. */
  controller(name: string, options?: ControllerOptions): KeyControllerBuilder;
  controller(subject: View | string, { name, ...options }: ControllerOptions & { name?: string } = {}): unknown {
    const title = typeof subject === "string" ? subject : (name ?? subject.resource.kind.toLowerCase());
    this.#unfinished.add(title);
    return typeof subject === "string"
      ? new KeyControllerBuilder(this.#host, title, options)
      : new ControllerBuilder(this.#host, title, subject, options);
  }

  /** Runs something beside the controllers, for as long as they run. */
  add(runnable: Runnable): void {
    if (this.#phase !== "new") throw new TrimtabError(`add ${runnable.name} before the manager starts`);
    this.#runnables.add(runnable);
  }

  /**
   * The job of this name, which is made at the first call. Managers that give `parts` can share it, if they have no part in common.
   *
   * @example
   * manager.controller(Website, { job: manager.exclusiveJob("dns-records", { parts: ["example.com"] }) });
   */
  exclusiveJob(name: string, { parts }: { parts?: readonly string[] } = {}): ExclusiveJob {
    return this.#jobs.get(name, parts);
  }

  /** The cached objects of a view. Caches run on a standby too, so that it can take over at once. */
  watch<Seen extends KubeObject>(view: View<unknown, Seen>): Watched<Seen> {
    for (const verb of ["list", "watch"] as const) this.#require(view, { verb });
    return this.#cache.watch(view);
  }

  /** The view as a controller of it sees it: with the shard's selector, if there is one. */
  inShard<V extends View>(view: V): V {
    return this.#shard.selector ? (view.where({ labels: this.#shard.selector }) as V) : view;
  }

  /** Undoes `watch` for the same view, such as when its kind's definition is deleted. */
  unwatch(view: View): void {
    this.#cache.unwatch(view);
  }

  /** The work that is under way, owed now, or to be retried. A manager with none has settled. */
  *pending(): Generator<string> {
    if (this.#phase === "stopping") return;
    yield* this.#cache.problems();
    yield* this.#runnables.pending();
    if (this.#events.isSending) yield "Events are being written";
    for (const controller of this.isLeading ? this.#controllers : []) yield* controller.pending();
  }

  /** @internal The reconciles that wait for something other than the client, the cache or `sleep`. */
  runsAwaitingOutside(): object[] {
    return [...this.#runnables.awaitingOutside(), ...this.#controllers.flatMap((it) => it.runsAwaitingOutside())];
  }

  /** @internal The sum of each controller's. */
  takePeakBacklog(): number {
    if (this.#phase !== "running") return 0;
    return this.#controllers.reduce((total, controller) => total + controller.takePeakBacklog(), 0);
  }

  /** Hears each decision that a controller explains. */
  onDecision(listener: (decision: Decision) => void): void {
    this.#listeners.push(listener);
  }

  /** Changes the cap on requests while it runs. */
  configure(cap: Cap): void {
    this.client.connection.requester.flows.configure(parseSettings(section(rateSettings), cap, this.#options.name));
  }

  /** What `/status` serves: each controller's queue, and what holds it back at this moment. */
  status(): ManagerStatus {
    const { flows, pacer } = this.client.connection.requester;
    const at = this.clock.elapsed();
    return {
      name: this.#options.name,
      at,
      isLeading: this.isLeading,
      problems: this.problems(),
      client: { ...flows.cap, inFlight: pacer.inFlight, inFlightLimit: pacer.limit },
      controllers: this.#controllers.map((it) => it.status()),
      watches: this.#cache.watchers.map((it) => watchStatusOf(it, at)),
      config: this.config,
    };
  }

  /** Why the manager is not ready. A standby with live caches is ready. `withRivals: false` leaves out the jobs that stand down. */
  problems({ withRivals = true } = {}): string[] {
    const phase = this.#phase === "running" ? [] : [`the manager is ${this.#phase}`];
    const parts = [this.#runnables, ...(withRivals ? [this.#jobs] : []), ...this.#controllers];
    return [...phase, ...this.#cache.problems(), ...parts.flatMap((part) => part.problems())];
  }

  /**
   * Runs until the signal aborts or, without one, until SIGINT, SIGTERM or SIGHUP; then shuts down gracefully.
   * Rejects if start-up fails or leadership is lost.
   */
  async run(signal?: AbortSignal): Promise<void> {
    const stop = (): void => void this.stop();
    const release = signal ? undefined : ownProcess(stop);
    signal?.addEventListener("abort", stop);
    try {
      if (!signal?.aborted) await this.start();
      await (signal?.aborted ? this.stop() : this.stopped());
    } finally {
      release?.();
      signal?.removeEventListener("abort", stop);
    }
  }

  /** Resolves when the caches have synced. Controllers then start as soon as we lead. */
  async start(): Promise<void> {
    if (this.#phase !== "new") throw new TrimtabError("a manager runs only once");
    this.#phase = "starting";
    if (offline()) return new Promise(() => offline()?.onStart(this));
    try {
      await this.#prepare();
      this.#life.throwIfAborted();
    } catch (error) {
      const wasAskedToStop = this.#life.aborted;
      await this.stop();
      this.#status?.close();
      if (wasAskedToStop) return;
      throw error;
    }
    this.#phase = "running";
    this.#leading = this.#lead().catch((error) => this.#fail(error));
  }

  /** Lets reconciles under way finish, then hands the Lease over. */
  stop(): Promise<void> {
    this.#stopping ??= Promise.resolve().then(() => this.#shutDown());
    this.#phase = "stopping";
    this.#life.abort();
    return this.#stopping;
  }

  /** Aborts all work now, and leaves the Lease to expire. `run` and `stopped` reject with the reason. */
  abort(reason: unknown): void {
    this.#failure ??= reason;
    this.#work.abort(reason);
    void this.stop();
  }

  /** Resolves after a shutdown. Rejects after an abort, such as on loss of leadership. */
  async stopped(): Promise<void> {
    if (!this.#life.aborted) await new Promise<void>((resolve) => this.#life.addEventListener("abort", resolve));
    await this.#stopping;
    if (this.#failure) throw this.#failure;
  }

  async #prepare(): Promise<void> {
    for (const name of this.#unfinished) {
      throw new TrimtabError(`controller ${name} does nothing: end it with .reconcile()`);
    }
    const { statusAddress, publicStatus = false, syncTimeout = "2m" } = this.#options;
    if (statusAddress !== undefined) {
      this.#status = await serveStatus(parseSettings(address, statusAddress, "statusAddress"), this, publicStatus);
    }
    const limit = toMilliseconds(syncTimeout);
    const late = (): Error =>
      new TrimtabError(`not ready after ${formatDuration(limit)}: ${this.problems().slice(1).join("; ")}`);
    const startUp = new Scope(this.#life).expireAfter(this.clock, limit, late);
    try {
      // Together, to start sooner. The check's message is the clearer, so it is heard first.
      const rights = this.#options.checkRights === false ? [] : this.rights;
      const checking = checkRights(rights, this.client.with({ signal: startUp, urgent: true }), this.log);
      const syncing = this.#cache.start(startUp);
      syncing.catch(() => {});
      await checking;
      await syncing;
    } finally {
      startUp.abort();
    }
    const cached = Object.fromEntries(this.#cache.watchers.map(({ name, store }) => [name, store.objects.size]));
    this.log.info({ cached, status: this.statusUrl }, "caches are synced");
  }

  async #lead(): Promise<void> {
    await this.#elector?.acquire(this.#life);
    if (this.#life.aborted) return;
    // The Lease is renewed meanwhile, since a runnable may be slow to start.
    this.#startWork().catch((error) => this.#fail(error));
    await this.#elector?.keep(this.#term);
  }

  async #startWork(): Promise<void> {
    await this.#runnables.start(this.#fenced, this.#work);
    if (this.#life.aborted) return;
    this.#leadingSince = this.clock.elapsed();
    for (const controller of this.#controllers) controller.start();
  }

  #fail(error: unknown): void {
    if (!this.#life.aborted || error instanceof LeadershipLostError) this.abort(error);
  }

  async #shutDown(): Promise<void> {
    const stopRunnables = (): Promise<void> =>
      this.#runnables.stop((name, error) => this.log.error({ name, ...errorFields(error) }, "it did not stop cleanly"));
    const draining = Promise.all(this.#controllers.map((controller) => controller.stop()));
    const within = (limit: number, work: Promise<unknown>): Promise<boolean> =>
      settlesWithin(this.clock, limit, work, this.#work);
    const patience = toMilliseconds(this.#options.shutdownTimeout ?? "30s");
    const isDrained = await within(patience, draining);
    if (!isDrained && !this.#failure) this.log.warn({}, "some reconciles did not finish in time, and were aborted");
    // Even after an abort: what a runnable holds, such as a port or a child process, must not outlive the manager.
    const haveStopped = await settlesWithin(this.clock, patience, stopRunnables(), new Scope());
    await within(EVENT_FLUSH_TIMEOUT, this.#events.flushed());
    this.#work.abort(new TrimtabError("the manager has stopped"));
    this.#term.abort();
    await this.#leading;
    // An aborted write may still land, so the next leader must then wait out the Lease.
    await this.#elector?.resign(isDrained && haveStopped);
    await this.#cache.stop();
    this.#status?.close();
    if (!this.#options.transport) this.client.close();
  }

  #assertLeading(): void {
    if (!this.isLeading) throw new LeadershipLostError("refused to write: this process does not hold the Lease");
  }

  #require(view: View, act: Act): void {
    if (this.#phase === "new") this.rights.push(...rightsFor(view, act, this.#namespaces));
  }

  #register(blueprint: Blueprint, subject: View | undefined): ControllerLoop {
    if (this.#phase !== "new") throw new TrimtabError(`add controller ${blueprint.name} before the manager starts`);
    if (this.#controllers.some(({ name }) => name === blueprint.name)) {
      throw new TrimtabError(`there are two controllers named ${blueprint.name}: give one another name`);
    }
    const { log, metrics } = this;
    const audience: Audience = {
      record: (report) => this.dryRun || !this.isLeading || this.#events.record(report),
      announce: (decision) => this.#announce(decision),
    };
    const { needsWhole = usualSpan(this.#shard, subject) } = blueprint.options;
    const refusal = refusalOf(this.#shard, `controller ${blueprint.name}`, needsWhole || undefined);
    if (refusal) throw new InputError(refusal);
    // The Events of an object with no namespace go in the default one.
    const isPlaceless = this.#namespaces && subject && !subject.resource.namespaced;
    const events = Event.where({ namespace: isPlaceless ? "default" : subject?.query.namespace });
    for (const verb of this.dryRun ? [] : (["create", "patch"] as const))
      this.#require(events, { verb, isOptional: true });
    const controller = new ControllerLoop(blueprint, {
      client: this.#fenced,
      cache: this.#cache,
      log,
      metrics,
      audience,
      signal: this.#work,
    });
    this.#controllers.push(controller);
    this.#unfinished.delete(blueprint.name);
    return controller;
  }

  #announce(decision: Decision): void {
    const { message, ...fields } = decision;
    this.log[this.dryRun ? "debug" : "info"](fields, `decided to ${describeAction(decision)}: ${message}`);
    for (const listener of this.#listeners) listener(decision);
  }
}
