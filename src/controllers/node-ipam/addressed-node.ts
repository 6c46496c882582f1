import { Node, type ObjectOf } from "../../index.ts";

export const AddressedNode = Node.select({ spec: { podCIDRs: true } });
export type AddressedNode = ObjectOf<typeof AddressedNode>;
