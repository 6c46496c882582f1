import { kubeconfigWith, userWithPlugin } from "./kubeconfigs.ts";
import { certificate, connectProxy, eitherScheme } from "./servers.ts";

const authority = await certificate("authority");
const serving = await certificate("server", { ca: authority, altNames: ["127.0.0.1", "::1"] });
const alice = await certificate("alice", { ca: authority });

const CA = { "certificate-authority-data": btoa(authority.cert) };
const INSECURE = { "insecure-skip-tls-verify": true };
const CERTIFICATE = { "client-certificate-data": btoa(alice.cert), "client-key-data": btoa(alice.key) };
const BASIC = `Basic ${btoa("me:p@ss")}`;

const plain = { scheme: "http", url: "/version" };
const secure = { scheme: "https", url: "/version", authorization: "Bearer t" };
const forwarded = (origin) => ({ scheme: "http", url: `${origin}/version` });

/**
 * Ways to write a cluster's address, and the request for `/version` that then `arrives`, if the address is accepted.
 * PORT stands for the server's port. The user has the token "t" unless `user` says otherwise.
 * A case with `proxied` has a `proxy-url`, so that it can name any host and still stay on loopback.
 */
export const ADDRESS_CASES = [
  { server: "127.0.0.1:PORT", what: "alone", arrives: plain },
  {
    server: "http://127.0.0.1:PORT",
    what: "with TLS settings that clash",
    cluster: { ...CA, ...INSECURE },
    arrives: plain,
  },
  { server: "127.0.0.1:PORT", what: "with a client certificate", user: CERTIFICATE, arrives: plain },
  { server: "127.0.0.1:PORT", what: "with a password", user: { username: "me", password: "p@ss" }, arrives: plain },
  { server: "127.0.0.1:PORT", what: "with a plugin", user: userWithPlugin("process.exit(1)"), arrives: plain },
  { server: "127.0.0.1:PORT", what: "with an auth-provider", user: { "auth-provider": { name: "x" } }, arrives: plain },
  { server: "127.0.0.1:PORT", what: "with impersonation", user: { as: "bob" }, arrives: { ...plain, as: "bob" } },
  { server: "localhost:PORT", what: "alone", arrives: plain },
  { server: "127.0.0.1:PORT/", what: "alone", arrives: plain },
  { server: "127.0.0.1:PORT/prefix", what: "alone" },
  { server: "//127.0.0.1:PORT", what: "alone" },
  { server: "cluster.test", what: "by proxy", proxied: true, arrives: forwarded("http://cluster.test") },
  { server: "cluster.test:443", what: "by proxy", proxied: true, arrives: forwarded("http://cluster.test:443") },
  { server: "[::1]:8080", what: "by proxy", proxied: true, arrives: forwarded("http://[::1]:8080") },
  { server: "HTTP://127.0.0.1:PORT", what: "with a CA", cluster: CA, arrives: plain },
  { server: "http://me:p%40ss@127.0.0.1:PORT", what: "alone", arrives: { ...plain, authorization: BASIC } },
  ...[
    { server: "HTTPS://127.0.0.1:PORT", arrives: secure },
    { server: "https://127.0.0.1:PORT//", arrives: secure },
    { server: "https://127.0.0.1:PORT/a/?b=c#d", arrives: { ...secure, url: "/a/version" } },
    { server: "https://127.0.0.1:PORT//a%2Fb//c/../d//", arrives: { ...secure, url: "/a/b/d/version" } },
    { server: "https://me:p%40ss@127.0.0.1:PORT", arrives: { ...secure, authorization: BASIC } },
    { server: "tcp://127.0.0.1:PORT" },
  ].map((it) => ({ ...it, what: "with a CA", cluster: CA })),
  {
    server: "https://127.0.0.1:PORT",
    what: "with a tls-server-name in brackets",
    cluster: { ...CA, "tls-server-name": "[::1]" },
    arrives: secure,
  },
];

/** kubectl takes these for plain HTTP, and so cannot reach the server that they describe. */
export const TLS_WITHOUT_SCHEME = [
  { server: "127.0.0.1:PORT", what: "with a CA", cluster: CA, arrives: secure },
  { server: "127.0.0.1:PORT", what: "with insecure-skip-tls-verify", cluster: INSECURE, arrives: secure },
  { server: "127.0.0.1:PORT/a", what: "with a CA", cluster: CA, arrives: { ...secure, url: "/a/version" } },
];

/** Starts a case's server. Gives its kubeconfig, and the list to which each request is added. */
export async function serveAddressCase({ server, cluster, user = { token: "t" }, proxied }) {
  const arrived = [];
  const { port } = await eitherScheme(serving, ({ socket, url, headers }, response) => {
    arrived.push({
      scheme: socket.encrypted ? "https" : "http",
      // kubectl adds a timeout to its query.
      url: url.replace(/\?timeout=\w+$/, ""),
      authorization: headers.authorization,
      as: headers["impersonate-user"],
    });
    response.setHeader("content-type", "application/json").end('{ "gitVersion": "v1.34.0" }');
  });
  const proxy = proxied && { "proxy-url": `http://127.0.0.1:${(await connectProxy(port)).port}` };
  return { arrived, kubeconfig: kubeconfigWith({ server: server.replace("PORT", port), ...cluster, ...proxy }, user) };
}
