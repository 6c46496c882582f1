import { hasReached, keyOf } from "../api/objects.ts";
import { identitiesOf, onlyObject } from "../api/view.ts";
import type { Client } from "../client/client.ts";
import type { Write } from "../client/writes.ts";
import { Scope, type Signal } from "../time/scope.ts";
import type { Watcher } from "./watcher.ts";

/** If the watch has not shown a write after this long, the store is listed afresh. */
const WATCH_TIMEOUT = 30_000;
/** A watch with a selector never shows an object outside the selector, so the wait for it is shorter. */
const FILTERED_WATCH_TIMEOUT = 1000;

/** Resolves once the watcher's store can no longer show the state from before the write. */
export async function catchUp(watcher: Watcher, write: Write, client: Client, signal: Signal): Promise<void> {
  const { name, namespace, resourceVersion, deletedUid, readAt } = write;
  const { labelSelector, fieldSelector } = watcher.view.query;
  if (name === undefined) return watcher.relist(signal);

  const key = keyOf({ namespace, name });
  const cached = () => watcher.store.objects.get(key)?.metadata;
  const hasSeen = (version: string): boolean =>
    hasReached(watcher.position, version) || (Number.isNaN(+version) && cached()?.resourceVersion === version);
  const comesTrue = async (patience: number, isMet: () => boolean): Promise<boolean> => {
    if (isMet()) return true;
    const wait = new Scope(signal).expireAfter(client.clock, patience, () => new Error("too late"));
    await watcher.until(isMet, wait).catch(() => signal.throwIfAborted());
    wait.dispose();
    return isMet();
  };

  if (resourceVersion !== undefined || deletedUid !== undefined) {
    const isFiltered = Boolean(labelSelector || fieldSelector);
    const isStillShown = (): boolean =>
      cached()?.uid === deletedUid && !(resourceVersion && cached()?.deletionTimestamp);
    const known = resourceVersion ?? readAt;
    const hasLanded = (): boolean => (known === undefined || hasSeen(known)) && !(deletedUid && isStillShown());
    if (await comesTrue(isFiltered ? FILTERED_WATCH_TIMEOUT : WATCH_TIMEOUT, hasLanded)) return;
    if (!isFiltered) return watcher.relist(signal);
  }

  // Ask the server what this watch should be showing for that name.
  const probe = onlyObject(identitiesOf(watcher.view), { namespace, name });
  const ask = () => client.with({ signal }).list(probe);
  // The write may have failed because the server is away. If so, the watch will say when it is back.
  const live = await ask()
    .catch(() => watcher.until(() => watcher.isLive, signal).then(ask))
    .catch(() => undefined);
  if (live) {
    const version = live.items[0]?.metadata.resourceVersion;
    const agrees = (): boolean => (version ? hasSeen(version) : !cached() || hasSeen(live.resourceVersion));
    if (await comesTrue(WATCH_TIMEOUT, agrees)) return;
  }
  signal.throwIfAborted();
  return watcher.relist(signal);
}
