export {
  type Condition,
  findCondition,
  isConditionTrue,
  isFinished,
  withCondition,
  withPodCondition,
} from "./api/conditions.ts";
export {
  AlreadyExistsError,
  ApiError,
  ConflictError,
  ConnectionError,
  ForbiddenError,
  GoneError,
  InputError,
  InvalidError,
  InvalidSpecError,
  messageOf,
  NotFoundError,
  NotOwnedError,
  OwnerDeletedError,
  TimeoutError,
  TooManyRequestsError,
  TrimtabError,
  UnauthorizedError,
} from "./api/errors.ts";
export { hashOf } from "./api/hash.ts";
export * from "./api/kinds.ts";
export type { Logger } from "./api/log.ts";
export {
  NODE_LEASE_NAMESPACE,
  NOT_READY_TAINT,
  NodeLease,
  type Taint,
  tolerates,
  UNREACHABLE_TAINT,
  ZONE_LABEL,
} from "./api/nodes.ts";
export { type Draft, type KubeObject, keyOf, type Ref, type Target } from "./api/objects.ts";
export { controllerOf, withController } from "./api/owners.ts";
export { canonicalQuantity, parseQuantity } from "./api/quantity.ts";
export {
  formatSelector,
  type LabelSelector,
  matchesSelector,
  parseSelector,
  type Requirement,
} from "./api/selectors.ts";
export { defineKind, groupOf, including, type Kind, type ObjectOf, type View } from "./api/view.ts";
export type { CacheChange } from "./cache/store.ts";
export type { Index, Watched } from "./cache/watched.ts";
export type { Client } from "./client/client.ts";
export { type ConnectOptions, connect } from "./client/connect.ts";
export type { Patch } from "./client/patches.ts";
export type { Transport, WireRequest, WireResponse } from "./client/transport.ts";
export { retryOnConflict, Veto } from "./client/writes.ts";
export * from "./declaring.ts";
export { formatJson, parseJson } from "./documents/json.ts";
export * as limiters from "./queue/limiters.ts";
export { type Failure, type RetryOptions, type RetryPolicy, TerminalError } from "./queue/retry.ts";
export { TokenBucket } from "./queue/token-bucket.ts";
export { type Outcome, WorkQueue } from "./queue/work-queue.ts";
export { type CustomKind, defineResource, readAs } from "./resources/custom-kind.ts";
export * as schemas from "./resources/schemas.ts";
export type { ApplyOptions } from "./runtime/controller/children.ts";
export type { Context } from "./runtime/controller/context.ts";
export type { Controller, ControllerOptions } from "./runtime/controller/controller.ts";
export type { ObjectContext, StatusUpdate } from "./runtime/controller/object-context.ts";
export { changed, generationChanged, type Predicate } from "./runtime/controller/predicates.ts";
export { type Decision, describeAction } from "./runtime/controller/reporter.ts";
export type { ExclusiveJob } from "./runtime/leadership/exclusive-job.ts";
export { LeadershipLostError } from "./runtime/leadership/leader-election.ts";
export { createManager, type Manager } from "./runtime/manager.ts";
export type { ManagerStatus } from "./runtime/observe/snapshot.ts";
export type { ManagerOptions } from "./runtime/options.ts";
export { type FollowOptions, followSettings } from "./runtime/reload.ts";
export type { Runnable } from "./runtime/runnables.ts";
export { ConnectionLimit } from "./runtime/serving/connection-limit.ts";
export { selfSigned } from "./runtime/serving/self-signed.ts";
export {
  flagHelp,
  type LoadedSettings,
  loadSettings,
  openSettings,
  parseSettings,
  SettingsError,
} from "./settings/load.ts";
export type { Clock, Timer } from "./time/clock.ts";
export { formatMicroTime, formatTime } from "./time/timestamps.ts";
