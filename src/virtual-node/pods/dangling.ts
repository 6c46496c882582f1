import { type Client, Pod } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import { checkHeldPod } from "../reports.ts";
import type { TrackedPods } from "./tracked-pods.ts";

const Identified = Pod.select({});

/**
 * Queues the deletion of each pod that the provider has and the API has not. An error does not stop the search, and the
 * first error is thrown at the end.
 */
export async function findDanglingPods(held: HeldPod[], trackedPods: TrackedPods, client: Client): Promise<void> {
  const errors: unknown[] = [];
  const unconfirmed = new Set<HeldPod>();
  for (const pod of held) {
    try {
      if (!trackedPods.track(pod) && checkHeldPod(pod)) unconfirmed.add(pod);
    } catch (error) {
      errors.push(error);
    }
  }
  trackedPods.setPossiblyDangling([...unconfirmed]);
  for (const pod of unconfirmed) {
    try {
      // The cache may be behind, and the pod may be another node's.
      const live = await client.find(Identified, pod);
      if (live?.metadata.uid !== pod.metadata.uid && !trackedPods.track(pod)) trackedPods.addDangling(pod);
      unconfirmed.delete(pod);
    } catch (error) {
      errors.push(error);
    }
  }
  trackedPods.setPossiblyDangling([...unconfirmed]);
  if (errors.length > 0) throw errors[0];
}
