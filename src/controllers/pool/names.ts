import { hashOf } from "../../index.ts";

/** A StatefulSet adds 11 characters to its name, for a label of at most 63. */
const LONGEST_WORKLOAD_NAME = 52;
const LONGEST_LABEL = 63;

function withHash(start: string, original: unknown, longest: number): string {
  const hash = hashOf(original);
  return `${start.slice(0, longest - hash.length - 1).replace(/[^a-z0-9]+$/, "")}-${hash}`;
}

/** The name is fixed by owner and pool, so a stale read cannot create a second workload, and a new workload finds its claims. */
export function workloadName(owner: string, pool: string): string {
  const plain = `${owner}-${pool}`;
  const clean = plain.toLowerCase().replace(/[^a-z0-9-]/g, "-");
  return clean === plain && plain.length <= LONGEST_WORKLOAD_NAME
    ? plain
    : withHash(clean, [owner, pool], LONGEST_WORKLOAD_NAME);
}

export function ownerLabel(owner: string): string {
  return owner.length <= LONGEST_LABEL ? owner : withHash(owner, owner, LONGEST_LABEL);
}

export function revisionName(owner: string, content: unknown): string {
  return withHash(owner, content, LONGEST_LABEL);
}
