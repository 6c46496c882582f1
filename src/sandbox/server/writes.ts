import { CustomResourceDefinition, Namespace, Node, Pod } from "../../api/kinds.ts";
import { resourceName } from "../../api/view.ts";
import { randomUuid } from "../../time/random.ts";
import { type ApiObject, same } from "../json.ts";
import { checkMetadata, checkName, checkUnchanged } from "../kinds/checks.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { afterUpdate, type Writer } from "../patch/ownership.ts";
import { conflict, detailsOf, type Fault, fault, forbidden, invalid, notFound, Refusal } from "../refusal.ts";
import { validate } from "../schema/validate.ts";
import { emptyObject } from "./intake.ts";
import { asServed, asStored } from "./present.ts";
import type { Registry } from "./registry.ts";
import type { Call } from "./request.ts";

/** Generated names have no vowels, so that no word is spelt by chance. */
const NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789";
const MODIFIED = "the object has been modified; please apply your changes to the latest version and try again";

export function find({ kind, namespace, name }: Call, registry: Registry): ApiObject | undefined {
  const object = registry.table(kind.resource).get({ namespace, name });
  return object && asServed(kind, object);
}

export function get(call: Call, registry: Registry): ApiObject {
  const object = find(call, registry);
  if (!object) throw notFound(call.kind.resource, call.name);
  return object;
}

export function writerOf({ kind, manager, subresource }: Call, registry: Registry): Writer {
  const besideStatus = kind.isCustom ? ["spec", "metadata"] : ["spec"];
  const unreachable = subresource === "status" ? besideStatus : kind.hasStatus ? ["status"] : [];
  return { manager, apiVersion: kind.resource.apiVersion, subresource, time: registry.now(), unreachable };
}

/** Records that the caller owns the fields that it changed. Server-side apply records ownership separately. */
export function tracked(call: Call, registry: Registry, object: ApiObject, old: ApiObject | undefined): ApiObject {
  if (registry.isLean && !old && call.kind.resource === Pod.resource) return object;
  object.metadata.managedFields = afterUpdate(
    old ?? emptyObject(call.kind),
    object,
    call.kind.schema,
    writerOf(call, registry),
  );
  return object;
}

export function create(call: Call, registry: Registry, object: ApiObject): ApiObject {
  const { kind, namespace } = call;
  const { resource } = kind;
  const { metadata } = object;
  const table = registry.table(resource);
  if (metadata.generateName) {
    const letter = (): string => NAME_LETTERS[Math.floor(registry.random() * NAME_LETTERS.length)] as string;
    while (!metadata.name) {
      const name = metadata.generateName.slice(0, 58) + Array.from({ length: 5 }, letter).join("");
      if (!table.get({ namespace, name })) metadata.name = name;
    }
  }
  const name = metadata.name ?? "";
  checkHome(call, registry, name);
  const version = metadata.resourceVersion;
  Object.assign(metadata, { uid: randomUuid(registry.random), creationTimestamp: registry.now() });
  if (metadata.deletionTimestamp) {
    Object.assign(metadata, { deletionTimestamp: undefined, deletionGracePeriodSeconds: undefined });
  }
  if (kind.intentOf) metadata.generation = 1;
  // A node may register with its status.
  if (kind.hasStatus && resource !== Node.resource) object.status = emptyObject(kind).status;
  kind.prepare?.(object, undefined, registry);
  refuseFaults(call, object, undefined, checkName("metadata.name", name, kind.nameForm ?? "subdomain"));
  if (version && version !== "0" && !call.isDryRun) {
    throw new Refusal(500, undefined, "resourceVersion should not be set on objects to be created");
  }
  if (table.get(metadata)) {
    throw new Refusal(
      409,
      "AlreadyExists",
      `${resourceName(resource)} "${name}" already exists`,
      detailsOf(resource, name),
    );
  }
  return call.isDryRun ? object : table.put(asStored(kind, object));
}

/** An object needs a namespace, and a definition, that exist and are not being deleted. */
function checkHome({ kind: { resource, isCustom }, namespace }: Call, registry: Registry, name: string): void {
  if (
    isCustom &&
    registry.table(CustomResourceDefinition.resource).get({ name: resourceName(resource) })?.metadata.deletionTimestamp
  ) {
    throw forbidden(resource, name, "create not allowed while custom resource definition is terminating");
  }
  if (namespace === undefined) return;
  const home = registry.table(Namespace.resource).get({ name: namespace });
  if (!home) throw notFound(Namespace.resource, namespace);
  if (!home.metadata.deletionTimestamp) return;
  const why = `unable to create new content in namespace ${namespace} because it is being terminated`;
  throw forbidden(resource, name, why, { reason: "NamespaceTerminating", field: "metadata.namespace" });
}

