import { formatJson, matchesSelector } from "../../index.ts";
import { sizeOf } from "./limits.ts";
import type { Override } from "./resource.ts";

export const PLACEHOLDER = "{{pool}}";

/** One of `spec.overrides`, ready to be tried on many pools. */
export interface IndexedOverride extends Override {
  index: number;
  names: ReadonlySet<string>;
  /** The size of what the override changes, with the placeholders left as they are. */
  size: number;
  placeholders: number;
}

export function indexOverrides(overrides: Override[]): IndexedOverride[] {
  return overrides.map((override, index) => {
    const { pools, images = {}, patches = [] } = override;
    const placeholders = formatJson(patches).split(PLACEHOLDER).length - 1;
    return { ...override, index, names: new Set(pools), size: sizeOf(images) + sizeOf(patches), placeholders };
  });
}

export function overridesFor(all: IndexedOverride[], pool: string, labels: Record<string, string>): IndexedOverride[] {
  return all.filter(({ names, selector }) => names.has(pool) || (selector && matchesSelector(selector, labels)));
}

/** The most that these overrides can add to a pool's workload. */
export function sizeAddedBy(overrides: IndexedOverride[], pool: string): number {
  return overrides.reduce((sum, { size, placeholders }) => sum + size + placeholders * pool.length, 0);
}

/** A sentence for each override that applies to no pool, or that names a pool which is not chosen. */
export function describeUnmatched(
  all: IndexedOverride[],
  used: ReadonlySet<IndexedOverride>,
  chosen: ReadonlySet<string>,
): string[] {
  return all.flatMap((override) => {
    const path = `spec.overrides[${override.index}]`;
    const unknown = override.pools?.find((name) => !chosen.has(name));
    if (unknown !== undefined) return `${path} names pool ${unknown}, which is not one of the chosen pools`;
    return used.has(override) ? [] : `${path} has a selector that matches no pool`;
  });
}
