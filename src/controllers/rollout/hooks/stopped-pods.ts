import { PersistentVolumeClaim } from "../../../index.ts";
import { isOutdated, isStuck, ordinalOf } from "../members.ts";
import type { Drain, StoppedPods, Waiting } from "./hook.ts";

export const Claim = PersistentVolumeClaim.select({ spec: { volumeName: true } });

/** `checkStopped` for a hook that has no way to ask: the pods may go only if they have nowhere to keep data. */
export async function checkHoldsNothing(stopped: StoppedPods): Promise<true | Waiting> {
  const { statefulSet, pods } = stopped;
  // An outdated pod that is stuck can run again only by being replaced, which loses its own disk as well.
  const started = pods.find((it) => it.status?.phase !== "Pending" && !(isStuck(it) && isOutdated(it, statefulSet)));
  if (started) return { waiting: `pod ${started.metadata.name} has run, and may hold data` };
  const claim = await findBoundClaim(stopped);
  return !claim || { waiting: `claim ${claim} has a volume, which may hold data` };
}

async function findBoundClaim({ statefulSet, replicas, namespace, client }: StoppedPods): Promise<string | undefined> {
  const { volumeClaimTemplates = [], replicas: size = 1, ordinals } = statefulSet.spec ?? {};
  if (volumeClaimTemplates.length === 0) return undefined;
  const prefixes = new Set(volumeClaimTemplates.map((it) => `${it.metadata?.name}-${statefulSet.metadata.name}`));
  const isDeparting = (name: string): boolean => {
    const place = ordinalOf(name) - (ordinals?.start ?? 0);
    return place >= replicas && place < size && prefixes.has(name.slice(0, name.lastIndexOf("-")));
  };
  // Not by label: a claim that was made by hand has only the right name.
  const { items } = await client.list(Claim.where({ namespace }));
  return items.find(({ metadata, spec }) => spec?.volumeName && isDeparting(metadata.name))?.metadata.name;
}

/** The question for a pod whose drain had opened before it stopped. Only the top pod is ever drained for removal. */
export function asStopped(drain: Drain): StoppedPods {
  return { ...drain, replicas: (drain.statefulSet.spec?.replicas ?? 1) - 1, pods: drain.pod ? [drain.pod] : [] };
}
