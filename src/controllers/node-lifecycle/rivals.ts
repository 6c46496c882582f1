import { Event, type Manager } from "../../index.ts";
import { AUTHORSHIP, findWritesOf, lastEntryOf, Rivals, timeOf } from "../rivals/index.ts";
import { NAME } from "./settings.ts";

/**
 * kube-controller-manager's copy writes such an Event for every node each time that it starts. Trimtab's Events have
 * another source.
 */
const KcmEvent = Event.select({ metadata: AUTHORSHIP, reason: true, involvedObject: { name: true } }).where({
  namespace: "default",
  fields: "source=node-controller,involvedObject.kind=Node",
});

/**
 * Looks for another node lifecycle controller. If such a controller is running, it gives a node its NoSchedule taints
 * at once.
 */
export function lookForRivals(manager: Manager, hasWorkWaiting: () => boolean): Rivals {
  const rivals = new Rivals(manager, NAME, { responseTime: 5000, hasWorkWaiting });
  findWritesOf("taints", manager, rivals);
  findWritesOf("Ready", manager, rivals);
  manager.watch(KcmEvent).onChange(({ object: { metadata, reason, involvedObject } }) => {
    const what = `wrote the Event ${reason} for node ${involvedObject.name}`;
    rivals.note({ at: timeOf(lastEntryOf(metadata.managedFields)), what, isForgeable: true });
  });
  return rivals;
}