export function update(call: Call, registry: Registry, sent: ApiObject, old: ApiObject): ApiObject {
  const { kind, name, subresource } = call;
  const version = sent.metadata.resourceVersion;
  if (!version && kind.needsVersion) {
    throw invalid({ ...kind.resource, kind: kind.resource.plural }, name, [
      fault("metadata.resourceVersion", 0, "must be specified for an update"),
    ]);
  }
  if (version && version !== old.metadata.resourceVersion) throw conflict(kind.resource, name, MODIFIED);

  const object = reachablePart(kind, subresource, sent, old);
  const { metadata } = object;
  const { uid, resourceVersion, creationTimestamp, generation, deletionTimestamp, deletionGracePeriodSeconds } =
    old.metadata;
  Object.assign(
    metadata,
    { resourceVersion, creationTimestamp, generation },
    deletionTimestamp && { deletionTimestamp },
  );
  metadata.uid ??= uid;
  metadata.deletionGracePeriodSeconds ??= deletionGracePeriodSeconds;
  if (subresource !== "finalize") kind.prepare?.(object, old, registry);
  if (subresource !== "status" && kind.intentOf && !same(kind.intentOf(object), kind.intentOf(old))) {
    metadata.generation = (generation ?? 0) + 1;
  }
  refuseFaults(
    call,
    object,
    old,
    checkUnchanged(object, old, "metadata.uid", "metadata.deletionTimestamp", "metadata.deletionGracePeriodSeconds"),
  );

  if (same(withoutTimes(asStored(kind, object)), withoutTimes(asStored(kind, old)))) return old;
  if (call.isDryRun) return object;
  const table = registry.table(kind.resource);
  if (!isReadyToGo(object)) return table.put(asStored(kind, object));
  table.remove(old);
  return object;
}

/** The old object, overlaid with the part of the sent object that this subresource may write. */
function reachablePart(kind: ServedKind, subresource: string | undefined, sent: ApiObject, old: ApiObject): ApiObject {
  if (subresource !== "status") return kind.hasStatus ? { ...sent, status: old.status } : sent;
  // Built-in kinds let most metadata through with their status.
  const { labels, ownerReferences } = old.metadata;
  const kept = { Pod: { ownerReferences }, Deployment: { labels } }[kind.resource.kind];
  const metadata = kind.isCustom
    ? { ...old.metadata, managedFields: sent.metadata.managedFields }
    : { ...sent.metadata, ...kept };
  return { ...old, metadata, status: sent.status };
}

function refuseFaults(
  { kind, subresource }: Call,
  object: ApiObject,
  old: ApiObject | undefined,
  found: Fault[],
): void {
  const faults = [
    ...found,
    ...checkMetadata(object.metadata, old?.metadata, kind.isCustom),
    ...(kind.isCustom
      ? validate({ ...object, metadata: {} }, kind.schema, "", old && { ...old, metadata: {} })
      : checkEnums(kind, object, old)),
    ...(subresource === "status" ? [] : (kind.validate?.(object, old) ?? [])),
  ];
  const distinct = new Map(faults.map((it) => [`${it.field} ${it.problem}`, it]));
  if (distinct.size > 0) throw invalid(kind.resource, object.metadata.name ?? "", [...distinct.values()]);
}

function checkEnums({ schema }: ServedKind, object: ApiObject, old: ApiObject | undefined): Fault[] {
  const spec = schema.properties?.spec;
  return spec ? validate(object.spec, spec, "spec", old?.spec).filter(({ problem }) => problem === "NotSupported") : [];
}

/** A write is skipped if it would change nothing but the times in `managedFields`. */
function withoutTimes(object: ApiObject): ApiObject {
  const managedFields = object.metadata.managedFields
    ?.map((entry) => ({ ...entry, time: undefined }))
    .sort((a, b) =>
      `${a.manager} ${a.operation} ${a.subresource}` < `${b.manager} ${b.operation} ${b.subresource}` ? -1 : 1,
    );
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

/** Whether the object has been deleted, and has no grace period or finalizer left. */
export function isReadyToGo(object: ApiObject): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds, finalizers } = object.metadata;
  const hasContent =
    object.apiVersion === "v1" && object.kind === "Namespace" && (object as Namespace).spec?.finalizers;
  return !!deletionTimestamp && !deletionGracePeriodSeconds && !finalizers?.length && !hasContent;
}
