import { formatTime } from "../time/timestamps.ts";

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  /** One CamelCase word. */
  reason: string;
  message?: string;
  observedGeneration?: number | undefined;
  lastTransitionTime?: string;
}

const REASON = /^[A-Za-z]([A-Za-z0-9_,:]{0,1022}[A-Za-z0-9_])?$/;
const LONGEST_MESSAGE = 32_768;

/** Sets one condition. Returns the same list if nothing changed, so that the caller can skip the write. */
export function withCondition(conditions: readonly Condition[], wanted: Condition, now: number): readonly Condition[] {
  if (!REASON.test(wanted.reason ?? "")) {
    throw new TypeError(
      `condition ${wanted.type} has reason "${wanted.reason}": give one word, such as "ImageMissing"`,
    );
  }
  const { type, status, reason, observedGeneration } = wanted;
  const message = truncate(wanted.message ?? "", LONGEST_MESSAGE);
  const old = findCondition(conditions, type);
  const lastTransitionTime = (old?.status === status && old.lastTransitionTime) || formatTime(now);
  const next = { type, status, reason, message, observedGeneration, lastTransitionTime };
  if (!old) return [...conditions, next];
  const isSame =
    old.status === status &&
    old.reason === reason &&
    (old.message ?? "") === message &&
    old.observedGeneration === observedGeneration;
  return isSame ? conditions : conditions.map((condition) => (condition === old ? next : condition));
}

/** A condition of a built-in kind, which needs no reason. */
export interface LooseCondition {
  type: string;
  status: string;
  reason?: string | undefined;
  message?: string | undefined;
  lastTransitionTime?: string;
}

/** As `withCondition`, for pods, nodes and workloads, whose conditions need no reason. It always gives a new list. */
export function withPodCondition(
  conditions: readonly LooseCondition[] | undefined,
  wanted: LooseCondition,
  now: number,
): LooseCondition[] {
  const old = findCondition(conditions, wanted.type);
  const next = {
    ...wanted,
    lastTransitionTime: (old?.status === wanted.status && old.lastTransitionTime) || formatTime(now),
  };
  return old ? (conditions ?? []).map((it) => (it === old ? next : it)) : [...(conditions ?? []), next];
}

/**
 * The condition of one type, if the list has it.
 *
 * @example
 * const since = findCondition(pod.status?.conditions, "Ready")?.lastTransitionTime;
 */
export function findCondition<T extends { type: string }>(
  conditions: readonly T[] | undefined,
  type: string,
): T | undefined {
  return conditions?.find((condition) => condition.type === type);
}

export function isConditionTrue(conditions: readonly { type: string; status: string }[] = [], type: string): boolean {
  return conditions.some((condition) => condition.type === type && condition.status === "True");
}

/** Cuts to a number of bytes, between characters. */
function truncate(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** Whether a pod has run to its end, for good. */
export function isFinished(status: { phase?: string | undefined } | undefined): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}
