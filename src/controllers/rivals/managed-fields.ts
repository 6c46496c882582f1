/** An entry of `metadata.managedFields`. The API server stamps its time whenever that manager changes a field. */
export interface Entry {
  manager?: string | undefined;
  time?: string | undefined;
  subresource?: string | undefined;
}

/** Selects who has written to an object and when, without the bulky lists of fields. */
export const AUTHORSHIP = { managedFields: { manager: true, time: true, subresource: true } } as const;

export const timeOf = (entry: Entry | undefined): number => Date.parse(entry?.time ?? "") || -Infinity;

export function lastEntryOf<E extends Entry>(entries: readonly E[] = []): E | undefined {
  return entries.reduce<E | undefined>((last, entry) => (timeOf(entry) >= timeOf(last) ? entry : last), undefined);
}
