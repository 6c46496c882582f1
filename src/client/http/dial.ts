import { once } from "node:events";
import { isIP, type Socket, connect as tcpConnect } from "node:net";
import { checkServerIdentity, connect as tlsConnect } from "node:tls";
import { ConnectionError, messageOf } from "../../api/errors.ts";
import type { Clock } from "../../time/clock.ts";
import { Scope, type Signal } from "../../time/scope.ts";
import type { Endpoint } from "../auth/cluster-access.ts";
import type { Credential } from "../auth/credentials.ts";
import { hostOf, portOf, tunnel } from "./proxy.ts";

const CONNECT_TIMEOUT = 30_000;
const HANDSHAKE_TIMEOUT = 10_000;
const KEEP_ALIVE = 30_000;

export interface DialOptions {
  endpoint: Endpoint;
  credential: Credential;
  /** For ALPN, best first. */
  protocols: string[];
  clock: Clock;
  signal: Signal;
}

/** Opens a socket to the server, through its proxy if it has one, and with TLS unless its URL is `http:`. */
export async function dial({ endpoint, credential, protocols, clock, signal }: DialOptions): Promise<Socket> {
  const { server, proxy } = endpoint;
  const host = hostOf(server);
  const scope = new Scope(signal).expireAfter(clock, CONNECT_TIMEOUT, () => new Error("no answer in 30s"));
  let socket: Socket | undefined;
  try {
    socket = proxy ? await tunnel(proxy, server, scope) : tcpConnect(portOf(server), host);
    if (socket.connecting) await once(socket, "connect", { signal: scope.toAbortSignal() });
    socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE);
    if (server.protocol === "http:") return socket;

    scope.expireAfter(clock, HANDSHAKE_TIMEOUT, () => new Error("no TLS handshake in 10s"));
    const name = endpoint.tlsServerName ?? host;
    socket = tlsConnect({
      socket,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
      rejectUnauthorized: !endpoint.insecureSkipTlsVerify,
      ALPNProtocols: protocols,
      ca: endpoint.ca,
      cert: credential.cert,
      key: credential.key,
    });
    await once(socket, "secureConnect", { signal: scope.toAbortSignal() });
    return socket;
  } catch (error) {
    socket?.destroy();
    const route = proxy ? ` through the proxy ${proxy.host}` : "";
    const why = messageOf(scope.aborted ? scope.reason : error);
    throw new ConnectionError(`cannot reach the API server at ${server.origin}${route}: ${why}`, { maybeSent: false });
  } finally {
    scope.dispose();
  }
}
