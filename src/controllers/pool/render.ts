import { applyPatch, type Operation } from "rfc6902";
import { formatJson, InvalidSpecError, parseJson, readAs } from "../../index.ts";
import type { PoolDefinition } from "./definition.ts";
import { type IndexedOverride, PLACEHOLDER } from "./overrides.ts";
import type { Pool } from "./pools.ts";
import { type Template, workloadShape } from "./resource.ts";
import { withTolerations } from "./taints.ts";
import { isBookkeeping } from "./workload.ts";

/** What all the workloads of an owner are rendered from. */
export interface WorkloadSource {
  template: Template;
  /** The labels that we put on the workload, its selector and its pods. */
  labelsFor(pool: string): Record<string, string>;
  annotationsFor?(pool: string): Record<string, string>;
}

/** What sets one pool's workload apart from the others. */
export interface Variant {
  pool: Pool;
  definition: PoolDefinition;
  overrides: IndexedOverride[];
}

/** One pool's workload, from a fresh copy. The labels and the node selector are set last, so that no patch can undo them. */
export function render(source: WorkloadSource, { pool, definition, overrides }: Variant): Template {
  const { metadata, spec } = overridden(source.template, overrides, pool.name);
  const labels = source.labelsFor(pool.name);
  const pod = spec.template;
  const own = Object.entries(metadata?.annotations ?? {}).filter(([key]) => !isBookkeeping(key));
  const tolerations = withTolerations(pod.spec.tolerations, definition.taints) as Record<string, unknown>[];
  return {
    metadata: {
      labels: { ...metadata?.labels, ...labels },
      annotations: { ...Object.fromEntries(own), ...source.annotationsFor?.(pool.name) },
    },
    spec: {
      ...spec,
      selector: { ...spec.selector, matchLabels: { ...spec.selector?.matchLabels, ...labels } },
      template: {
        ...pod,
        metadata: { ...pod.metadata, labels: { ...pod.metadata?.labels, ...labels } },
        spec: { ...pod.spec, nodeSelector: { ...pod.spec.nodeSelector, [pool.key]: pool.name }, tolerations },
      },
    },
  };
}

/** Replicas and images of every matching override come first, the last winning, and then all their patches. */
function overridden(template: Template, matching: IndexedOverride[], name: string): Template {
  if (matching.length === 0) return template;
  const copy = structuredClone({
    metadata: { labels: {}, annotations: {}, ...template.metadata },
    spec: template.spec,
  });
  const { containers, initContainers = [] } = copy.spec.template.spec;
  for (const { replicas } of matching) if (replicas !== undefined) copy.spec.replicas = replicas;
  const images = new Map(matching.flatMap(({ images = {} }) => Object.entries(images)));
  for (const it of [...containers, ...initContainers]) if (images.has(it.name)) it.image = images.get(it.name);
  for (const { index, patches = [] } of matching) {
    for (const [step, { op, path, value }] of patches.entries()) {
      const filled = parseJson(
        formatJson(value ?? null).replaceAll(PLACEHOLDER, () => JSON.stringify(name).slice(1, -1)),
      );
      if (!tryPatch(copy, { op, path, value: filled })) {
        throw new InvalidSpecError(
          `spec.overrides[${index}].patches[${step}]: cannot ${op} ${path}: there is no such path`,
        );
      }
    }
  }
  return readAs(workloadShape, copy, "the patched workload");
}

function tryPatch(target: object, operation: Operation): boolean {
  // The library skips these steps of a path, and would patch somewhere else.
  if (/\/(__proto__|constructor|prototype)(\/|$)/.test(operation.path)) return false;
  try {
    return !applyPatch(target, [operation])[0];
  } catch {
    return false;
  }
}
