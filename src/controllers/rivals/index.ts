/** How the controllers that kube-controller-manager also has find out whether its copy is running. */
export { KcmLease, type Term } from "./kcm-lease.ts";
export { AUTHORSHIP, type Entry, lastEntryOf, timeOf } from "./managed-fields.ts";
export { AuthoredNode } from "./node-authors.ts";
export { findWritesOf } from "./node-signs.ts";
export { Rivals, type Sign } from "./rivals.ts";
