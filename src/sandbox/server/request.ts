import { messageOf } from "../../api/errors.ts";
import { isRecord, nestsDeeperThan } from "../../api/objects.ts";
import type { WireRequest, WireResponse } from "../../client/transport.ts";
import { parseJson } from "../../documents/json.ts";
import { parseYamlBody } from "../../documents/yaml-body.ts";
import type { JsonObject } from "../json.ts";
import type { ServedKind } from "../kinds/rules.ts";
import { badRequest, fault, invalid, Refusal } from "../refusal.ts";
import { decodeProtobufBody } from "./protobuf-body.ts";

export const LARGEST_BODY = 3 * 1024 * 1024;
const DEEPEST_BODY = 200;

export interface ServerRequest extends Pick<WireRequest, "path" | "keeps" | "signal"> {
  method: string;
  headers: Record<string, string | string[] | undefined>;
  body?: string | Buffer | undefined;
}

export interface Reply {
  code: number;
  /** Sent as JSON, unless it is text or a stream of lines. */
  body: object | string | AsyncIterable<Buffer>;
  /** @internal */
  events?: WireResponse["events"];
}

export interface ResourcePath {
  apiVersion: string;
  plural: string;
  namespace: string | undefined;
  name: string | undefined;
  subresource: string | undefined;
}

/** Undefined for a path that names no resource. */
export function parseResourcePath(pathname: string): ResourcePath | undefined {
  const [, core, grouped, rest] = /^\/(?:api\/([^/]+)|apis\/([^/]+\/[^/]+))\/(.+?)\/?$/.exec(pathname) ?? [];
  if (!rest) return undefined;
  const steps = rest.split("/").map((step) => (step.includes("%") ? decodeURIComponent(step) : step));
  const isInNamespace =
    steps[0] === "namespaces" && steps.length > 2 && steps[2] !== "status" && steps[2] !== "finalize";
  const [plural = "", name, ...subresource] = isInNamespace ? steps.slice(2) : steps;
  const namespace = isInNamespace ? steps[1] : undefined;
  return {
    apiVersion: (core ?? grouped) as string,
    plural,
    namespace,
    name,
    subresource: subresource.join("/") || undefined,
  };
}

/** A request for one kind. */
export class Call {
  readonly kind: ServedKind;
  readonly namespace: string | undefined;
  /** Empty for a request on the collection. */
  readonly name: string;
  readonly subresource: string | undefined;
  readonly query: URLSearchParams;
  readonly request: ServerRequest;
  /** Sent back in Warning headers. */
  readonly warnings: string[] = [];
  isDryRun = false;

  constructor(
    kind: ServedKind,
    path: Pick<ResourcePath, "namespace" | "name" | "subresource">,
    query: URLSearchParams,
    request: ServerRequest,
  ) {
    this.kind = kind;
    this.namespace = path.namespace;
    this.name = path.name ?? "";
    this.subresource = path.subresource;
    this.query = query;
    this.request = request;
    this.noteDryRun(query.getAll("dryRun"));
  }

  get contentType(): string {
    return String(this.request.headers["content-type"] ?? "application/json").replace(/\s*;.*/, "");
  }

  get manager(): string {
    return (
      this.query.get("fieldManager") ||
      String(this.request.headers["user-agent"] ?? "").replace(/\/.*/, "") ||
      "unknown"
    );
  }

  noteDryRun(values: unknown[]): void {
    if (values.some((value) => value !== "All")) {
      throw invalid({ group: "meta.k8s.io", kind: "Options" }, "", [
        fault("dryRun", values, 'supported values: "All"', "NotSupported"),
      ]);
    }
    this.isDryRun = values.length > 0;
  }

  flag(name: string): boolean {
    return !["0", "false"].includes(this.query.get(name)?.toLowerCase() ?? "0");
  }

  count(name: string): number | undefined {
    const text = this.query.get(name);
    if (text && !/^-?\d{1,15}$/.test(text)) throw badRequest(`${name} is "${text}", and must be a whole number`);
    return text ? Number(text) : undefined;
  }

  /** The body, in whichever of JSON, YAML and protobuf it came. */
  body(): unknown {
    const { body = "" } = this.request;
    const type = this.contentType;
    if (type === "application/vnd.kubernetes.protobuf") return decodeProtobufBody(Buffer.from(body));
    if (!/[/+](json|yaml)$/.test(type)) {
      throw new Refusal(415, "UnsupportedMediaType", `the body's type, ${type}, is not JSON or YAML`);
    }
    const text = body.toString();
    try {
      const parsed = type.endsWith("json") ? parseJson(text) : parseYamlBody(text);
      if (nestsDeeperThan(DEEPEST_BODY, parsed)) {
        throw new Error(`it nests deeper than the sandbox's limit of ${DEEPEST_BODY} levels`);
      }
      return parsed;
    } catch (error) {
      throw badRequest(`cannot parse the body: ${error instanceof SyntaxError ? "it is not JSON" : messageOf(error)}`);
    }
  }

  objectBody(): JsonObject {
    const body = this.body();
    if (!isRecord(body)) throw badRequest("the body must be an object");
    return body;
  }
}
