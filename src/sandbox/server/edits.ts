import { isRecord } from "../../api/objects.ts";
import type { ApiObject } from "../json.ts";
import { apply } from "../patch/apply.ts";
import { jsonPatch } from "../patch/json-patch.ts";
import { mergePatch } from "../patch/merge.ts";
import { strategicPatch } from "../patch/strategic.ts";
import { badRequest, conflict, type Fault, invalid, notFound, Refusal } from "../refusal.ts";
import { decodeBuiltIn, decodeCustom, WrongFormat, WrongType } from "../schema/decode.ts";
import type { Schema } from "../schema/schema.ts";
import { validate } from "../schema/validate.ts";
import { emptyObject, takeIn } from "./intake.ts";
import type { Registry } from "./registry.ts";
import type { Call } from "./request.ts";
import { create, find, get, tracked, update, writerOf } from "./writes.ts";

export const APPLY = "application/apply-patch+yaml";

export interface Written {
  object: ApiObject;
  isNew: boolean;
}

export function post(call: Call, registry: Registry): Written {
  return {
    object: create(call, registry, tracked(call, registry, takeIn(call, call.objectBody()), undefined)),
    isNew: true,
  };
}

export function put(call: Call, registry: Registry): Written {
  const sent = takeIn(call, call.objectBody());
  const old = find(call, registry);
  if (!old && (!call.kind.createsOnUpdate || call.subresource)) throw notFound(call.kind.resource, call.name);
  checkUid(call, sent.metadata.uid, old);
  if (old) return { object: update(call, registry, tracked(call, registry, sent, old), old), isNew: false };
  if (!call.isDryRun) Object.assign(sent.metadata, { resourceVersion: undefined });
  return { object: create(call, registry, tracked(call, registry, sent, undefined)), isNew: true };
}

function checkUid({ kind, name }: Call, uid: string | undefined, old: ApiObject | undefined): void {
  if (!uid || uid === old?.metadata.uid) return;
  throw conflict(
    kind.resource,
    name,
    `Precondition failed: UID in precondition: ${uid}, UID in object meta: ${old?.metadata.uid ?? ""}`,
  );
}

export function patch(call: Call, registry: Registry): Written {
  if (call.contentType === APPLY) return serverSideApply(call, registry);
  const change = patcherOf(call, call.kind.isCustom ? undefined : call.kind.schema);
  const old = get(call, registry);
  return {
    object: update(call, registry, tracked(call, registry, takeIn(call, change(old), old), old), old),
    isNew: false,
  };
}

/** With no schema, a strategic patch is refused. */
export function patcherOf(call: Call, schema: Schema | undefined): (target: unknown) => unknown {
  if (call.query.has("force")) {
    throw badPatchOptions({ field: "force", problem: "Forbidden", detail: "only an apply can be forced" });
  }
  const { contentType } = call;
  if (contentType === "application/json-patch+json") return (target) => jsonPatch(target, call.body());
  if (contentType === "application/merge-patch+json") return (target) => mergePatch(target, call.objectBody());
  if (contentType === "application/strategic-merge-patch+json" && schema) {
    return (target) => strategicPatch(target, call.objectBody(), schema);
  }
  throw new Refusal(
    415,
    "UnsupportedMediaType",
    `${contentType} is not a kind of patch that ${call.kind.resource.plural} take`,
  );
}

function badPatchOptions(fault: Fault): Refusal {
  return invalid({ group: "meta.k8s.io", kind: "PatchOptions" }, "", [fault]);
}

function serverSideApply(call: Call, registry: Registry): Written {
  const { kind } = call;
  if (!call.query.get("fieldManager")) {
    throw badPatchOptions({ field: "fieldManager", problem: "Required", detail: "is required for apply patch" });
  }
  const old = find(call, registry);
  if (!old && call.subresource) throw notFound(kind.resource, call.name);
  const { configuration, lateRefusal } = configurationOf(call);
  const empty = emptyObject(kind);
  const writer = writerOf(call, registry);
  const merged = apply({
    live: old ?? empty,
    empty,
    configuration,
    schema: kind.schema,
    writer,
    force: call.flag("force"),
  });
  if (lateRefusal) throw lateRefusal;
  const object = takeIn(call, merged, old);
  if (old) return { object: update(call, registry, object, old), isNew: false };
  checkUid(call, object.metadata.uid, undefined);
  if (!call.isDryRun) Object.assign(object.metadata, { resourceVersion: undefined });
  return { object: create(call, registry, object), isNew: true };
}

/** An applied object must fit its schema as it is: nothing is dropped from it. Formats are checked after conflicts. */
function configurationOf(call: Call): { configuration: ApiObject; lateRefusal?: Refusal } {
  const { resource, schema, isCustom } = call.kind;
  const configuration = call.objectBody() as unknown as ApiObject;
  if (configuration.apiVersion !== resource.apiVersion || configuration.kind !== resource.kind) {
    throw badRequest(`an applied object must have apiVersion ${resource.apiVersion} and kind ${resource.kind}`);
  }
  if (isRecord(configuration.metadata) && configuration.metadata.managedFields) {
    throw badRequest("metadata.managedFields must be nil");
  }
  const unknown: string[] = [];
  let misfits: string[];
  try {
    const decoded = (isCustom ? decodeCustom : decodeBuiltIn)(configuration, schema, "", unknown);
    const mistyped = isCustom
      ? validate(decoded, schema, "").filter(({ detail }) =>
          /must be of type (obj|arr|str|int|num|boo)/.test(detail ?? ""),
        )
      : [];
    misfits = [
      ...unknown.map((path) => `.${path}: field not declared in schema`),
      ...mistyped.map((it) => `.${it.field}: ${it.detail}`),
    ];
  } catch (error) {
    if (!(error instanceof WrongType)) throw error;
    if (error instanceof WrongFormat) return { configuration, lateRefusal: new Refusal(500, undefined, error.message) };
    misfits = [error.message];
  }
  if (misfits.length > 0) {
    throw new Refusal(500, undefined, `failed to create typed patch object: ${misfits.slice(0, 100).join(", ")}`);
  }
  return { configuration };
}
