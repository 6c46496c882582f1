import type { Manager } from "../../index.ts";
import { AuthoredNode, findWritesOf, Rivals } from "../rivals/index.ts";
import { AddressedNode } from "./addressed-node.ts";
import { NAME } from "./settings.ts";

/** Looks for another CIDR controller. If such a controller is running, it gives a new node its blocks at once. */
export function lookForRivals(manager: Manager): Rivals {
  const rivals = new Rivals(manager, NAME, { responseTime: 5000 });
  findWritesOf("podCIDR", manager, rivals);
  // The server keeps no managedFields for a node that was created with only a name.
  const authored = manager.watch(AuthoredNode);
  manager.watch(AddressedNode).onChange(({ object: { metadata, spec } }) => {
    if (!spec?.podCIDRs || !rivals.isLeftToRival(metadata.uid)) return;
    const node = authored.get(metadata);
    if (node && !node.metadata.managedFields) {
      rivals.note({ at: manager.clock.now(), what: `seems to have set the podCIDR of node ${metadata.name}` });
    }
  });
  return rivals;
}
