import { createServer } from "node:http";
import { connect } from "trimtab";
import { describe, expect, onTestFinished, test } from "vitest";
import { startNode } from "../../../test/support/cli.ts";
import { folderWith } from "../../../test/support/helpers.ts";
import { kubeconfigWith, probing } from "../../../test/support/kubeconfigs.ts";
import { certificate, connectProxy, listen, socksProxy, tlsServer } from "../../../test/support/servers.ts";
import { TRUST_CASES, titled } from "../../../test/support/trust-cases.ts";
import { systemClock } from "../../time/clock.ts";
import { findCluster } from "../auth/find-cluster.ts";
import { HttpTransport } from "./http-transport.ts";

const root = await certificate("root");
const middle = await certificate("middle", { ca: root, isCa: true });
const sibling = await certificate("sibling", { ca: root, isCa: true });
const onLoopback = (ca) => certificate("server", { ca, altNames: ["127.0.0.1"] });
const answer = (_request, response) => response.end("{}");

/** "ok", or why the server could not be asked. */
async function outcomeOf(options) {
  const client = await connect(options);
  onTestFinished(() => client.close());
  return client.request("/version").then(
    () => "ok",
    ({ message }) => message,
  );
}

describe.for([
  ["HTTP/2", "h2"],
  ["HTTP/1.1", "http/1.1"],
  ["HTTP/2 through an HTTP proxy", "h2", async (port) => `http://127.0.0.1:${(await connectProxy(port)).port}`],
  ["HTTP/1.1 through SOCKS5", "http/1.1", async (port) => `socks5://127.0.0.1:${(await socksProxy(port)).port}`],
])("over %s", ([, protocol, startProxy]) => {
  test.for(titled(TRUST_CASES))("the server gets kubectl's verdict when the CA is %s", async ([, trust]) => {
    const { port } = await tlsServer(protocol, trust.serving, answer);
    const kubeconfig = kubeconfigWith({
      server: `https://127.0.0.1:${port}`,
      "tls-server-name": trust.serverName,
      "certificate-authority-data": btoa(trust.ca),
      "proxy-url": await startProxy?.(port),
    });
    expect(await outcomeOf({ kubeconfig })).toMatch(trust.refusal ?? /^ok$/);
  });
});

test("a pod's ca.crt may be an intermediate", async () => {
  const { port } = await tlsServer("h2", await onLoopback(middle), answer);
  const account = folderWith({ token: "t", namespace: "default", "ca.crt": middle.cert })();
  const env = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(port) };
  const transport = new HttpTransport(await findCluster({}, env, account), systemClock, {});
  expect(await outcomeOf({ transport })).toBe("ok");
});

describe("an HTTPS proxy", () => {
  const CA = { "certificate-authority-data": btoa(middle.cert) };

  async function behindProxy(tls, cluster, user) {
    const { port } = await tlsServer("h2", await onLoopback(middle), answer);
    const proxy = await connectProxy(port, tls);
    const route = { server: `https://127.0.0.1:${port}`, "proxy-url": `https://me:pw@127.0.0.1:${proxy.port}` };
    return { proxy, kubeconfig: kubeconfigWith({ ...route, ...cluster }, user) };
  }

  test("is trusted if the cluster's CA issued its certificate, and is shown the client's certificate", async () => {
    const { cert, key } = await certificate("alice", { ca: root });
    const tls = { ...(await onLoopback(middle)), ca: root.cert, requestCert: true };
    const user = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
    const { kubeconfig } = await behindProxy(tls, CA, user);
    expect(await outcomeOf({ kubeconfig })).toBe("ok");
  });

  test("is trusted if one of the system's authorities issued its certificate, while the API server is not", async () => {
    const company = await certificate("company");
    const serving = await onLoopback(company);
    const behind = await behindProxy(serving, CA);
    const direct = kubeconfigWith({
      server: `https://127.0.0.1:${(await tlsServer("h2", serving, answer)).port}`,
      ...CA,
    });
    const env = { NODE_EXTRA_CA_CERTS: folderWith(company)("cert") };
    const { stdout } = await startNode(probing({ kubeconfig: behind.kubeconfig }, { kubeconfig: direct }), env).ended;
    expect(stdout).toMatch(/^ok\ncannot reach the API server .*: unable to get local issuer/);
  });

  test.for([
    ["is from another CA", () => onLoopback(sibling), /unable to get local issuer/],
    ["has another name", () => certificate("proxy", { ca: middle, altNames: ["192.0.2.1"] }), /does not match/],
  ])("is told nothing if its certificate %s", async ([, issue, refusal]) => {
    const { kubeconfig, proxy } = await behindProxy(await issue(), CA);
    expect(await outcomeOf({ kubeconfig })).toMatch(refusal);
    expect(proxy.asked).toEqual([]);
  });

  test("is not checked under insecure-skip-tls-verify", async () => {
    const { kubeconfig } = await behindProxy(await onLoopback(sibling), { "insecure-skip-tls-verify": true });
    expect(await outcomeOf({ kubeconfig })).toBe("ok");
  });
});

describe("an HTTP proxy", () => {
  test("is handed a plain HTTP request whole, with its own password", async () => {
    const proxy = await connectProxy((await listen(createServer(answer))).port);
    const cluster = { server: "http://cluster.test/prefix", "proxy-url": `http://:100%25@127.0.0.1:${proxy.port}` };
    expect(await outcomeOf({ kubeconfig: kubeconfigWith(cluster) })).toBe("ok");
    expect(proxy.asked).toEqual([
      { url: "http://cluster.test/prefix/version", authorization: `Basic ${btoa(":100%")}` },
    ]);
  });

  test("that refuses a tunnel is named in the error, with its answer", async () => {
    const { port } = await listen(createServer().on("connect", (_, socket) => socket.end("HTTP/1.1 407 No\r\n\r\n")));
    const kubeconfig = kubeconfigWith({ server: "https://cluster.test", "proxy-url": `http://127.0.0.1:${port}` });
    expect(await outcomeOf({ kubeconfig })).toContain(`the proxy 127.0.0.1:${port}: the proxy answered HTTP 407`);
  });
});
