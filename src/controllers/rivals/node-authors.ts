/** Reads from a node's managedFields who has written its fields. */
import { including, Node, type Taint, type View } from "../../index.ts";
import type { Term } from "./kcm-lease.ts";
import { type Entry, timeOf } from "./managed-fields.ts";

const READY = 'k:{"type":"Ready"}';

/** A field that is present in `fieldsV1` is owned by that entry's manager. */
interface NodeEntry extends Entry {
  fieldsV1?: {
    "f:spec"?: { "f:podCIDR"?: object; "f:taints"?: object };
    "f:status"?: { "f:conditions"?: { [READY]?: { "f:status"?: object } } };
  };
}

export interface AuthoredNode {
  metadata: {
    name: string;
    uid: string;
    resourceVersion: string;
    creationTimestamp?: string;
    managedFields?: NodeEntry[];
  };
  spec?: { taints?: Taint[] };
}

/** The types of the API leave `fieldsV1` open, so this view gives its own. */
export const AuthoredNode = including(Node.select({ metadata: { creationTimestamp: true }, spec: { taints: true } }), {
  metadata: {
    managedFields: {
      manager: true,
      time: true,
      fieldsV1: {
        "f:spec": { "f:podCIDR": true, "f:taints": true },
        "f:status": { "f:conditions": { [READY]: { "f:status": true } } },
      },
    },
  },
}) as View<unknown, AuthoredNode>;

/** A field whose author shows a rival. "Ready" stands for the status of the Ready condition. */
export type Field = "podCIDR" | "taints" | "Ready";

/** The entry of whoever last changed the field. */
export function authorOf({ metadata }: AuthoredNode, field: Field): NodeEntry | undefined {
  return metadata.managedFields?.find(({ fieldsV1 }) =>
    field === "Ready"
      ? fieldsV1?.["f:status"]?.["f:conditions"]?.[READY]?.["f:status"]
      : fieldsV1?.["f:spec"]?.[`f:${field}`],
  );
}

/**
 * The earliest that a field which kube-controller-manager owns can have been written. All of its controllers share
 * one entry, so the entry's time may be that of another controller's later write. It is used only when the write is seen
 * as it happens, or when there has been no earlier term.
 */
export function earliestWrite(node: AuthoredNode, entry: Entry, term: Term | undefined): number {
  return term?.isFirst ? timeOf(entry) : Date.parse(node.metadata.creationTimestamp ?? "");
}
