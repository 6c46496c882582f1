/**
 * A cluster's `server`. With no scheme it is plain HTTP, as in kubectl, unless the cluster has TLS settings.
 * kubectl ignores those, and so cannot reach the server that they describe.
 */
export function serverUrlOf(text: string, hasTlsSettings: boolean): URL {
  if (text.includes("://")) return urlOf("server", text, ["https", "http"]);
  if (hasTlsSettings) return urlOf("server", `https://${text}`, ["https"]);
  const url = URL.parse(`http://${text}`);
  if (url?.pathname === "/" && !text.startsWith("/")) return url;
  throw new Error(
    `server is "${withoutLogin(text)}": expected a host and port alone, or a URL that starts with https:// or http://`,
  );
}

export function proxyUrlOf(text: string): URL {
  return urlOf("proxy-url", text, ["http", "https", "socks5"]);
}

function urlOf(key: string, text: string, schemes: string[]): URL {
  const url = URL.parse(text);
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new Error(`${key} is "${withoutLogin(text)}": expected a URL that starts with ${schemes.join(":// or ")}://`);
}

function withoutLogin(text: string): string {
  return text.replace(/^(\w+:\/\/)?.*@/s, "$1");
}
