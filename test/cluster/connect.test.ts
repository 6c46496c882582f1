import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { connect, Namespace, Secret } from "trimtab";
import { startControlPlane } from "trimtab/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { requireBinary } from "../../src/testing/binaries.ts";
import { ADDRESS_CASES, serveAddressCase } from "../support/address-cases.ts";
import { kubectlFor, ROOT } from "../support/cli.ts";
import { folderWith } from "../support/helpers.ts";
import { folderOfNode } from "../support/install-control-plane.ts";
import { kubeconfigWith, probing, userWhoLogsIn, userWithPlugin } from "../support/kubeconfigs.ts";
import { certificate, connectProxy } from "../support/servers.ts";
import { HOOK_TRUST_CASES, TRUST_CASES, titled } from "../support/trust-cases.ts";

const folder = mkdtempSync(join(tmpdir(), "trimtab-test-"));
let plane;
let port;
let token;
beforeAll(async () => {
  // The one API server presents each case's certificates to the callers that ask for that case's name.
  const apiServerFlags = TRUST_CASES.map(({ serverName, serving }) => {
    const file = join(folder, serverName);
    writeFileSync(`${file}.crt`, serving.cert);
    writeFileSync(`${file}.key`, serving.key);
    return `--tls-sni-cert-key=${file}.crt,${file}.key:${serverName}`;
  });
  plane = await startControlPlane({ apiServerFlags });
  port = Number(new URL(plane.url).port);
  token = JSON.parse(readFileSync(plane.kubeconfig, "utf8")).users[0].user.token;
});
afterAll(async () => {
  await plane?.stop();
  rmSync(folder, { recursive: true });
});

/** "ok", or what kubectl complained of. */
const kubectlOutcome = (kubeconfig, command = "get --raw /version") =>
  kubectlFor(
    kubeconfig,
    folder,
  )(command).then(
    () => "ok",
    ({ stderr }) => stderr,
  );

async function connectWith(kubeconfig) {
  const client = await connect({ kubeconfig });
  onTestFinished(() => client.close());
  return client;
}

