import { Agent, type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import type { Signal } from "../../time/scope.ts";
import type { Endpoint } from "../auth/cluster-access.ts";
import type { WireResponse } from "../transport.ts";
import { connectionLost, type Link, type LinkRequest } from "./link.ts";
import { forwardingProxyOf, headersForProxy } from "./proxy.ts";

/** Kept-alive HTTP/1.1 connections, for front ends that offer nothing newer. */
export class Http1Link implements Link {
  readonly hasRoom = true;
  isClosed = false;
  readonly #server: URL;
  readonly #forwardingProxy: URL | undefined;
  readonly #agent = new Agent({ keepAlive: true, keepAliveMsecs: 30_000, maxFreeSockets: 64 });

  constructor(endpoint: Endpoint, first: Socket, dial: () => Promise<Socket>) {
    this.#server = endpoint.server;
    this.#forwardingProxy = forwardingProxyOf(endpoint);
    const unused = [first.on("error", () => {}).unref()];
    Object.assign(this.#agent, {
      createConnection(_options: unknown, done: (error: Error | null, socket?: Socket) => void): void {
        const socket = unused.pop();
        (socket && !socket.destroyed ? Promise.resolve(socket.ref()) : dial()).then((it) => done(null, it), done);
      },
    });
  }

  send({ method, path, headers, body, signal }: LinkRequest): Promise<WireResponse> {
    // Node sends a DELETE's body with no framing unless it is given the length.
    const framing = body ? { "content-length": Buffer.byteLength(body) } : {};
    const proxy = this.#forwardingProxy;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const sending = request({
        agent: this.#agent,
        method,
        path: proxy ? this.#server.origin + path : path,
        headers: { host: this.#server.host, ...headers, ...framing, ...(proxy && headersForProxy(proxy)) },
      });
      const cancel = (): void => {
        reject(signal.reason);
        sending.destroy();
      };
      signal.addEventListener("abort", cancel);
      sending
        .on("close", () => signal.removeEventListener("abort", cancel))
        .on("error", (error) => reject(connectionLost(this.#server, error)))
        .on("response", (reply) =>
          resolve({ status: reply.statusCode ?? 0, headers: reply.headers, body: this.#read(reply, signal) }),
        )
        .end(body);
    });
  }

  close(): void {
    this.isClosed = true;
    this.#agent.destroy();
  }

  async *#read(reply: IncomingMessage, signal: Signal): AsyncGenerator<Buffer> {
    try {
      yield* reply;
    } catch (error) {
      signal.throwIfAborted();
      throw connectionLost(this.#server, error);
    }
  }
}
