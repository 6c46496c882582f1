/** Tunnels and forwarding through HTTP and SOCKS5 proxies. */
import { request } from "node:http";
import type { Socket } from "node:net";
import type { Signal } from "../../time/scope.ts";
import { abortable } from "../../time/wait.ts";
import type { Endpoint } from "../auth/cluster-access.ts";
import { basicAuthorization } from "../auth/credentials.ts";
import { hostOf, loginOf, portOf } from "./urls.ts";

export function isSocks(proxy: URL): boolean {
  return proxy.protocol.startsWith("socks");
}

/**
 * The proxy that is to be handed each request, if there is one. As in kubectl, plain HTTP gets no tunnel through an
 * HTTP proxy. Many proxies allow tunnels only to port 443.
 */
export function forwardingProxyOf({ server, proxy }: Endpoint): URL | undefined {
  return proxy && !isSocks(proxy) && server.protocol === "http:" ? proxy : undefined;
}

export function headersForProxy(proxy: URL): Record<string, string> {
  const login = loginOf(proxy);
  return login ? { "proxy-authorization": basicAuthorization(login) } : {};
}

/** Turns a connection to an HTTP proxy into one to the server. A failure closes the socket. */
export async function httpTunnel(socket: Socket, proxy: URL, server: URL, signal: Signal): Promise<Socket> {
  const authority = `${server.hostname}:${portOf(server)}`;
  const headers = { host: authority, ...headersForProxy(proxy) };
  try {
    return await abortable(signal, (resolve, reject) => {
      request({ createConnection: () => socket, method: "CONNECT", path: authority, headers })
        .on("error", reject)
        .on("connect", ({ statusCode }) =>
          statusCode === 200 ? resolve(socket) : reject(new Error(`the proxy answered HTTP ${statusCode}`)),
        )
        .end();
    });
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** A connection to the server, through a SOCKS5 proxy. */
export async function socksTunnel(proxy: URL, server: URL, signal: Signal): Promise<Socket> {
  const { SocksClient } = await import("socks");
  const { username: userId, password } = loginOf(proxy) ?? {};
  const via = { host: hostOf(proxy), port: portOf(proxy), type: 5, userId, password } as const;
  const destination = { host: hostOf(server), port: portOf(server) };
  const connecting = SocksClient.createConnection({ command: "connect", proxy: via, destination });
  return abortable(signal, (resolve, reject) => {
    // The library's errors carry the proxy's password.
    connecting.then(
      ({ socket }) => (signal.aborted ? socket.destroy() : resolve(socket)),
      (error) => reject(new Error(error.message)),
    );
  });
}
