import { readFileSync, writeFileSync } from "node:fs";
import { delimiter } from "node:path";
import { describe, expect, test } from "vitest";
import { folderWith } from "../../../test/support/helpers.ts";
import { InputError } from "../../api/errors.ts";
import { VirtualClock } from "../../time/virtual-clock.ts";
import { proxyFromEnvironment } from "../http/proxy-environment.ts";
import { Credentials } from "./credentials.ts";
import { findCluster } from "./find-cluster.ts";

const PEM = "-----BEGIN CERTIFICATE-----\n";
const config = (cluster = {}, user = {}) => ({
  "current-context": "c",
  contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
  clusters: [{ name: "c", cluster: { server: "https://127.0.0.1:1", ...cluster } }],
  users: [{ name: "u", user }],
});

describe("kubeconfigs", () => {
  test("the first file to define a name or the current context wins, and paths resolve against their own file", async () => {
    const path = folderWith({
      "one/config": {
        clusters: config({ server: "https://127.0.0.1:2", "certificate-authority": "ca.crt" }).clusters,
        users: null,
      },
      "one/ca.crt": PEM,
      "two/config": config({}, { tokenFile: "token" }),
      "three/config": { "current-context": "other" },
    });
    const KUBECONFIG = ["missing", "one/config", "", "two/config", "three/config"]
      .map((name) => name && path(name))
      .join(delimiter);
    const { endpoint, user } = await findCluster({}, { KUBECONFIG });
    expect([endpoint.server.port, endpoint.ca, user.token]).toEqual(["2", PEM, { file: path("two/token") }]);
  });

  test("in a pod, the account's token file, authority and namespace are used, and an IPv6 host is bracketed", async () => {
    const path = folderWith({ "ca.crt": PEM, namespace: "ops\n" });
    const { endpoint, user, namespace } = await findCluster(
      {},
      { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "6443" },
      path(),
    );
    expect([endpoint.server.href, endpoint.ca, user, namespace]).toEqual([
      "https://[::1]:6443/",
      PEM,
      { token: { file: path("token") } },
      "ops",
    ]);
  });

  test("a path that is given is never swapped for another", async () => {
    const path = folderWith({ ".kube/config": config() });
    expect((await findCluster({}, { HOME: path() })).namespace).toBe("default");
    await expect(findCluster({ kubeconfig: "" }, { HOME: path() })).rejects.toThrow(/path is empty/);
    await expect(findCluster({}, { HOME: path(), KUBECONFIG: path("gone") })).rejects.toThrow(/gone.*no such file/);
  });

  test.for([
    ["", /no current-context/],
    [{ ...config(), "current-context": "x" }, /no context named "x". Its contexts: c/],
    [config({ server: "ftp://me:hunter2/x@127.0.0.1" }), /server is "ftp:\/\/127.0.0.1": expected a URL/],
    [config({ server: "me:hunter2@127.0.0.1:1/prefix" }), /server is "127.0.0.1:1\/prefix": expected a host and port/],
    [config({ "certificate-authority-data": "aGk=" }), /holds no PEM certificate/],
    [config({}, { "auth-provider": { name: "oidc" } }), /auth-provider "oidc".*use an exec plugin/],
    [config({}, { "client-certificate-data": "aGk=" }), /no client-key/],
    [config({}, { token: ["hunter2"] }), /config:1: users\[0\].user.token must be text/],
    ["users:\n- user:\n    token: hunter2: [\n", /config:3: it is not valid YAML/],
  ])("a bad one gets a message that names the file and the cause, and no secret: %j", async ([content, cause]) => {
    const kubeconfig = folderWith({ config: content })("config");
    const error = await findCluster({ kubeconfig }, {}).catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(cause);
    expect([error.message.includes(kubeconfig), error.message.includes("hunter2")]).toEqual([true, false]);
  });
});

