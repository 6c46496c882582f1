/** What `/status` serves, and `trimtab status` reads. Times are milliseconds. */
import { messageOf } from "../../api/errors.ts";
import type { Watcher } from "../../cache/watcher.ts";
import type { FlowActivity } from "../../client/flows.ts";
import type { QueueSettings } from "../../queue/settings.ts";
import type { QueueState } from "../../queue/work-queue.ts";

export type Limit =
  "standby" | "rival" | "watch" | "client-cap" | "rate" | "api-server" | "workers" | "retry-rate" | "errors";

export interface ControllerStatus extends QueueState {
  name: string;
  /** Where its queue's settings are in the config file. */
  tunedBy: string | undefined;
  settings: QueueSettings;
  /** Since the start. Conflicts count among the errors. */
  totals: { started: number; waited: number; finished: number; errors: number; conflicts: number };
  lastError: string | undefined;
  /** What holds the controller back, or undefined while it keeps up. */
  heldBy: Limit | undefined;
}

export interface WatchStatus {
  name: string;
  state: "live" | "down" | "not installed";
  objects: number;
  silentFor: number;
  failures: number;
  error: string | undefined;
}

export interface ConfigStatus {
  file: string | undefined;
  /** The flag that sets each key, where one does. */
  fromFlags: Record<string, string>;
  needRestart: string[];
  /** The changed keys that let more be deleted, and when they take effect, on the clock of the status's `at`. */
  waiting?: { settings: string[]; until: number } | undefined;
  /** Why the file is refused. */
  fault?: string | undefined;
}

export interface ManagerStatus {
  name: string;
  /** On the manager's steady clock. */
  at: number;
  isLeading: boolean;
  problems: string[];
  client: { qps: number; burst: number; inFlight: number; inFlightLimit: number };
  controllers: ControllerStatus[];
  watches: WatchStatus[];
  config: ConfigStatus | undefined;
}

/** The innermost wait comes first: workers that wait for the cap are busy too, and more of them would not help. */
export function limitOf(
  queue: QueueState,
  workers: number,
  requests: FlowActivity,
  stoppedBy: "standby" | "rival" | undefined,
): Limit | undefined {
  if (stoppedBy) return stoppedBy;
  if (queue.isPaused) return "watch";
  if (requests.capped > 0) return "client-cap";
  if (queue.depth > 0 && queue.isRateLimited) return "rate";
  if (requests.heldByServer > 0) return "api-server";
  if (queue.depth > 0 && queue.running >= workers) return "workers";
  if (queue.failing === 0) return undefined;
  return queue.isRetryLimited ? "retry-rate" : "errors";
}

export function watchStatusOf(
  { name, isLive, awaitsDefinition, store, heardAt, failures, error }: Watcher,
  now: number,
): WatchStatus {
  const state = isLive ? "live" : awaitsDefinition ? "not installed" : "down";
  return {
    name,
    state,
    objects: store.objects.size,
    silentFor: now - heardAt,
    failures,
    error: state === "down" && error ? messageOf(error) : undefined,
  };
}
