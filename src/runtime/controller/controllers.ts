import { InputError, TrimtabError } from "../../api/errors.ts";
import type { Logger } from "../../api/log.ts";
import type { View } from "../../api/view.ts";
import type { Client } from "../../client/client.ts";
import type { Signal } from "../../time/scope.ts";
import type { Cluster } from "../cluster.ts";
import type { EventReport } from "../events/correlator.ts";
import { refusalOf, usualSpan } from "../leadership/shard.ts";
import type { Metrics } from "../observe/metrics.ts";
import { type BuilderServices, ControllerBuilder, KeyControllerBuilder } from "./builder.ts";
import { ControllerLoop, type ControllerOptions, type ControllerSpec } from "./controller.ts";
import { type Decision, describeAction } from "./reporter.ts";

export interface ControllersOptions {
  cluster: Cluster;
  /** The client that reconciles are given, which refuses to write unless the manager leads. */
  client: Client;
  log: Logger;
  metrics: Metrics;
  /** Aborts when all reconciles must end now. */
  signal: Signal;
  /** The namespace and name of the manager's Lease, if it has one. */
  lease: string | undefined;
  isLeading(): boolean;
  /** Throws if it is too late to add the named part to the manager. */
  assertNotStarted(part: string): void;
}

/** A manager's controllers. This class builds them, starts and stops them together, and passes on what they report. */
export class Controllers {
  readonly #options: ControllersOptions;
  readonly #services: BuilderServices;
  readonly #loops: ControllerLoop[] = [];
  /** The names of the controllers whose builders have not been ended with `reconcile`. */
  readonly #unfinished = new Set<string>();
  readonly #listeners: ((decision: Decision) => void)[] = [];
  /** What a dry run has decided so far. It changes nothing, so its controllers come to the same decisions again. */
  readonly #decidedInDryRun = new Set<string>();

  constructor(options: ControllersOptions) {
    const { cluster, lease } = options;
    this.#options = options;
    this.#services = {
      lease,
      cache: cluster.cache,
      watch: (view) => cluster.watch(view),
      require: (view, act) => cluster.require(view, act),
      inShard: (view) => cluster.inShard(view),
      register: (spec, subject) => this.#register(spec, subject),
    };
  }

  get all(): readonly ControllerLoop[] {
    return this.#loops;
  }

  /** A builder for a controller of a view's objects or, given only a name, for one whose keys are any text. */
  builderFor(subject: View | string, { name, ...options }: ControllerOptions & { name?: string }): unknown {
    const title = typeof subject === "string" ? subject : (name ?? subject.resource.kind.toLowerCase());
    this.#unfinished.add(title);
    return typeof subject === "string"
      ? new KeyControllerBuilder(this.#services, title, options)
      : new ControllerBuilder(this.#services, title, subject, options);
  }

  assertAllBuilt(): void {
    const [name] = this.#unfinished;
    if (name !== undefined) throw new TrimtabError(`controller ${name} does nothing: end it with .reconcile()`);
  }

  onDecision(listener: (decision: Decision) => void): void {
    this.#listeners.push(listener);
  }

  start(): void {
    for (const loop of this.#loops) loop.start();
  }

  /** Resolves when the reconciles under way have ended. */
  async stop(): Promise<void> {
    await Promise.all(this.#loops.map((loop) => loop.stop()));
  }

  #register(spec: ControllerSpec, subject: View | undefined): ControllerLoop {
    const { cluster, client, log, metrics, signal, assertNotStarted } = this.#options;
    const { name } = spec;
    assertNotStarted(`controller ${name}`);
    if (this.#loops.some((loop) => loop.name === name)) {
      throw new TrimtabError(`there are two controllers named ${name}: give one another name`);
    }
    const { needsWhole = usualSpan(cluster.shard, subject) } = spec.options;
    const refusal = refusalOf(cluster.shard, `controller ${name}`, needsWhole || undefined);
    if (refusal) throw new InputError(refusal);
    if (!client.dryRun) cluster.requireEvents(subject);
    const sink = { record: this.#record.bind(this), announce: this.#announce.bind(this) };
    const loop = new ControllerLoop(spec, { client, cache: cluster.cache, log, metrics, sink, signal });
    this.#loops.push(loop);
    this.#unfinished.delete(name);
    return loop;
  }

  #record(report: EventReport): void {
    const { cluster, client, isLeading } = this.#options;
    if (!client.dryRun && isLeading()) cluster.events.record(report);
  }

  #announce(decision: Decision): void {
    const { client, log } = this.#options;
    const { message, ...fields } = decision;
    const action = describeAction(decision);
    if (client.dryRun) {
      const identity = `${action} ${decision.reason}`;
      if (this.#decidedInDryRun.has(identity)) return;
      this.#decidedInDryRun.add(identity);
    }
    // A dry run prints its decisions on stdout, so its log would only repeat them.
    log[client.dryRun ? "debug" : "info"](fields, `decided to ${action}: ${message}`);
    for (const listener of this.#listeners) listener(decision);
  }
}