test("a token file is read again after 50 s and after a 401, and a bad read keeps the old token", async () => {
  const file = folderWith({ token: "one\n" })("token");
  const clock = new VirtualClock();
  const credentials = new Credentials({ token: { file } }, clock, {});
  const tokenAfter = async (content, wait) => {
    writeFileSync(file, content);
    await clock.advance(wait);
    return (await credentials.current()).authorization;
  };
  expect([
    await tokenAfter("one\n", 0),
    await tokenAfter("two", "49s"),
    await tokenAfter("two", "1s"),
    await tokenAfter("", "1m"),
  ]).toEqual(["one", "one", "two", "two"].map((token) => `Bearer ${token}`));
  expect(await credentials.replace(await credentials.current())).toBeUndefined();
  writeFileSync(file, "three");
  expect((await credentials.replace(await credentials.current())).authorization).toBe("Bearer three");
});

test("a token given beside a token file serves only until that file has been read", async () => {
  const path = folderWith({ config: config({}, { token: "given", tokenFile: "token" }) });
  const clock = new VirtualClock();
  const credentials = new Credentials((await findCluster({ kubeconfig: path("config") }, {})).user, clock, {});
  expect((await credentials.current()).authorization).toBe("Bearer given");
  for (const content of ["read", ""]) {
    writeFileSync(path("token"), content);
    await clock.advance("1m");
    expect((await credentials.current()).authorization).toBe("Bearer read");
  }
});

describe("exec plugins", () => {
  const apiVersion = "client.authentication.k8s.io/v1";
  const pluginThat = (script, more) => ({
    exec: { apiVersion, command: process.execPath, args: ["-e", script], env: {}, ...more },
  });

  test("one run serves every caller until the credential expires or is refused", async () => {
    const runs = folderWith({ runs: "" })("runs");
    const script = `
      fs.appendFileSync(process.env.RUNS, "x");
      const status = { token: fs.readFileSync(process.env.RUNS, "utf8"), expirationTimestamp: "2030-01-01T01:00:00Z" };
      console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status }));`;
    const clock = new VirtualClock("2030-01-01T00:00:00Z");
    const credentials = new Credentials(pluginThat(script, { env: { RUNS: runs } }), clock, {});
    const [first] = await Promise.all([credentials.current(), credentials.current()]);
    await Promise.all([credentials.replace(first), credentials.replace(first)]);
    await clock.advance("59m");
    expect((await credentials.current()).authorization).toBe("Bearer xx");
    await clock.advance("1m");
    await credentials.current();
    expect(readFileSync(runs, "utf8")).toBe("xxx");
  });

  test.for([
    [pluginThat("", { command: "trimtab-no-such-plugin", installHint: "Ask ops." }), /not installed. Ask ops.$/],
    [pluginThat("", { args: ["hunter2\0"] }), /could not be run \(ERR_INVALID_ARG_VALUE\)$/],
    [pluginThat('console.log("hunter2"); process.exitCode = 3'), /ended with 3.$/],
    [pluginThat('process.stdout.on("error", () => {}).write("hunter2".repeat(200_000))'), /printed over 1 MiB$/],
    [pluginThat('console.log("hunter2")'), /did not print an ExecCredential$/],
    [pluginThat('console.log(JSON.stringify({ apiVersion: "v0", status: { token: "hunter2" } }))'), /answered with v0/],
  ])("a failure is explained, and what it printed is not shown: %#", async ([user, cause]) => {
    const { message } = await new Credentials(user, new VirtualClock(), {}).current().catch((error) => error);
    expect([cause.test(message), message.includes("hunter2")]).toEqual([true, false]);
  });
});

test.for([
  ["api.example.com", "", true],
  ["api.example.com", "*", false],
  ["api.example.com", "other.com, Example.com", false],
  ["example.com", ".example.com", true],
  ["api.example.com", "*.example.com", false],
  ["notexample.com", "example.com", true],
  ["example.com:6443", "example.com:443", true],
  ["example.com", "example.com:443", false],
  ["192.0.2.7", "192.0.2.0/24", false],
  ["192.0.2.7", "198.51.100.0/24,2001:db8::/32,.7", true],
  ["[2001:db8::1]", "2001:db8::/32", false],
  ["[2001:db8::1]", "2001:db8:0::1", false],
  ["localhost", "", false],
  ["127.0.0.2", "", false],
])("whether %s, with NO_PROXY=%j, goes by the proxy is %s", ([host, NO_PROXY, isProxied]) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), { https_proxy: "127.0.0.1:3128", NO_PROXY });
  expect(proxy?.href).toBe(isProxied ? "http://127.0.0.1:3128/" : undefined);
});
