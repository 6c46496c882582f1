import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { ConnectionError, messageOf, TimeoutError } from "../../api/errors.ts";
import type { Clock } from "../../time/clock.ts";
import { Scope, type Signal } from "../../time/scope.ts";
import type { Endpoint } from "../auth/cluster-access.ts";
import type { Credential } from "../auth/credentials.ts";
import { CertificateRefusedError, handshake, type Trust } from "./handshake.ts";
import { forwardingProxyOf, httpTunnel, isSocks, socksTunnel } from "./proxy.ts";
import { hostOf, portOf, withoutBrackets } from "./urls.ts";

const CONNECT_TIMEOUT = 30_000;
const HANDSHAKE_TIMEOUT = 10_000;
const KEEP_ALIVE = 30_000;

export interface DialOptions {
  endpoint: Endpoint;
  credential: Credential;
  /** The protocols to offer by ALPN, best first. */
  protocols: string[];
  /** What an error calls the server. Default: "the API server". */
  peer?: string;
  clock: Clock;
  signal: Signal;
}

/** Opens a socket for requests to the server, through its proxy if it has one, and with TLS unless its URL is `http:`. */
export async function dial(options: DialOptions): Promise<Socket> {
  const { endpoint, credential, protocols, peer = "the API server", clock, signal } = options;
  const { server, proxy } = endpoint;
  const scope = new Scope(signal).expireAfter(clock, CONNECT_TIMEOUT, () => new TimeoutError("no answer in 30s"));
  try {
    const socket = proxy ? await openThrough(proxy, options, scope) : await openTcp(server, scope);
    socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE);
    if (server.protocol === "http:") return socket;

    scope.expireAfter(clock, HANDSHAKE_TIMEOUT, () => new TimeoutError("no TLS handshake in 10s"));
    const name = withoutBrackets(endpoint.tlsServerName ?? server.hostname);
    return await handshake(socket, { name, trust: endpoint, credential, protocols, signal: scope.toAbortSignal() });
  } catch (error) {
    const route = proxy ? ` through the proxy ${proxy.host}` : "";
    const cause = scope.aborted ? scope.reason : error;
    const message = `cannot reach ${peer} at ${server.origin}${route}: ${messageOf(cause)}`;
    throw new ConnectionError(message, { maybeSent: false, cause });
  } finally {
    scope.dispose();
  }
}

async function openTcp(url: URL, scope: Scope): Promise<Socket> {
  const socket = connect(portOf(url), hostOf(url));
  try {
    await once(socket, "connect", { signal: scope.toAbortSignal() });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function openThrough(proxy: URL, options: DialOptions, scope: Scope): Promise<Socket> {
  const { endpoint } = options;
  if (isSocks(proxy)) return socksTunnel(proxy, endpoint.server, scope);
  const socket = await (proxy.protocol === "https:" ? openHttpsProxy(proxy, options, scope) : openTcp(proxy, scope));
  return forwardingProxyOf(endpoint) ? socket : httpTunnel(socket, proxy, endpoint.server, scope);
}

/**
 * kubectl checks an HTTPS proxy against the cluster's authority alone, which shuts out a company's proxy in front of a
 * private cluster. So the system's authorities count too. Node takes one set for a handshake, hence the second try.
 */
async function openHttpsProxy(proxy: URL, { endpoint, credential }: DialOptions, scope: Scope): Promise<Socket> {
  const options = { name: hostOf(proxy), credential, protocols: ["http/1.1"], signal: scope.toAbortSignal() };
  const open = async (trust: Trust): Promise<Socket> => handshake(await openTcp(proxy, scope), { ...options, trust });
  if (!endpoint.ca) return open(endpoint);
  try {
    return await open({});
  } catch (error) {
    if (error instanceof CertificateRefusedError) return open(endpoint);
    throw error;
  }
}
