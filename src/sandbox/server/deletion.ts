import { isFinished } from "../../api/conditions.ts";
import { CustomResourceDefinition, Job, Namespace, Pod } from "../../api/kinds.ts";
import { formatTime } from "../../time/timestamps.ts";
import { type ApiObject, same } from "../json.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { badRequest, conflict, fault, forbidden, invalid } from "../refusal.ts";
import type { Registry } from "./registry.ts";
import type { Call } from "./request.ts";
import { isReadyToGo } from "./writes.ts";

export interface DeleteOptions {
  gracePeriodSeconds?: number | undefined;
  propagationPolicy?: string | undefined;
  orphanDependents?: boolean | undefined;
  preconditions?: { uid?: string; resourceVersion?: string };
  dryRun?: string[];
}

const IMMORTAL_NAMESPACES = ["default", "kube-system", "kube-public"];
const POLICY_FINALIZERS = new Map([
  ["Orphan", "orphan"],
  ["Foreground", "foregroundDeletion"],
  ["Background", undefined],
]);
const DEFINITION_FINALIZER = "customresourcecleanup.apiextensions.k8s.io";

/** The delete options come from the body if there is one, and otherwise from the query. */
export function deleteOptionsOf(call: Call): DeleteOptions {
  if (!call.request.body?.length) {
    return {
      orphanDependents: call.query.has("orphanDependents") ? call.flag("orphanDependents") : undefined,
      gracePeriodSeconds: call.count("gracePeriodSeconds"),
      propagationPolicy: call.query.get("propagationPolicy") ?? undefined,
    };
  }
  call.isDryRun = false;
  return checkedOptions(call, call.objectBody());
}

export function checkedOptions(call: Call, options: DeleteOptions): DeleteOptions {
  if (!Number.isInteger(options.gracePeriodSeconds ?? 0)) throw badRequest("gracePeriodSeconds must be a whole number");
  if (options.dryRun) call.noteDryRun([options.dryRun].flat());
  return options;
}

export function checkPreconditions(
  { resource }: ServedKind,
  { metadata }: ApiObject,
  { preconditions }: DeleteOptions,
): void {
  for (const [field, title] of [
    ["uid", "UID"],
    ["resourceVersion", "ResourceVersion"],
  ] as const) {
    const wanted = preconditions?.[field] ?? metadata[field];
    if (wanted === metadata[field]) continue;
    const why = `the ${title} in the precondition (${wanted}) does not match the ${title} in record (${metadata[field]})`;
    throw conflict({ ...resource, plural: resource.kind }, metadata.name, why);
  }
}

/** Removes the object, or marks it for removal once its grace period and finalizers allow. */
export function remove(
  { kind, isDryRun }: Pick<Call, "kind" | "isDryRun">,
  registry: Registry,
  old: ApiObject,
  options: DeleteOptions,
): { object: ApiObject; isGone: boolean } {
  const { resource } = kind;
  const { name } = old.metadata;
  if (resource === Namespace.resource && IMMORTAL_NAMESPACES.includes(name)) {
    throw forbidden(resource, name, "this namespace may not be deleted");
  }
  checkPreconditions(kind, old, options);
  const marked = markDeleted(kind, old, options, registry.clock.now());
  const isGone = isReadyToGo(marked);
  if (isDryRun) return { object: marked, isGone };

  const table = registry.table(resource);
  // Only a pod is written before it goes: watchers see it marked, and then removed.
  const isWritten = !same(marked, old) && (!isGone || resource === Pod.resource);
  const object = isWritten ? table.put(marked) : old;
  if (resource === CustomResourceDefinition.resource) removeInstances(registry, name);
  return { object: isGone ? table.remove(object) : object, isGone };
}

