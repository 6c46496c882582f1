import { once } from "node:events";
import { type IncomingMessage, ServerResponse } from "node:http";
import { createServer as createHttpsServer, type Server as HttpsServer } from "node:https";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import {
  type Client,
  ConnectionLimit,
  type Logger,
  type Manager,
  messageOf,
  type Timer,
  TrimtabError,
  values,
} from "../../index.ts";
import type { Endpoint } from "../nodes/node-status.ts";
import type { Endpoints } from "../nodes/nodes.ts";
import type { KubeletSettings } from "../settings.ts";
import { inSlice } from "../slices.ts";
import { Authorizer } from "./auth.ts";
import { CertificateSource } from "./certificates.ts";
import { codeFor, HttpError } from "./http-error.ts";
import { isInTurn, watchForPipelining } from "./pipelining.ts";
import { Quotas } from "./quotas.ts";
import { Routes, type RoutesOptions } from "./routes.ts";

const CERTIFICATE_PERIOD = 60_000;
/** Connections that may await their first review, beyond two for each node. */
const UNAUTHENTICATED_CONNECTIONS = 200;
/** Connections that one authorized caller may have, beyond two for each node. This is above the limit on streams. */
const CONNECTIONS_OF_A_CALLER = 1500;

interface KubeletApiOptions extends Omit<RoutesOptions, "clock" | "quotas"> {
  manager: Manager;
  settings: KubeletSettings;
  hostIP: string;
}

/** The kubelet's HTTPS API. Each node has a port of its own, since that is all that tells which one a caller means. */
export class KubeletApi implements Endpoints {
  readonly #options: KubeletApiOptions;
  readonly #log: Logger;
  readonly #authorizer: Authorizer;
  readonly #routes: Routes;
  /** This server does not listen. Each node's listener hands its connections to it. */
  readonly #https: HttpsServer;
  readonly #listeners = new Map<string, { server: Server; port: number }>();
  readonly #nodeAt = new Map<number, string>();
  readonly #sockets = new Set<Socket>();
  readonly #unauthenticated = new ConnectionLimit();
  readonly #quotas = new Quotas();
  #opening: Promise<unknown> = Promise.resolve();
  #reload: Timer | undefined;
  #hasStopped = false;

  constructor(options: KubeletApiOptions) {
    const { manager, settings } = options;
    this.#options = options;
    this.#log = manager.log.child({ server: "kubelet" });
    this.#authorizer = new Authorizer(manager.client, settings.allowAnonymous);
    this.#routes = new Routes({ ...options, clock: manager.clock, quotas: this.#quotas });
    // A certificate is asked for and not demanded, so that callers with a token get in too.
    this.#https = createHttpsServer({ requestCert: true, rejectUnauthorized: false, ca: [] })
      .on("secureConnection", watchForPipelining)
      .on("request", (request, response) => void this.#serve(request, response))
      .on("upgrade", (request, socket: Socket, head) => {
        socket.on("error", () => {}).unshift(head);
        void this.#serve(request, undefined);
      });
  }

  async start(client: Client, nodeNames: string[]): Promise<void> {
    const { manager, settings, hostIP } = this.#options;
    const source = new CertificateSource(settings, hostIP, this.#log);
    let loaded = "";
    const load = async (): Promise<void> => {
      const certificates = await source.read(client);
      if (JSON.stringify(certificates) !== loaded) this.#https.setSecureContext(certificates);
      loaded = JSON.stringify(certificates);
    };
    const reloadLater = (): void => {
      if (this.#hasStopped) return;
      this.#reload = manager.clock.after(CERTIFICATE_PERIOD, () =>
        load()
          .catch((error) =>
            this.#log.warn(
              { error: messageOf(error) },
              "could not reload the kubelet API's certificates, so the old ones stay in use",
            ),
          )
          .finally(reloadLater),
      );
    };
    await load();
    reloadLater();
    for (const name of nodeNames) await this.open(name);
  }

  /** Opens a node's port. Calls run one at a time, so that no two nodes choose one port. */
  open(nodeName: string): Promise<Endpoint> {
    const opening = this.#opening.then(async () => {
      const { port } = this.#listeners.get(nodeName) ?? (await this.#listen(nodeName));
      return { address: this.#options.hostIP, port };
    });
    this.#opening = opening.catch(() => {});
    return opening;
  }

