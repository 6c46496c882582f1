import { type Client, Pod } from "../../index.ts";
import type { HeldPod } from "../provider.ts";
import { checkHeldPod } from "../reports.ts";
import type { Workloads } from "./workloads.ts";

const Identified = Pod.select({});

/** Takes on, for deletion, the provider's pods that the API has not. It throws its first fault only at the end. */
export async function sweep(held: HeldPod[], workloads: Workloads, client: Client): Promise<void> {
  const faults: unknown[] = [];
  const unsettled = new Set<HeldPod>();
  for (const pod of held) {
    try {
      if (!workloads.track(pod) && checkHeldPod(pod)) unsettled.add(pod);
    } catch (error) {
      faults.push(error);
    }
  }
  workloads.suspect([...unsettled]);
  for (const pod of unsettled) {
    try {
      // The cache may be behind, and the pod may be another node's.
      const live = await client.find(Identified, pod);
      if (live?.metadata.uid !== pod.metadata.uid && !workloads.track(pod)) workloads.addDangling(pod);
      unsettled.delete(pod);
    } catch (error) {
      faults.push(error);
    }
  }
  workloads.suspect([...unsettled]);
  if (faults.length > 0) throw faults[0];
}
