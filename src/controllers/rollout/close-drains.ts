import type { ObjectContext } from "../../index.ts";
import { drainRound } from "./drain-round.ts";
import type { DrainStore } from "./drain-store.ts";
import type { HookRunner } from "./hook-runner.ts";
import type { Members } from "./members.ts";
import type { DrainRecord, StatefulRollout } from "./resource.ts";
import { RolledPod } from "./views.ts";
import type { Writer } from "./writer.ts";

/** What one reconcile acts through. */
export interface DrainServices {
  store: DrainStore;
  hookRunner: HookRunner;
  writer: Writer;
  context: ObjectContext<StatefulRollout>;
}

/** Cleans up after each drain whose pod has gone, and undoes the drains that `shouldUndo` picks. */
export async function closeDrains(
  { store, hookRunner, writer, context }: DrainServices,
  members: Members,
  shouldUndo: (record: DrainRecord) => boolean,
): Promise<void> {
  const { client, event } = context;
  for await (const record of drainRound(store, context)) {
    const { pod: name, uid } = record;
    const cached = members.named(name);
    // A cache that has not caught up would lack the pod too, so only the server can say that the pod has gone.
    const pod =
      cached?.metadata.uid === uid
        ? cached
        : await client.find(RolledPod, { name, namespace: members.set.metadata.namespace });
    if (pod?.metadata.uid !== uid) {
      if (!(await hookRunner.close(record, members, "cleanUp"))) continue;
      if (record.phase === "Drained") event("Normal", "DeletedPod", `Pod ${name} has gone`);
      else event("Warning", "PodLost", `Pod ${name} was deleted by someone else before it was drained`);
    } else {
      if (pod !== cached || pod.metadata.deletionTimestamp || !members.keeps(name)) continue;
      if (record.phase !== "Undoing" && !shouldUndo(record)) continue;
      // From here on the pod must not count as drained, even if its drain is wanted again.
      store.setPhase(record, "Undoing");
      await writer.closeToEviction(record, pod);
      await store.save();
      if (!(await hookRunner.close(record, members, "undo"))) continue;
      await writer.unmarkDraining(pod);
      event("Normal", "UndidDrain", `The drain of pod ${name} was dropped, and is undone`);
    }
    store.remove(record);
    await store.save();
  }
}
