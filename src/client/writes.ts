import { ApiError, ConflictError, ConnectionError, TrimtabError } from "../api/errors.ts";
import type { Resource } from "../api/view.ts";
import { systemClock } from "../time/clock.ts";
import { sleep } from "../time/wait.ts";
import type { BeforeWrite } from "./requester.ts";

/** A write that happened, or may have. With neither `resourceVersion` nor `deletedUid`, its effect is unknown. */
export interface Write {
  resource: Resource;
  namespace: string | undefined;
  /** Unknown after a create by `generateName` that got no answer. */
  name: string | undefined;
  subresource?: string | undefined;
  resourceVersion?: string | undefined;
  deletedUid?: string | undefined;
  /** A version at which the deleted object still existed. */
  readAt?: string | undefined;
}

/** Thrown when `client.onlyIf` calls off a write. A reconcile that ends with it runs again, and has not failed. */
export class Veto extends TrimtabError {
  constructor(message = "the write was called off, because its reason no longer holds", options?: ErrorOptions) {
    super(message, options);
  }
}

/** What `beforeWrite` threw, to stop a write from leaving. */
const vetoes = new WeakSet<object>();

export function recordingVetoes(beforeWrite: BeforeWrite): BeforeWrite {
  return (write) => {
    try {
      beforeWrite(write);
    } catch (error) {
      vetoes.add(Object(error));
      throw error;
    }
  };
}

export const isVeto = (error: unknown): boolean => vetoes.has(Object(error));

/** Whether a write that failed this way may have happened all the same. */
export function mayHaveWritten(error: unknown): boolean {
  if (error instanceof ApiError) return error.code >= 500;
  return error instanceof ConnectionError ? error.maybeSent : !(error instanceof TypeError || isVeto(error));
}

/**
 * Runs a read and a write again while they throw a ConflictError, up to five times in all and 10 ms apart.
 *
 * Read inside the function, and from the client: a cached object may be the very version that conflicted. In a
 * reconcile, give the context's `sleep` as `pause`, so that a test's clock can move it.
 *
 * @example
 * await retryOnConflict(async () => {
 *   const latest = await client.get(Website, site);
 *   await client.update(Website, { ...latest, spec: { ...latest.spec, image: "nginx:1.29" } });
 * }, sleep);
 */
export async function retryOnConflict<T>(
  readAndWrite: () => Promise<T>,
  pause = (milliseconds: number): Promise<void> => sleep(systemClock, milliseconds),
): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!(error instanceof ConflictError) || tries === 5) throw error;
      await pause(10);
    }
  }
}
