/** The part of the public API that declares settings. Alone, it loads in a fraction of the time. */
export { DNS_LABEL, DNS_SUBDOMAIN } from "./api/names.ts";
export { type QueueTuning, queueSettings, tuningOf } from "./queue/settings.ts";
export type { Span } from "./runtime/leadership/shard.ts";
export { type Conflict, type SettingsOf, section, setting } from "./settings/declare.ts";
export type { ValueType } from "./settings/values.ts";
export * as values from "./settings/values.ts";
export { type Duration, formatDuration, parseDuration } from "./time/duration.ts";