/** Starts a program that sees no kubeconfig or proxy but those in its arguments. */
function start(command, args) {
  const child = spawn(command, args, { cwd: ROOT, env: { HOME: folder }, stdio: ["ignore", "pipe", "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const printed = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (printed[name] += text));
  return { printed, ended: once(child, "close") };
}

describe("certificate authorities", () => {
  const kubeconfigFor = ({ serverName, ca }) =>
    kubeconfigWith(
      { server: plane.url, "tls-server-name": serverName, "certificate-authority-data": btoa(ca) },
      { token },
    );

  async function expectVerdicts(major, cases, jobs) {
    const node = join(folderOfNode(major), "node");
    const { stdout } = await promisify(execFile)(node, probing(...jobs), { cwd: ROOT, env: {} });
    const lines = stdout.split("\n");
    expect(cases.map(({ what }, index) => [what, lines[index]])).toEqual(
      cases.map(({ what, refusal }) => [what, expect.stringMatching(refusal ?? /^ok$/)]),
    );
  }

  test.for(titled(TRUST_CASES))("kubectl gives the verdict that we expect when the CA is %s", async ([, trust]) => {
    expect(await kubectlOutcome(kubeconfigFor(trust))).toMatch(trust.refusal ? /x509/ : /^ok$/);
  });

  test.for([20, 24])("on Node %i, the client gives kubectl's verdict on each", async (major) => {
    const jobs = TRUST_CASES.map((trust) => ({ kubeconfig: kubeconfigFor(trust) }));
    await expectVerdicts(major, TRUST_CASES, jobs);
  });

  test.for([20, 24])("on Node %i, a drain hook gives kubectl's verdict on each ca.crt", async (major) => {
    const jobs = HOOK_TRUST_CASES.map(async ({ ca, serverName }) => {
      const draft = { metadata: { generateName: "hook-" }, stringData: { "ca.crt": ca, token } };
      const { metadata } = await plane.client.create(Secret, draft);
      return { kubeconfig: plane.kubeconfig, hook: { port, serverName, secret: metadata.name } };
    });
    await expectVerdicts(major, HOOK_TRUST_CASES, await Promise.all(jobs));
  });

  test("an HTTPS proxy under an intermediate in the cluster's bundle is trusted, as by kubectl", async () => {
    const middle = await certificate("middle", { ca: await certificate("root"), isCa: true });
    const proxy = await connectProxy(port, await certificate("proxy", { ca: middle, altNames: ["127.0.0.1"] }));
    const cluster = {
      server: plane.url,
      "certificate-authority-data": btoa(readFileSync(plane.caFile, "utf8") + middle.cert),
      "proxy-url": `https://127.0.0.1:${proxy.port}`,
    };
    const kubeconfig = kubeconfigWith(cluster, { token });
    expect(await kubectlOutcome(kubeconfig)).toBe("ok");
    expect(await (await connectWith(kubeconfig)).request("/version")).toMatchObject({ major: "1" });
    expect(proxy.asked.map(({ url }) => url)).toEqual([`127.0.0.1:${port}`, `127.0.0.1:${port}`]);
  });
});

describe.for([
  [
    "kubectl",
    (kubeconfig) => start(requireBinary("kubectl"), ["--kubeconfig", kubeconfig, "get", "--raw", "/version"]),
  ],
  ["Trimtab", (kubeconfig) => start(process.execPath, probing({ kubeconfig }))],
])("an exec plugin under %s", ([, askForVersion]) => {
  test("shows its prompt while it waits, and never its token", async () => {
    const loggedIn = folderWith()("logged-in");
    const { printed, ended } = askForVersion(await plane.writeKubeconfig(userWhoLogsIn(token, loggedIn)));
    await vi.waitFor(() => expect(printed.stderr).toContain("WXYZ"), 60_000);
    writeFileSync(loggedIn, "");
    await ended;
    expect(printed).toEqual({ stdout: expect.stringMatching(/^ok\n$|"gitVersion"/), stderr: "Enter the code WXYZ: " });
  });

  test("that fails shows its complaint and its exit code, and never its token", async () => {
    const user = userWithPlugin(`issue("${token}"); console.error("log in first"); process.exitCode = 3`);
    const { printed, ended } = askForVersion(await plane.writeKubeconfig(user));
    await ended;
    expect(printed.stderr).toMatch(/^log in first\n/);
    expect(printed.stdout + printed.stderr).toMatch(/(exit code|ended with) 3/);
    expect(printed.stdout + printed.stderr).not.toContain(token);
  });
});

describe("addresses", () => {
  test.for(ADDRESS_CASES)("kubectl sends what we expect to the server $server $what", async (address) => {
    const { kubeconfig, arrived } = await serveAddressCase(address);
    // Unlike `get --raw`, this command keeps the server's path prefix.
    const outcome = await kubectlOutcome(kubeconfig, "version");
    expect(outcome).toMatch(address.arrives ? /^ok$/ : /must be a URL or a host:port pair|unsupported protocol/);
    expect(arrived).toEqual(address.arrives ? [address.arrives] : []);
  });

  test("a server with no scheme reaches the cluster through kubectl proxy, as kubectl does", async () => {
    const { printed } = start(requireBinary("kubectl"), ["--kubeconfig", plane.kubeconfig, "proxy", "--port=0"]);
    await vi.waitFor(() => expect(printed.stdout).toMatch(/127\.0\.0\.1:\d+\n/), 60_000);
    const kubeconfig = kubeconfigWith({ server: /127\.0\.0\.1:\d+/.exec(printed.stdout)[0] });
    const { metadata } = await (await connectWith(kubeconfig)).get(Namespace, { name: "default" });
    expect(await kubectlFor(kubeconfig, folder)("get namespace default -o jsonpath={.metadata.uid}")).toBe(
      metadata.uid,
    );
  });

  test("the API server's own port with a CA and no scheme works, though kubectl fails on it", async () => {
    const kubeconfig = await plane.writeKubeconfig({ token }, { server: `127.0.0.1:${port}` });
    expect(await kubectlOutcome(kubeconfig)).toMatch(/BadRequest|connection reset/);
    expect(await (await connectWith(kubeconfig)).request("/version")).toMatchObject({ major: "1" });
  });
});
