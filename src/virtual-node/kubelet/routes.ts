import type { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { Clock, KubeObject, Pod } from "../../index.ts";
import type { Calls } from "../calls.ts";
import type { TrackedPods } from "../pods/tracked-pods.ts";
import { type Container, InvalidInputError, type Provider, type Terminal, WorkloadNotFoundError } from "../provider.ts";
import { inSlice, inSlices } from "../slices.ts";
import { serveCommand } from "./commands.ts";
import { jsonWithList } from "./documents.ts";
import { HttpError } from "./http-error.ts";
import { logOptionsOf } from "./log-options.ts";
import { serveForwarding } from "./port-forward.ts";
import type { Quotas } from "./quotas.ts";
import { Stats } from "./stats.ts";

export interface RoutesOptions {
  provider: Provider<KubeObject>;
  calls: Calls;
  trackedPods: TrackedPods;
  clock: Clock;
  quotas: Quotas;
}

/** A request whose caller has been authorized. */
export interface Exchange {
  request: IncomingMessage;
  /** Undefined if the request asks to upgrade. */
  response: ServerResponse | undefined;
  caller: string;
  nodeName: string;
  route: string;
  parts: string[];
  query: URLSearchParams;
}

const JSON_TYPE = "application/json";
const TEXT_TYPE = "text/plain; charset=utf-8";
const QUIET_LOG = 1000;

export class Routes {
  readonly #options: RoutesOptions;
  readonly #stats: Stats;

  constructor(options: RoutesOptions) {
    this.#options = options;
    this.#stats = new Stats(options);
  }

  async answer(exchange: Exchange): Promise<void> {
    const { request, response, route, parts } = exchange;
    const isStreaming = ["exec", "attach", "portForward"].includes(route);
    if (request.method !== "GET" && !(isStreaming && request.method === "POST")) {
      throw new HttpError(405, `${request.method} is not served here`);
    }
    if (route === "portForward") return this.#forward(exchange);
    if (isStreaming) return this.#command(exchange);
    if (!response) throw new InvalidInputError("only exec, attach and portForward can be upgraded");
    if (route === "containerLogs") return this.#logs(exchange, response);
    this.#options.quotas.holdRead(exchange.caller, exchange.nodeName, response);
    const [type, pieces] = await this.#document([route, ...parts].join("/"), exchange.nodeName);
    await pipeline(inSlices(this.#options.clock, pieces), response.writeHead(200, { "content-type": type })).catch(
      unlessReaderLeft,
    );
  }

  /**
   * Gives the document in pieces, so that neither a large node nor a slow reader costs more than one piece at a time.
   */
  async #document(path: string, nodeName: string): Promise<[type: string, pieces: Iterable<string>]> {
    const { provider, calls, trackedPods } = this.#options;
    const podList = (items: object[]): Iterable<string> =>
      jsonWithList({ apiVersion: "v1", kind: "PodList", metadata: {} }, "items", items);
    switch (path) {
      case "healthz":
        return [TEXT_TYPE, ["ok"]];
      case "pods":
        return [JSON_TYPE, podList(trackedPods.on(nodeName).map(({ pod }) => pod))];
      case "runningpods": {
        // Only the pods' names are given, since the provider's own copies hold the values of Secrets.
        const held = [...(await calls.make({ method: "listPods" }, (call) => provider.listPods(call)))];
        const ours = held.filter(({ metadata }) => trackedPods.get(metadata.uid)?.nodeName === nodeName);
        return [
          JSON_TYPE,
          podList(ours.map(({ metadata: { uid, name, namespace } }) => ({ metadata: { uid, name, namespace } }))),
        ];
      }
      case "stats/summary":
        this.#require("usage");
        return [JSON_TYPE, await this.#stats.summary(nodeName)];
      case "metrics/resource":
        this.#require("usage");
        return ["text/plain; version=0.0.4; charset=utf-8", await this.#stats.metrics(nodeName)];
      default:
        throw new HttpError(404, "there is no such route");
    }
  }

  async #logs(exchange: Exchange, response: ServerResponse): Promise<void> {
    const { provider, calls, clock, quotas } = this.#options;
    const leaving = new AbortController();
    response.once("close", () => leaving.abort());
    const options = logOptionsOf(exchange.query, clock.now(), leaving.signal);
    const container = this.#containerOf(exchange);
    this.#require("logs");
    quotas.holdStream(container.pod, response);
    const chunks = await calls.make({ method: "logs" }, () => provider.logs?.(container, options));
    const open = (): void => {
      if (response.headersSent) return;
      response.writeHead(200, { "content-type": TEXT_TYPE, "x-content-type-options": "nosniff" }).flushHeaders();
    };
    // The headers wait for the first chunk, so that a generator that fails at once still gets its status code. A
    // follower of a quiet log gets its 200 after a short time anyway.
    const quiet = options.follow ? clock.after(QUIET_LOG, open) : undefined;
    const reader = upTo(options.limitBytes ?? Infinity, chunks ?? [], clock);
    try {
      const first = await reader.next().finally(() => quiet?.cancel());
      open();
      if (!first.done) response.write(first.value);
      await pipeline(reader, response);
    } catch (error) {
      if ((error as Error | undefined)?.name !== "AbortError" || !leaving.signal.aborted) unlessReaderLeft(error);
    } finally {
      await reader.return(undefined);
    }
  }

  #command(exchange: Exchange): void {
    const { provider, clock, quotas } = this.#options;
    const container = this.#containerOf(exchange);
    const command = exchange.query.getAll("command");
    const isExec = exchange.route === "exec";
    this.#require(isExec ? "exec" : "attach");
    if (isExec && command.length === 0) throw new InvalidInputError("give a command");
    const run = async (terminal: Terminal): Promise<number | undefined> => {
      if (isExec) return provider.exec?.(container, command, terminal);
      await provider.attach?.(container, terminal);
      return 0;
    };
    serveCommand({ ...exchange, clock, shares: quotas.holdStream(container.pod, holderOf(exchange)) }, run);
  }

  #forward(exchange: Exchange): void {
    const { provider, calls, clock, quotas } = this.#options;
    const pod = this.#podOf(exchange, 2);
    this.#require("portForward");
    const shares = quotas.holdStream(pod, holderOf(exchange));
    serveForwarding({ ...exchange, clock, shares }, async (port, signal) => {
      const connection = await calls.make({ method: "portForward" }, () => provider.portForward?.(pod, port, signal));
      if (!connection) throw new TypeError("the provider gave no connection");
      return connection;
    });
  }

  /** Finds only a pod of this node, since the caller's right was checked for no other node. */
  #podOf({ parts, nodeName }: Exchange, length: number): KubeObject {
    if (parts.length !== length) throw new HttpError(404, "there is no such route");
    const key = parts.slice(0, 2).join("/");
    const tracked = this.#options.trackedPods.named(key);
    if (tracked?.nodeName !== nodeName) throw new WorkloadNotFoundError(`node ${nodeName} has no pod ${key}`);
    return tracked.pod;
  }

  #containerOf(exchange: Exchange): Container<KubeObject> {
    const pod = this.#podOf(exchange, 3);
    const { containers = [], initContainers = [], ephemeralContainers = [] } = (pod as Pod).spec ?? {};
    const found = [...containers, ...initContainers, ...ephemeralContainers].find(
      (it) => it.name === exchange.parts[2],
    );
    if (!found) throw new WorkloadNotFoundError(`pod ${pod.metadata.name} has no container ${exchange.parts[2]}`);
    return { pod, name: found.name };
  }

  #require(method: keyof Provider): void {
    const { provider } = this.#options;
    if (!provider[method]) throw new HttpError(501, `provider ${provider.name} has no ${method}`);
  }
}

/** What closes when the exchange is over. */
const holderOf = ({ request, response }: Exchange): EventEmitter => response ?? request.socket;

function unlessReaderLeft(error: unknown): void {
  const { code } = (error ?? {}) as NodeJS.ErrnoException;
  if (code !== "ERR_STREAM_PREMATURE_CLOSE" && code !== "ERR_STREAM_UNABLE_TO_PIPE") throw error;
}

async function* upTo(
  limit: number,
  chunks: AsyncIterable<Uint8Array | string> | never[],
  clock: Clock,
): AsyncGenerator<Uint8Array> {
  let left = limit;
  for await (const chunk of chunks) {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    yield await inSlice(clock, () => bytes.subarray(0, left));
    left -= bytes.length;
    if (left <= 0) return;
  }
}
