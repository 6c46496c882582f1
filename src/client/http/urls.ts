import { unescape as percentDecode } from "node:querystring";
import type { Login } from "../auth/cluster-access.ts";

/** The host without an IPv6 address's brackets. */
export function hostOf(url: URL): string {
  return withoutBrackets(url.hostname);
}

export function withoutBrackets(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port) || ({ "https:": 443, "socks5:": 1080 }[url.protocol] ?? 80);
}

/** What goes before each request's path. As in kubectl, repeated or escaped slashes count as one. */
export function pathPrefixOf(server: URL): string {
  return server.pathname.replace(/(\/|%2f)+/gi, "/").replace(/\/$/, "");
}

/** The user name and password that are written in the URL, if there are any. */
export function loginOf({ username, password }: URL): Login | undefined {
  return username || password ? { username: percentDecode(username), password: percentDecode(password) } : undefined;
}