function markDeleted({ resource }: ServedKind, old: ApiObject, options: DeleteOptions, now: number): ApiObject {
  const { deletionTimestamp, deletionGracePeriodSeconds: oldGrace = 0, generation } = old.metadata;
  const asked = options.gracePeriodSeconds;
  const object = { ...old, metadata: { ...old.metadata, finalizers: finalizersFor(resource, old, options) } };
  const mark = (start: number, grace: number): void => {
    Object.assign(object.metadata, {
      deletionTimestamp: formatTime(start + grace * 1000),
      deletionGracePeriodSeconds: grace,
    });
  };
  if (deletionTimestamp) {
    // A grace period can be shortened, and never lengthened.
    if (oldGrace > 0 && (asked === undefined || asked >= oldGrace)) return old;
    if (oldGrace > 0) {
      mark(Date.parse(deletionTimestamp) - oldGrace * 1000, (asked as number) < 0 ? 1 : (asked as number));
    }
  } else if (resource === Namespace.resource) {
    object.metadata.deletionTimestamp = formatTime(now);
    object.status = { ...(old.status as object), phase: "Terminating" };
  } else if (resource === CustomResourceDefinition.resource) {
    object.metadata.deletionTimestamp = formatTime(now);
    object.metadata.finalizers = [...(object.metadata.finalizers ?? []), DEFINITION_FINALIZER];
  } else {
    mark(now, resource === Pod.resource ? gracePeriodOf(old as Pod, asked) : 0);
    if (generation) object.metadata.generation = generation + 1;
  }
  return object;
}

function gracePeriodOf({ spec, status }: Pod, asked: number | undefined): number {
  if (!spec?.nodeName || isFinished(status)) return 0;
  const grace = Number(asked ?? spec.terminationGracePeriodSeconds ?? 0);
  return grace < 0 ? 1 : grace;
}

function finalizersFor(
  resource: ServedKind["resource"],
  { metadata }: ApiObject,
  options: DeleteOptions,
): string[] | undefined {
  const { finalizers = [] } = metadata;
  const legacy =
    options.orphanDependents === undefined ? undefined : options.orphanDependents ? "Orphan" : "Background";
  const isUndecided = !finalizers.includes("foregroundDeletion") && resource === Job.resource;
  const policy = options.propagationPolicy ?? legacy ?? (isUndecided ? "Orphan" : undefined);
  if (policy === undefined) return metadata.finalizers;
  if (!POLICY_FINALIZERS.has(policy)) {
    const allowed = `supported values: ${[...POLICY_FINALIZERS.keys()].join(", ")}`;
    throw invalid({ group: "meta.k8s.io", kind: "DeleteOptions" }, "", [
      fault("propagationPolicy", policy, allowed, "NotSupported"),
    ]);
  }
  const wanted = resource.plural === "events" ? undefined : POLICY_FINALIZERS.get(policy);
  const kept = finalizers.filter((name) => name === wanted || (name !== "orphan" && name !== "foregroundDeletion"));
  if (wanted && !kept.includes(wanted)) kept.push(wanted);
  return kept.length > 0 ? kept : undefined;
}

/** The server itself deletes the objects of a deleted definition, and removes the definition after the last of them. */
function removeInstances(registry: Registry, name: string): void {
  const definitions = registry.table(CustomResourceDefinition.resource);
  const kind = registry.kinds.find(
    ({ resource: { plural, group }, isCustom }) => isCustom && `${plural}.${group}` === name,
  );
  const instances = kind && registry.table(kind.resource);
  const finish = (): void => {
    const definition = definitions.get({ name });
    if (instances?.size || !definition?.metadata.finalizers?.includes(DEFINITION_FINALIZER)) return;
    instances?.watchers.delete(watcher);
    const finalizers = definition.metadata.finalizers.filter((it) => it !== DEFINITION_FINALIZER);
    if (finalizers.length > 0) definitions.put({ ...definition, metadata: { ...definition.metadata, finalizers } });
    else definitions.remove(definition);
  };
  // `finish` is deferred, so that every watcher sees the last deletion before its watch ends.
  const watcher = { changed: () => queueMicrotask(finish), end: () => {} };
  instances?.watchers.add(watcher);
  for (const instance of instances?.scan() ?? []) {
    remove({ kind: kind as ServedKind, isDryRun: false }, registry, instance, {});
  }
  queueMicrotask(finish);
}
