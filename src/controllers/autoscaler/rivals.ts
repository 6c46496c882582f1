import { changed, Event, HorizontalPodAutoscaler, keyOf, type Manager, type ObjectOf } from "../../index.ts";
import { AUTHORSHIP, type Entry, lastEntryOf, Rivals, type Sign, type Term, timeOf } from "../rivals/index.ts";
import { NAME } from "./settings.ts";

const AuthoredHpa = HorizontalPodAutoscaler.select({ metadata: AUTHORSHIP, status: true });
type AuthoredHpa = ObjectOf<typeof AuthoredHpa>;

/** Our Events have this source too, so only managedFields tell whose one is. */
const HpaEvent = Event.select({ metadata: AUTHORSHIP }).where({
  fields: "source=horizontal-pod-autoscaler,involvedObject.kind=HorizontalPodAutoscaler",
});

const statusEntriesOf = ({ metadata }: AuthoredHpa): Entry[] =>
  metadata.managedFields?.filter(({ subresource }) => subresource === "status") ?? [];

const hasNewStatus = changed(({ status }: AuthoredHpa) => status);

/**
 * Looks for another controller of HPAs. kube-controller-manager's words its conditions differently,
 * so if it is running it rewrites any status of ours within its period of 15 s.
 */
export function lookForRivals(manager: Manager): Rivals {
  const rivals = new Rivals(manager, NAME, { responseTime: 20_000 });
  const [hpas, events] = [manager.watch(AuthoredHpa), manager.watch(HpaEvent)];
  const isTheirs = ({ manager }: Entry): boolean => rivals.isKcm(manager);

  /** A tenant can write any managedFields and Events in its own namespace, so each namespace has one vote. */
  function search(term: Term): Sign[] {
    const theirs = new Map<string | undefined, Sign>();
    const ours = new Set<string | undefined>();
    const count = (namespace: string | undefined, entry: Entry | undefined, what: string): void => {
      if (!entry || !isTheirs(entry) || timeOf(entry) < term.since) return;
      theirs.set(namespace, { at: timeOf(entry), what, isForgeable: true });
    };
    for (const hpa of hpas.list()) {
      for (const entry of statusEntriesOf(hpa)) {
        count(hpa.metadata.namespace, entry, `wrote the status of HPA ${keyOf(hpa)}`);
        if (!isTheirs(entry)) ours.add(hpa.metadata.namespace);
      }
    }
    for (const event of events.list()) {
      count(event.metadata.namespace, lastEntryOf(event.metadata.managedFields), `wrote the Event ${keyOf(event)}`);
    }
    return theirs.size > [...ours].filter((namespace) => !theirs.has(namespace)).length ? [...theirs.values()] : [];
  }

  rivals.searchWith((term) => (term ? search(term) : []));
  events.onChange(({ object }) => object.metadata.managedFields?.some(isTheirs) && rivals.searchSoon());
  // No tenant can change a status, so a change that came with no new stamp but KCM's is certainly KCM's.
  hpas.onChange(({ object: hpa, previous }) => {
    const entries = statusEntriesOf(hpa);
    const entry = entries.find(isTheirs);
    if (!previous || !entry || !hasNewStatus(hpa, previous)) return;
    const timeBefore = (now: Entry): string | undefined =>
      statusEntriesOf(previous).find(({ manager }) => manager === now.manager)?.time;
    const stamped = entries.filter((it) => it.time !== timeBefore(it));
    if (stamped.length > 0 && stamped.every(isTheirs)) {
      rivals.note({ at: timeOf(entry), what: `changed the status of HPA ${keyOf(hpa)}` });
    }
  });
  return rivals;
}
