import { ConnectionError, messageOf } from "../../api/errors.ts";
import { Namespace, Pod } from "../../api/kinds.ts";
import { NODE_LEASE_NAMESPACE } from "../../api/nodes.ts";
import { bodyOf, type Transport, type WireResponse } from "../../client/transport.ts";
import { formatJson } from "../../documents/json.ts";
import type { Clock, Random } from "../../time/clock.ts";
import { Scope } from "../../time/scope.ts";
import { badRequest, Refusal } from "../refusal.ts";
import { ACCESS_REVIEW, describeServer } from "./discovery.ts";
import { list } from "./list.ts";
import { type CoresOf, POD_METRICS, podMetrics } from "./pod-metrics.ts";
import { Registry, type RegistryOptions } from "./registry.ts";
import { Call, LARGEST_BODY, parseResourcePath, type Reply, type ServerRequest } from "./request.ts";
import { Storage } from "./storage.ts";
import { noSuchPath, perform } from "./verbs.ts";

const FIRST_NAMESPACES = ["default", NODE_LEASE_NAMESPACE, "kube-public", "kube-system"];
const SYSTEM_PRIORITIES = { "system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000 };

export interface ApiServerOptions extends RegistryOptions {
  clock: Clock;
  random: Random;
  /** The cores that a pod uses, where that is not what its annotations or requests say. */
  coresOf?: CoresOf | undefined;
}

/** A Kubernetes API server in memory. Everyone who reaches it is an administrator. */
export class ApiServer implements Transport {
  readonly host = "sandbox";
  readonly storage: Storage;
  readonly #registry: Registry;
  readonly #coresOf: CoresOf | undefined;
  #isDown = false;

  constructor({ clock, random, coresOf, ...options }: ApiServerOptions) {
    this.#registry = new Registry(clock, random, options);
    this.#coresOf = coresOf;
    this.storage = new Storage(this.#registry);
    const signal = new Scope();
    const create = (path: string, object: object): unknown =>
      this.#answer(
        { method: "POST", path, headers: { "user-agent": "kube-apiserver" }, body: JSON.stringify(object), signal },
        [],
      );
    for (const name of FIRST_NAMESPACES) create(`/api/v1/${Namespace.resource.plural}`, { metadata: { name } });
    for (const [name, value] of Object.entries(SYSTEM_PRIORITIES)) {
      create("/apis/scheduling.k8s.io/v1/priorityclasses", { metadata: { name }, value });
    }
  }

  async send(request: ServerRequest): Promise<WireResponse> {
    request.signal.throwIfAborted();
    if (this.#isDown)
      throw new ConnectionError("cannot reach the sandbox: its API server is down", { maybeSent: false });
    const date = new Date(this.#registry.clock.now()).toUTCString();
    const headers: WireResponse["headers"] = { "content-type": "application/json", date };
    const warnings: string[] = [];
    let reply: Reply;
    try {
      reply = this.#answer(request, warnings);
    } catch (error) {
      const refusal = refusalFor(error);
      const retryAfter = refusal.status.details?.retryAfterSeconds;
      if (retryAfter) headers["retry-after"] = String(retryAfter);
      reply = { code: refusal.status.code, body: refusal };
    }
    if (warnings.length > 0) {
      headers.warning = warnings.map((text) => `299 - ${JSON.stringify(text.replace(/[^ -~]/g, "?"))}`);
    }
    const { code: status, body, events } = reply;
    if (typeof body === "string") return { status, headers: { "content-type": "text/plain" }, body: bodyOf(body) };
    return { status, headers, events, body: Symbol.asyncIterator in body ? body : bodyOf(formatJson(body)) };
  }

  /** Cuts every watch, and refuses connections until `start`. The objects stay, and their history does not. */
  stop(): void {
    this.#isDown = true;
    this.#registry.crash(new ConnectionError("lost the connection to the sandbox: its API server went down"));
  }

  start(): void {
    this.#isDown = false;
  }

  /** Gives a function that restores what is stored now. Call that while the server is stopped. */
  backUp(): () => void {
    return this.#registry.backUp();
  }

  /** The server lives in memory, and holds no connections. */
  close(): void {}

  #answer(request: ServerRequest, warnings: string[]): Reply {
    const { method, path, body = "" } = request;
    if (Buffer.byteLength(body) > LARGEST_BODY) {
      throw new Refusal(413, "RequestEntityTooLarge", `Request entity too large: limit is ${LARGEST_BODY}`);
    }
    const [, pathname = "", search] = /^([^?]*)\??(.*)$/s.exec(path) ?? [];
    const target = parseResourcePath(pathname);
    if (!target) {
      const document = method === "GET" && describeServer(pathname, this.#registry.kinds);
      if (!document) throw noSuchPath(`the sandbox does not serve ${method} ${pathname}`);
      return { code: 200, body: document };
    }
    if (method === "POST" && target.apiVersion === ACCESS_REVIEW.apiVersion && target.plural === ACCESS_REVIEW.plural) {
      return {
        code: 201,
        body: {
          apiVersion: target.apiVersion,
          kind: "SelfSubjectAccessReview",
          metadata: {},
          status: { allowed: true },
        },
      };
    }
    const isMetrics =
      method === "GET" &&
      target.apiVersion === POD_METRICS.apiVersion &&
      target.plural === POD_METRICS.plural &&
      !target.name;
    const kind = this.#registry.kind(isMetrics ? Pod.resource : target);
    if (!kind) throw noSuchPath(`the sandbox has no ${target.plural} in ${target.apiVersion}, built in or defined`);
    const isMisplaced = kind.resource.namespaced ? target.name && !target.namespace : target.namespace !== undefined;
    if (isMisplaced) throw noSuchPath(`${target.plural} are ${kind.resource.namespaced ? "" : "not "}namespaced`);
    const call = new Call(kind, target, new URLSearchParams(search), request);
    try {
      if (isMetrics)
        return {
          code: 200,
          body: podMetrics(list(call, this.#registry).items as Pod[], this.#registry.now(), this.#coresOf),
        };
      return perform(call, this.#registry);
    } finally {
      warnings.push(...call.warnings);
    }
  }
}

function refusalFor(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof URIError) return badRequest("the path is not properly escaped");
  return new Refusal(500, "InternalError", `the sandbox failed: ${messageOf(error)}`);
}
