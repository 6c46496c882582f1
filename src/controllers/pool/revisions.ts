import {
  ControllerRevision,
  controllerOf,
  type Index,
  type KubeObject,
  type Manager,
  type ObjectContext,
  type ObjectOf,
} from "../../index.ts";
import type { DesiredState } from "./comparison.ts";

const LABEL = "trimtab.dev/pool-revision";

export const Revision = ControllerRevision.select({ metadata: { ownerReferences: true }, revision: true }).where({
  labels: LABEL,
});

/** Keeps each distinct template of an owner, numbered in the order of its last use. */
export class Revisions {
  readonly #byOwner: Index<ObjectOf<typeof Revision>>;

  constructor(manager: Manager) {
    this.#byOwner = manager.watch(Revision).index((it) => controllerOf(it)?.uid);
  }

  async record(
    { metadata }: KubeObject,
    name: string,
    { revision: content, revisionHistoryLimit: limit }: DesiredState,
    { apply, client }: ObjectContext,
  ): Promise<undefined> {
    const all = this.#byOwner.get(metadata.uid).sort((a, b) => b.revision - a.revision);
    if (all[0]?.metadata.name !== name) {
      const revision = (all[0]?.revision ?? 0) + 1;
      const known = all.find((it) => it.metadata.name === name);
      if (known) await client.patch(Revision, known, { merge: { revision } });
      else await apply(Revision, { metadata: { name, labels: { [LABEL]: "" } }, revision, data: content as object });
    }
    const others = all.filter((it) => it.metadata.name !== name);
    for (const old of others.slice(Math.max(0, limit - 1))) await client.delete(Revision, old);
  }
}
