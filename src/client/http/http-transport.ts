import { TLSSocket } from "node:tls";
import { ConnectionError } from "../../api/errors.ts";
import type { Clock } from "../../time/clock.ts";
import { Scope } from "../../time/scope.ts";
import { unlessAborted } from "../../time/wait.ts";
import type { ClusterAccess, Endpoint, Environment } from "../auth/cluster-access.ts";
import { basicAuthorization, type Credential, Credentials } from "../auth/credentials.ts";
import { bodyOf, readBody, type Transport, type WireRequest, type WireResponse } from "../transport.ts";
import { dial } from "./dial.ts";
import { Http1Link } from "./http1-link.ts";
import { Http2Link } from "./http2-link.ts";
import type { Link } from "./link.ts";
import { proxyFromEnvironment } from "./proxy-environment.ts";
import { loginOf, pathPrefixOf } from "./urls.ts";

/** The one pool of connections to a cluster, for one identity. */
export class HttpTransport implements Transport {
  readonly host: string;
  readonly #endpoint: Endpoint;
  readonly #pathPrefix: string;
  /** Sent with every request. */
  readonly #fixedHeaders: Record<string, string | string[]>;
  readonly #credentials: Credentials;
  readonly #clock: Clock;
  #links: Link[] = [];
  #dials = new Scope();
  #dialing: Promise<void> | undefined;
  /** The client certificate that the open links were made with. */
  #cert: string | undefined;

  constructor({ endpoint, user }: ClusterAccess, clock: Clock, env: Environment) {
    this.host = endpoint.server.host;
    this.#endpoint = { ...endpoint, proxy: endpoint.proxy ?? proxyFromEnvironment(endpoint.server, env) };
    this.#pathPrefix = pathPrefixOf(endpoint.server);
    // As in kubectl, a password in the server's URL is always sent, and takes the place of the user's token.
    const login = loginOf(endpoint.server);
    this.#fixedHeaders = { ...user.impersonate, ...(login && { authorization: basicAuthorization(login) }) };
    // As in kubectl, the user's credentials never travel in the clear.
    this.#credentials = new Credentials(endpoint.server.protocol === "https:" ? user : {}, clock, env);
    this.#clock = clock;
  }

  async send(request: WireRequest): Promise<WireResponse> {
    const credential = await unlessAborted(this.#credentials.current(), request.signal);
    const response = await this.#sendAs(credential, request);
    if (response.status !== 401) return response;
    const refusal = await readBody(response);
    const replacement = await unlessAborted(this.#credentials.replace(credential), request.signal);
    if (replacement) return this.#sendAs(replacement, request);
    return { ...response, body: bodyOf(refusal) };
  }

  close(): void {
    this.#credentials.close();
    this.#closeLinks();
  }

  async #sendAs(credential: Credential, request: WireRequest): Promise<WireResponse> {
    if (credential.cert !== this.#cert) this.#closeLinks();
    this.#cert = credential.cert;
    const { authorization } = credential;
    const headers = { ...request.headers, ...(authorization && { authorization }), ...this.#fixedHeaders };
    const path = this.#pathPrefix + request.path;
    for (let refusals = 0; ; ) {
      const link = this.#links.find(({ hasRoom }) => hasRoom);
      if (link) {
        request.beforeSend?.();
        try {
          return await link.send({ ...request, path, headers });
        } catch (error) {
          // A server that is closing the connection, as it does after a 401, refuses new streams unread.
          const wasUnread = link instanceof Http2Link && error instanceof ConnectionError && !error.maybeSent;
          if (!wasUnread || ++refusals > 1) throw error;
          continue;
        }
      }
      this.#dialing ??= this.#addLink(credential).finally(() => {
        this.#dialing = undefined;
      });
      await unlessAborted(this.#dialing, request.signal);
    }
  }

  async #addLink(credential: Credential): Promise<void> {
    const { server } = this.#endpoint;
    const options = { endpoint: this.#endpoint, credential, clock: this.#clock, signal: this.#dials };
    const socket = await dial({ ...options, protocols: ["h2", "http/1.1"] });
    const link =
      socket instanceof TLSSocket && socket.alpnProtocol === "h2"
        ? new Http2Link(server, socket, this.#clock)
        : new Http1Link(this.#endpoint, socket, () => dial({ ...options, protocols: ["http/1.1"] }));
    this.#links = [...this.#links.filter(({ isClosed }) => !isClosed), link];
  }

  #closeLinks(): void {
    this.#dials.abort(new Error("the connection was no longer wanted"));
    this.#dials = new Scope();
    for (const link of this.#links.splice(0)) link.close();
  }
}
