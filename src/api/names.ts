/** The forms of names that Kubernetes takes from RFC 1123. */

/** A DNS label of any length, as the source of a pattern. */
const LABEL_SOURCE = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";

/** Matches a name such as a namespace's: up to 63 lower-case letters, digits and inner hyphens. */
export const DNS_LABEL: RegExp = dnsLabel(63);

/** Matches the name of most objects: DNS labels joined by dots, up to 253 characters in all. */
export const DNS_SUBDOMAIN: RegExp = new RegExp(`^(?=.{1,253}$)${LABEL_SOURCE}(?:\\.${LABEL_SOURCE})*$`);

export function dnsLabel(longest: number): RegExp {
  return new RegExp(`^(?=.{1,${longest}}$)${LABEL_SOURCE}$`);
}
