import { isRecord } from "../../api/objects.ts";
import { type ApiObject, fieldAt } from "../json.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { pathsOf } from "../patch/field-set.ts";
import { mergePatch } from "../patch/merge.ts";
import { entriesOf } from "../patch/ownership.ts";
import { badRequest, fault, invalid, unsupported } from "../refusal.ts";
import { APPLY, patcherOf } from "./edits.ts";
import { takeIn } from "./intake.ts";
import type { Registry } from "./registry.ts";
import type { Call } from "./request.ts";
import { get, tracked, update } from "./writes.ts";

type Paths = NonNullable<ServedKind["scale"]>;

/** GET, PUT and PATCH of the scale subresource. */
export function scale(call: Call, registry: Registry, paths: Paths): object {
  const { method } = call.request;
  const old = get(call, registry);
  if (method === "GET") return scaleOf(old, paths);
  if (call.contentType === APPLY) throw unsupported("server-side apply on the scale subresource");
  const sent =
    method === "PUT" ? call.objectBody() : patcherOf(call, call.kind.isCustom ? undefined : {})(scaleOf(old, paths));
  const replicas = fieldAt(sent, ".spec.replicas") ?? 0;
  if (typeof replicas !== "number" || !Number.isInteger(replicas)) {
    throw badRequest("a Scale's spec.replicas must be a whole number");
  }
  if (replicas < 0) {
    throw invalid({ group: "autoscaling", kind: "Scale" }, call.name, [
      fault("spec.replicas", replicas, "must be greater than or equal to 0"),
    ]);
  }
  const metadata = fieldAt(sent, ".metadata");
  const { name, resourceVersion } = isRecord(metadata) ? metadata : ({} as Record<string, unknown>);
  const change = paths.specPath
    .split(".")
    .slice(1)
    .reduceRight<unknown>((inner, field) => ({ [field]: inner }), replicas);
  const guards = { metadata: { name: name ?? null, resourceVersion: resourceVersion || old.metadata.resourceVersion } };
  const object = takeIn(call, mergePatch(mergePatch(old, change), guards), old);
  // The writer becomes an owner of the replica count only if that field had an owner and is not 0.
  const isOwned = replicas > 0 && entriesOf(old).some(({ fieldsV1 }) => pathsOf(fieldsV1).includes(paths.specPath));
  const entries = entriesOf(tracked(call, registry, object, old)).filter(
    ({ subresource }) => isOwned || subresource !== "scale",
  );
  object.metadata.managedFields = entries.length > 0 ? entries : undefined;
  return scaleOf(update(call, registry, object, old), paths);
}

function scaleOf(object: ApiObject, { specPath, statusPath, selectorOf }: Paths): object {
  const { name, namespace, uid, resourceVersion, creationTimestamp } = object.metadata;
  return {
    kind: "Scale",
    apiVersion: "autoscaling/v1",
    metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
    spec: fieldAt(object, specPath) ? { replicas: fieldAt(object, specPath) } : {},
    status: { replicas: fieldAt(object, statusPath) ?? 0, selector: selectorOf(object) || undefined },
  };
}
