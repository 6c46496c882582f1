export {
  type Condition,
  findCondition,
  isConditionTrue,
  isFinished,
  type LooseCondition,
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
  type Status,
  TimeoutError,
  TooManyRequestsError,
  TrimtabError,
  UnauthorizedError,
} from "./api/errors.ts";
export type { Fields, FieldsOf, OnlyFieldsOf, Selected } from "./api/fields.ts";
export type { Frozen, FrozenList, NotFrozen } from "./api/frozen.ts";
export { hashOf } from "./api/hash.ts";
export * from "./api/kinds.ts";
export type { LogFormat, Logger, LogLevel, LogMethod } from "./api/log.ts";
export {
  NODE_LEASE_NAMESPACE,
  NOT_READY_TAINT,
  NodeLease,
  type Taint,
  type Toleration,
  tolerates,
  UNREACHABLE_TAINT,
  ZONE_LABEL,
} from "./api/nodes.ts";
export {
  type Draft,
  type Identity,
  type KubeObject,
  keyOf,
  type Namespaced,
  type ObjectMeta,
  type OwnerReference,
  type Ref,
  type Stored,
  type Target,
  type Written,
  type WrittenAs,
} from "./api/objects.ts";
export { controllerOf, withController } from "./api/owners.ts";
export { canonicalQuantity, parseQuantity } from "./api/quantity.ts";
export {
  formatSelector,
  type LabelSelector,
  type Labels,
  matchesSelector,
  parseSelector,
  type Requirement,
  type SelectorObject,
} from "./api/selectors.ts";
export {
  defineKind,
  type Filter,
  groupOf,
  including,
  type Kind,
  type KindDefinition,
  type ObjectOf,
  type Query,
  type Resource,
  type UnknownBody,
  type View,
} from "./api/view.ts";
export type { CacheChange } from "./cache/store.ts";
export type { Index, ListOptions, Watched } from "./cache/watched.ts";
export type { ClusterChoice } from "./client/auth/find-cluster.ts";
export type { Client, DeleteOptions, GuardOptions, OnlyIfOptions, RawRequest, WriteOptions } from "./client/client.ts";
export { type ConnectOptions, connect } from "./client/connect.ts";
export type { Discovered, DiscoveredResource } from "./client/discovery.ts";
export type { Cap } from "./client/flows.ts";
export type { JsonPatchOperation, MergePatch, Patch, StrategicPatch } from "./client/patches.ts";
export type { BeforeWrite, Caller, QueryParameters } from "./client/requester.ts";
export type { ClientScope } from "./client/scope.ts";
export type { Method, Transport, WireRequest, WireResponse } from "./client/transport.ts";
export type { Change } from "./client/wire/format.ts";
export { retryOnConflict, Veto, type Write } from "./client/writes.ts";
export * from "./declaring.ts";
export { formatJson, parseJson } from "./documents/json.ts";
export * as limiters from "./queue/limiters.ts";
export { type Failure, type RetryOptions, type RetryPolicy, TerminalError } from "./queue/retry.ts";
export type { QueueSettings } from "./queue/settings.ts";
export { TokenBucket } from "./queue/token-bucket.ts";
export {
  type AddOptions,
  type Outcome,
  type QueueObserver,
  type QueueState,
  type Requeue,
  WorkQueue,
  type WorkQueueOptions,
} from "./queue/work-queue.ts";
export {
  type Column,
  type CustomKind,
  defineResource,
  type ResourceDefinition,
  readAs,
} from "./resources/custom-kind.ts";
export type { WithDefaults } from "./resources/defaults.ts";
export * as schemas from "./resources/schemas.ts";
export type {
  Builder,
  ControllerBuilder,
  KeyControllerBuilder,
  ReconcileResult,
  Reconciler,
  RequeueCheck,
  Targets,
  WatchOptions,
} from "./runtime/controller/builder.ts";
export type { ApplyOptions } from "./runtime/controller/children.ts";
export type { Context } from "./runtime/controller/context.ts";
export type { Controller, ControllerOptions } from "./runtime/controller/controller.ts";
export type { ConditionFor, ObjectContext, StatusOf, StatusUpdate } from "./runtime/controller/object-context.ts";
export { changed, generationChanged, type Predicate } from "./runtime/controller/predicates.ts";
export { type Decision, describeAction, type Reporter } from "./runtime/controller/reporter.ts";
export type { EventReport } from "./runtime/events/correlator.ts";
export type { ExclusiveJob } from "./runtime/leadership/exclusive-job.ts";
export { type ElectionTiming, LeadershipLostError } from "./runtime/leadership/leader-election.ts";
export type { ShardOptions } from "./runtime/leadership/shard.ts";
export { createManager, type Manager } from "./runtime/manager.ts";
export type { LabelValues, Metrics } from "./runtime/observe/metrics.ts";
export type { ConfigStatus, ControllerStatus, Limit, ManagerStatus, WatchStatus } from "./runtime/observe/snapshot.ts";
export type { LeaderElectionOptions, ManagerOptions } from "./runtime/options.ts";
export { type FollowOptions, followSettings } from "./runtime/reload.ts";
export type { Verb } from "./runtime/rights/rights.ts";
export type { Runnable, RunnablePhase } from "./runtime/runnables.ts";
export { ConnectionLimit } from "./runtime/serving/connection-limit.ts";
export { selfSigned } from "./runtime/serving/self-signed.ts";
export type { DeletesMore, SettingInfo, SettingOptions } from "./settings/declare.ts";
export {
  type Entry,
  flagHelp,
  type LoadedSettings,
  loadSettings,
  openSettings,
  parseSection,
  parseSettings,
  SettingsError,
} from "./settings/load.ts";
export type { Clock, Random, Timer } from "./time/clock.ts";
export type { DurationCheck } from "./time/duration.ts";
export type { Signal } from "./time/scope.ts";
export { formatMicroTime, formatTime } from "./time/timestamps.ts";
