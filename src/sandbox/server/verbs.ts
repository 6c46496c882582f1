import { Namespace, Pod } from "../../api/kinds.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { detailsOf, methodNotAllowed, Refusal, unsupported } from "../refusal.ts";
import { deleteOptionsOf, remove } from "./deletion.ts";
import { patch, post, put, type Written } from "./edits.ts";
import { list, versionAsked } from "./list.ts";
import { bind, evict } from "./pod-actions.ts";
import { Presenter } from "./present.ts";
import type { Registry } from "./registry.ts";
import type { Call, Reply } from "./request.ts";
import { scale } from "./scale.ts";
import { Watch } from "./watch.ts";
import { get } from "./writes.ts";

const SUCCESS = { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success" };
const READ_AND_WRITE = ["GET", "PUT", "PATCH"];
const NEEDS_A_KUBELET = /^(log|exec|attach|portforward|proxy|ephemeralcontainers|resize|token)(\/|$)/;

/** A kind's subresources, with the methods that each takes. */
export function subresourcesOf({ resource, hasStatus, scale }: ServedKind): Map<string, string[]> {
  const found = new Map<string, string[]>();
  if (hasStatus) found.set("status", READ_AND_WRITE);
  if (scale) found.set("scale", READ_AND_WRITE);
  if (resource === Pod.resource) found.set("binding", ["POST"]).set("eviction", ["POST"]);
  if (resource === Namespace.resource) found.set("finalize", ["PUT"]);
  return found;
}

export function noSuchPath(why: string): Refusal {
  return new Refusal(404, "NotFound", `the server could not find the requested resource: ${why}`, {});
}

/** Carries out one request on a resource. Nothing else runs meanwhile, so each is atomic. */
export function perform(call: Call, registry: Registry): Reply {
  const {
    kind,
    name,
    subresource,
    request: { method },
  } = call;
  const presenter = new Presenter(call, registry.clock);
  const written = ({ object, isNew }: Written): Reply => ({ code: isNew ? 201 : 200, body: presenter.object(object) });
  if (!name) {
    return method === "POST" && isPlaced(call)
      ? written(post(call, registry))
      : onCollection(call, registry, presenter);
  }
  if (subresource) {
    const methods = subresourcesOf(kind).get(subresource);
    if (!methods && !kind.isCustom && NEEDS_A_KUBELET.test(subresource)) {
      throw unsupported(`${kind.resource.plural}/${subresource}`);
    }
    if (!methods) throw noSuchPath(`${kind.resource.plural} have no subresource ${subresource}`);
    if (!methods.includes(method)) throw methodNotAllowed(`${method} on ${subresource}`);
  }
  if (subresource === "scale" && kind.scale) return { code: 200, body: scale(call, registry, kind.scale) };
  if (subresource === "binding" || subresource === "eviction") {
    (subresource === "binding" ? bind : evict)(call, registry);
    return { code: 201, body: { ...SUCCESS, code: 201 } };
  }
  if (method === "PUT") return written(put(call, registry));
  if (method === "PATCH") return written(patch(call, registry));
  if (method === "GET") {
    versionAsked(call, registry);
    return written({ object: get(call, registry), isNew: false });
  }
  if (method !== "DELETE") throw methodNotAllowed(`${method} on an object`);
  const options = deleteOptionsOf(call);
  const { object, isGone } = remove(call, registry, get(call, registry), options);
  if (!isGone || kind.returnsDeleted) return written({ object, isNew: false });
  return { code: 200, body: { ...SUCCESS, details: { ...detailsOf(kind.resource, name), uid: object.metadata.uid } } };
}

function isPlaced({ kind, namespace }: Call): boolean {
  return kind.resource.namespaced === (namespace !== undefined);
}

function onCollection(call: Call, registry: Registry, presenter: Presenter): Reply {
  const { method } = call.request;
  if (method === "GET" && call.flag("watch")) {
    const watch = new Watch(call, registry, presenter);
    const { keeps } = call.request;
    return {
      code: 200,
      body: watch.chunks(),
      events: registry.isLean && typeof keeps === "object" ? watch.events(keeps) : undefined,
    };
  }
  const isDeletion = method === "DELETE" && isPlaced(call) && call.kind.resource !== Namespace.resource;
  if (method !== "GET" && !isDeletion) throw methodNotAllowed(`${method} on this collection`);
  const { items, metadata } = list(call, registry);
  const options = isDeletion && deleteOptionsOf(call);
  if (options) for (const object of items) remove(call, registry, object, options);
  return { code: 200, body: presenter.list(items, metadata) };
}