  close(nodeName: string): void {
    const { server, port = 0 } = this.#listeners.get(nodeName) ?? {};
    server?.close();
    this.#listeners.delete(nodeName);
    this.#nodeAt.delete(port);
  }

  stop(): void {
    this.#hasStopped = true;
    this.#reload?.cancel();
    for (const name of this.#listeners.keys()) this.close(name);
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(socket: Socket): void {
    this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
    this.#unauthenticated.add(socket, UNAUTHENTICATED_CONNECTIONS + 2 * this.#listeners.size);
    socket.on("error", () => {});
    // A handshake takes a millisecond or more, and hundreds can arrive together. So each waits for a turn of the event
    // loop that has time left.
    socket.once("readable", () => {
      void inSlice(this.#options.manager.clock, () => socket.destroyed || this.#https.emit("connection", socket));
    });
  }

  async #listen(nodeName: string): Promise<{ server: Server; port: number }> {
    if (this.#hasStopped) throw new TrimtabError("the kubelet API has stopped");
    const { host, port: first } = values.address.parse(this.#options.settings.address);
    let wanted = first;
    while (this.#nodeAt.has(wanted)) wanted++;
    const server = createServer({ keepAlive: true }, (socket) => this.#accept(socket));
    await once(server.listen(wanted, host), "listening").catch((error) => {
      throw new TrimtabError(
        `cannot serve the kubelet API of ${nodeName} on ${host ?? ""}:${wanted}: ${messageOf(error)}`,
      );
    });
    server.on("error", (error) =>
      this.#log.warn({ error: error.message }, `could not accept a connection to the kubelet API of node ${nodeName}`),
    );
    const listener = { server, port: (server.address() as AddressInfo).port };
    this.#listeners.set(nodeName, listener);
    this.#nodeAt.set(listener.port, nodeName);
    return listener;
  }

  /** A request to upgrade comes without a response. Never rejects. */
  async #serve(request: IncomingMessage, response: ServerResponse | undefined): Promise<void> {
    const { socket } = request;
    if (!isInTurn(request, response)) return;
    try {
      const nodeName = this.#nodeAt.get(socket.localPort ?? 0);
      const url = URL.parse(request.url ?? "", "https://kubelet");
      if (!nodeName || !url) throw new HttpError(404, "there is no such node");
      const [route = "", ...parts] = url.pathname.split("/").filter(Boolean);
      const caller = await this.#authorizer.admit(request, route, nodeName);
      // What is counted for a connection is given back when it closes, so it must not have closed yet.
      if (socket.destroyed) return;
      if (this.#unauthenticated.has(socket)) {
        this.#quotas.hold(`connections of ${caller}`, CONNECTIONS_OF_A_CALLER + 2 * this.#listeners.size, socket);
        this.#unauthenticated.delete(socket);
      }
      await this.#routes.answer({ request, response, caller, nodeName, route, parts, query: url.searchParams });
    } catch (error) {
      const code = codeFor(error);
      const cause = messageOf((error as Error | undefined)?.cause ?? error);
      this.#log[code === 500 ? "warn" : "debug"](
        { path: request.url?.split("?")[0], code, error: cause },
        "refused a request to the kubelet API",
      );
      refuse(response ?? responseOn(request), code, messageOf(error));
    }
  }
}

function responseOn(request: IncomingMessage): ServerResponse {
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.on("finish", () => request.socket.destroySoon()).assignSocket(request.socket);
  return response;
}

function refuse(response: ServerResponse, code: number, message: string): void {
  if (response.headersSent) response.destroy();
  else response.writeHead(code, { "content-type": "text/plain; charset=utf-8" }).end(`${message}\n`);
}
