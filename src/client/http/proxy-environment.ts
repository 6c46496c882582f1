import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { InputError } from "../../api/errors.ts";
import type { Environment } from "../auth/cluster-access.ts";
import { hostOf, portOf } from "./urls.ts";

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
