import { isRecord } from "../../api/objects.ts";
import { type ApiObject, fieldAt } from "../json.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { badRequest, fault, invalid, type Refusal } from "../refusal.ts";
import { decodeBuiltIn, decodeCustom, WrongType } from "../schema/decode.ts";
import type { Call } from "./request.ts";

const POD_SPECS = [".spec", ".spec.template.spec", ".spec.jobTemplate.spec.template.spec"];

const empties = new WeakMap<ServedKind, ApiObject>();

function decode(kind: ServedKind, raw: unknown, unknown: string[], old?: ApiObject): ApiObject {
  const decoded = (
    kind.isCustom ? decodeCustom(raw, kind.schema, "", unknown) : decodeBuiltIn(raw, kind.schema, "", unknown, old)
  ) as ApiObject;
  const { apiVersion, kind: name } = kind.resource;
  // The top level and the metadata are copied, because later steps change them.
  return { ...decoded, kind: name, apiVersion, metadata: { ...decoded.metadata } };
}

/** The empty object that a new object is compared with, to find the fields that its creator owns. */
export function emptyObject(kind: ServedKind): ApiObject {
  const empty = empties.get(kind) ?? (kind.isCustom ? ({ metadata: {} } as ApiObject) : decode(kind, {}, []));
  // In Go, an empty pod still has the field `containers`, with the value null.
  for (const path of empties.has(kind) ? [] : POD_SPECS) {
    Object.assign(fieldAt(empty, path) ?? {}, { containers: null });
  }
  empties.set(kind, empty);
  return empty;
}

/** Turns what a client sent, or the result of its patch, into an object of the kind, with its defaults. */
export function takeIn(call: Call, raw: unknown, old?: ApiObject): ApiObject {
  const { kind, request, query } = call;
  const refuse = (why: string): Refusal =>
    request.method === "PATCH"
      ? invalid({ group: "", kind: "" }, "", [fault("patch", "", why)])
      : badRequest(`cannot read the ${kind.resource.kind}: ${why}`);
  if (!isRecord(raw)) throw refuse("it is not an object");
  for (const field of ["apiVersion", "kind"] as const) {
    const given = raw[field] ?? (kind.isCustom ? "" : kind.resource[field]);
    if (given === kind.resource[field]) continue;
    const why = `its ${field} is ${JSON.stringify(given)}, and this path takes ${kind.resource[field]}`;
    throw kind.isCustom && field === "kind" && given
      ? invalid(kind.resource, call.name, [fault(field, given, why)])
      : refuse(why);
  }
  const unknown: string[] = [];
  let object: ApiObject;
  try {
    object = decode(kind, raw, unknown, old);
  } catch (error) {
    throw error instanceof WrongType ? refuse(error.message) : error;
  }
  const complaints = unknown.slice(0, 100).map((path) => `unknown field ${JSON.stringify(path)}`);
  const strictness = query.get("fieldValidation");
  if (strictness === "Strict" && complaints.length > 0) throw refuse(`strict decoding error: ${complaints.join(", ")}`);
  if (strictness !== "Ignore") call.warnings.push(...complaints);
  kind.defaults?.(object);
  place(call, object);
  return object;
}

function place({ kind, namespace, name }: Call, { metadata }: ApiObject): void {
  if (kind.resource.namespaced && (metadata.namespace ?? namespace) !== namespace) {
    throw badRequest("the namespace of the provided object does not match the namespace sent on the request");
  }
  if (name && metadata.name !== name) {
    throw badRequest(`the name of the object (${metadata.name ?? ""}) does not match the name on the URL (${name})`);
  }
  metadata.namespace = namespace;
}
