import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { isIP, type Socket } from "node:net";
import ipaddr from "ipaddr.js";
import { InputError } from "../../api/errors.ts";
import type { Signal } from "../../time/scope.ts";
import { abortable } from "../../time/wait.ts";
import type { Environment } from "../auth/cluster-access.ts";

/** The host without an IPv6 address's brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port) || ({ "https:": 443, "socks5:": 1080 }[url.protocol] ?? 80);
}

/** The proxy that kubectl would take from the environment for this server. */
export function proxyFromEnvironment(server: URL, env: Environment): URL | undefined {
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy) return undefined;
  const host = hostOf(server);
  if (host === "localhost" || (isIP(host) && ipaddr.process(host).range() === "loopback")) return undefined;
  const exceptions = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  if (exceptions.some((entry) => isExcepted(host, portOf(server), entry.trim()))) return undefined;
  const text = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (URL.canParse(text) && /^(https?|socks5h?):/i.test(text)) return new URL(text);
  throw new InputError(`${variable} is not an http://, https:// or socks5:// URL`);
}

function isExcepted(host: string, port: number, entry: string): boolean {
  if (entry === "*") return true;
  const address = isIP(host) ? ipaddr.process(host) : undefined;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const [, name = entry, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? [];
  if (name === "" || (onlyPort && Number(onlyPort) !== port)) return false;
  if (isIP(name)) return address?.toString() === ipaddr.process(name).toString();
  if (address) return false;
  // "example.com" covers itself and its subdomains; ".example.com" and "*.example.com" only the subdomains.
  const suffix = name.replace(/^\*\./, ".");
  return suffix.startsWith(".") ? host.endsWith(suffix) : host === suffix || host.endsWith(`.${suffix}`);
}

/** A TCP connection to the server, through the proxy. */
export async function tunnel(proxy: URL, server: URL, signal: Signal): Promise<Socket> {
  const [username, password] = [proxy.username, proxy.password].map(decodeURIComponent);
  const [host, port] = [hostOf(proxy), portOf(proxy)];
  if (proxy.protocol.startsWith("socks")) {
    const { SocksClient } = await import("socks");
    const destination = { host: hostOf(server), port: portOf(server) };
    const via = { host, port, type: 5, userId: username, password } as const;
    const connecting = SocksClient.createConnection({ command: "connect", proxy: via, destination });
    return abortable(signal, (resolve, reject) => {
      // The library's errors carry the proxy's password.
      connecting.then(
        ({ socket }) => (signal.aborted ? socket.destroy() : resolve(socket)),
        (error) => reject(new Error(error.message)),
      );
    });
  }
  const authority = `${server.hostname}:${portOf(server)}`;
  const headers: Record<string, string> = { host: authority };
  if (username) headers["proxy-authorization"] = `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  const send = proxy.protocol === "https:" ? httpsRequest : httpRequest;
  const servername = isIP(host) ? "" : host;
  return abortable(signal, (resolve, reject) => {
    const request = send({ host, port, servername, method: "CONNECT", path: authority, headers, agent: false });
    request.on("error", reject).on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return resolve(socket);
      socket.destroy();
      reject(new Error(`the proxy answered HTTP ${statusCode}`));
    });
    request.end();
    return () => void request.destroy();
  });
}
