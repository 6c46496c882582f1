import { keyOf } from "../../api/objects.ts";
import type { ApiObject } from "../json.ts";
import { badRequest, type Fault, invalid, Refusal } from "../refusal.ts";
import type { ListMeta } from "./present.ts";
import type { Registry } from "./registry.ts";
import type { Call } from "./request.ts";
import { selectionOf } from "./selection.ts";

interface Bookmark {
  version: number;
  after: string;
  remaining: number | undefined;
}

export function list(call: Call, registry: Registry): { items: ApiObject[]; metadata: ListMeta } {
  const { query, namespace } = call;
  const match = query.get("resourceVersionMatch");
  const token = query.get("continue");
  const asked = versionAsked(call, registry);
  if (match && (asked === undefined || token || (match === "Exact" ? asked === 0 : match !== "NotOlderThan"))) {
    throw badOptions(
      "resourceVersionMatch",
      "it must be Exact or NotOlderThan, with a resourceVersion and no continue",
    );
  }
  if (token && asked) throw badRequest("specifying resource version is not allowed when using continue");
  // Version 0 is served from the real server's cache, which does not page.
  const limit = (asked === 0 && !token ? 0 : Math.max(0, call.count("limit") ?? 0)) || Infinity;
  const from = token ? readToken(token) : undefined;
  const isExact = match === "Exact" || (!match && !!asked && limit < Infinity);
  const version = from?.version ?? (isExact ? (asked as number) : registry.versions.latest);

  const matches = selectionOf(call);
  const isCounted = !query.get("labelSelector") && !query.get("fieldSelector");
  const items: ApiObject[] = [];
  let beyond = 0;
  const table = registry.table(call.kind.resource);
  const [, name] = /(?:^|,)metadata\.name==?([^,\\]+)(?:,|$)/.exec(query.get("fieldSelector") ?? "") ?? [];
  const isLookUp = name && call.kind.resource.namespaced === !!namespace && version === registry.versions.latest;
  for (const object of isLookUp
    ? [table.get({ namespace, name }) ?? []].flat()
    : table.scan(namespace, { version, after: from?.after })) {
    if (items.length >= limit) beyond++;
    else if (matches(object)) items.push(object);
    // The continue token carries the remaining count, so that only the first page walks to the end.
    if (beyond > 0 && (from || !isCounted)) break;
  }
  const metadata: ListMeta = { resourceVersion: String(version) };
  if (beyond === 0) return { items, metadata };
  const remaining = isCounted ? (from?.remaining ? from.remaining - items.length : beyond) : undefined;
  const next: Bookmark = { version, after: keyOf(items.at(-1) as ApiObject), remaining };
  return {
    items,
    metadata: {
      ...metadata,
      continue: Buffer.from(JSON.stringify(next)).toString("base64url"),
      remainingItemCount: remaining,
    },
  };
}

export function versionAsked(call: Call, { versions }: Registry): number | undefined {
  const version = call.count("resourceVersion");
  if (version === undefined || version <= versions.latest) return version;
  const causes = [{ reason: "ResourceVersionTooLarge", message: "Too large resource version" }];
  const message = `Timeout: Too large resource version: ${version}, current: ${versions.latest}`;
  throw new Refusal(504, "Timeout", message, { causes, retryAfterSeconds: 1 });
}

export function badOptions(field: string, detail: string): Refusal {
  const fault: Fault = { field, problem: "Forbidden", detail };
  return invalid({ group: "meta.k8s.io", kind: "ListOptions" }, "", [fault]);
}

function readToken(token: string): Bookmark {
  try {
    const bookmark = JSON.parse(Buffer.from(token, "base64url").toString());
    if (Number.isInteger(bookmark.version) && typeof bookmark.after === "string") return bookmark;
  } catch {
    // A token that cannot be parsed is refused below.
  }
  throw badRequest("invalid continue token");
}
