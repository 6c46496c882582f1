import { hostname } from "node:os";
import { InputError } from "../api/errors.ts";
import type { LogFormat, Logger, LogLevel } from "../api/log.ts";
import type { Client } from "../client/client.ts";
import type { ConnectOptions } from "../client/connect.ts";
import { section } from "../settings/declare.ts";
import { parseSettings } from "../settings/load.ts";
import type { Duration } from "../time/duration.ts";
import { randomUuid } from "../time/random.ts";
import {
  checkElectionTiming,
  type Election,
  type ElectionTiming,
  electionTimingSettings,
} from "./leadership/leader-election.ts";
import { nameIn, type Shard, type ShardOptions, shardSettings } from "./leadership/shard.ts";

export interface LeaderElectionOptions extends Partial<ElectionTiming<Duration>> {
  /** The Lease's name. Default: the manager's. */
  name?: string | undefined;
  /** The Lease's namespace. Default: the pod's own, or the kubeconfig context's. */
  namespace?: string | undefined;
  /** Default: the host's name and a random suffix. */
  identity?: string | undefined;
}

export interface ManagerOptions extends ConnectOptions {
  /** Names the Lease, the field manager and the user agent. Use lower-case letters, digits and hyphens. */
  name: string;
  /** Watches only this namespace. Default: all. */
  namespace?: string | undefined;
  /** This instance's part of the work, where several split it. Each shard has its own Lease. */
  shard?: ShardOptions | undefined;
  /** Default: on, except in a dry run. */
  leaderElection?: boolean | LeaderElectionOptions | undefined;
  /** Where to serve `/healthz`, `/readyz` and `/metrics`, such as `"127.0.0.1:8080"`. Default: nowhere. */
  statusAddress?: string | undefined;
  /** Answers `/` and `/status`, which name pods and nodes, beyond loopback too. Default: false. */
  publicStatus?: boolean | undefined;
  /** Asks the server at start-up for each right that the controllers declare. Default: true. */
  checkRights?: boolean | undefined;
  /** How long start-up waits for the caches, and for the `serving` and `always` runnables. Default: 2 min. */
  syncTimeout?: Duration | undefined;
  /** How long a shutdown waits for the reconciles under way, and then for each phase of runnables. Default: 30 s. */
  shutdownTimeout?: Duration | undefined;
  /** A level for the built-in log on stderr, or a logger of your own, such as pino's. Default: `"info"`. */
  log?: LogLevel | Logger | undefined;
  /** @internal */
  keepsMetrics?: boolean | undefined;
  /** Of the built-in log. Default: text on a terminal, and otherwise JSON. */
  logFormat?: LogFormat | undefined;
}

export function shardOf({ shard = {}, namespace }: ManagerOptions): Shard {
  if (namespace !== undefined && (shard.namespaces ?? shard.excludeNamespaces)) {
    throw new InputError("a manager that has a namespace can be split only by a selector");
  }
  return parseSettings(shardSettings, shard, "shard");
}

export function electionOf(options: ManagerOptions, shard: Shard, client: Client): Election | undefined {
  const { connection } = client;
  const { leaderElection = true, dryRun } = options;
  // A dry run that took the Lease would stop the real leader's work.
  if (!leaderElection || dryRun) return undefined;
  const {
    name = options.name,
    namespace = connection.namespace,
    identity,
    ...timing
  } = leaderElection === true ? {} : leaderElection;
  return {
    ...parseSettings(section(electionTimingSettings, checkElectionTiming), timing, "leaderElection"),
    lease: { namespace, name: nameIn(shard, name) },
    identity: identity ?? `${hostname()}_${randomUuid(connection.random)}`,
  };
}
