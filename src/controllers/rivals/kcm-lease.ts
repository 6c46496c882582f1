import { Lease, type ObjectOf } from "../../index.ts";
import { AUTHORSHIP, lastEntryOf, timeOf } from "./managed-fields.ts";

export const KCM = "kube-controller-manager";

/**
 * The least difference between two clocks that is corrected for. A smaller one can come from a slow request, or from a
 * timestamp being cut to the second.
 */
const LEAST_SKEW = 5000;

export const KcmLease = Lease.select({ metadata: AUTHORSHIP, spec: true }).where({
  namespace: "kube-system",
  fields: `metadata.name=${KCM}`,
});
export type KcmLease = ObjectOf<typeof KcmLease>;

/** One process's time as kube-controller-manager's leader. The controllers that it runs cannot change within a term. */
export interface Term {
  id: string;
  /** When the Lease was acquired, cut to the second as the times in managedFields are. */
  since: number;
  expiresAt: number;
  /** No process held the Lease before. */
  isFirst: boolean;
}

/** Undefined if no one holds the Lease now. */
export function termOf(lease: KcmLease | undefined, now: number): Term | undefined {
  const {
    holderIdentity,
    acquireTime = "",
    renewTime = "",
    leaseDurationSeconds = 0,
    leaseTransitions,
  } = lease?.spec ?? {};
  // The times in the spec are by the holder's clock, and the time in managedFields is by the API server's.
  const renewedAt = timeOf(lastEntryOf(lease?.metadata.managedFields));
  const expiresAt = renewedAt + (leaseDurationSeconds + 1) * 1000;
  if (!holderIdentity || expiresAt <= now) return undefined;
  const skew = renewedAt - Date.parse(renewTime);
  const acquiredAt = (Date.parse(acquireTime) || 0) + (Math.abs(skew) > LEAST_SKEW ? skew : 0);
  const since = Math.floor(acquiredAt / 1000) * 1000;
  return { id: `${holderIdentity} ${acquireTime}`, since, expiresAt, isFirst: !leaseTransitions };
}

/**
 * Whether a field manager is kube-controller-manager. A distribution that builds it into another program writes under
 * that program's name, on the Lease as elsewhere.
 */
export function isKcm(fieldManager: string | undefined, lease: KcmLease | undefined): boolean {
  return (
    fieldManager === KCM || (!!fieldManager && fieldManager === lastEntryOf(lease?.metadata.managedFields)?.manager)
  );
}
