import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { quote } from "shell-quote";
import { describe, expect, onTestFinished, test } from "vitest";
import { AWS_HOST, awsStandIn } from "./support/aws-stand-in.ts";
import { ROOT, trimtab } from "./support/cli.ts";
import { folderWith } from "./support/helpers.ts";
import { connectProxy, listen, socksProxy } from "./support/servers.ts";

const HOUR = 3_600_000;
const argsFor = (command, profile) => ["eks", command, "-f", "examples/eksctl.yaml", `--profile=${profile}`];
const plan = (aws, profile, env = {}) => trimtab(argsFor("plan", profile), { ...aws.env, ...env }).ended;
const PLANNED = { code: 0, stdout: expect.stringContaining("Update 1 of cluster prod"), stderr: "" };

describe("proxies and authorities", () => {
  test.for([
    ["keys", []],
    ["role", ["AssumeRole"]],
    ["web", ["AssumeRoleWithWebIdentity"]],
    ["sso", ["/token", "/federation/credentials"]],
  ])("every call of the profile %s goes through HTTPS_PROXY and trusts AWS_CA_BUNDLE", async ([profile, signIn]) => {
    const aws = await awsStandIn();
    const proxy = await connectProxy(aws.server.port);
    expect(await plan(aws, profile, { HTTPS_PROXY: `http://me:secret@127.0.0.1:${proxy.port}` })).toEqual(PLANNED);
    expect(aws.calls).toEqual([...signIn, "/clusters/prod", "/cluster-versions", "/cluster-versions"]);
    const tunnel = { url: `${AWS_HOST}:${aws.server.port}`, authorization: `Basic ${btoa("me:secret")}` };
    expect(proxy.asked).toEqual(Array(aws.server.connections).fill(tunnel));
  });

  test.for([
    ["socks5", (aws) => socksProxy(aws.server.port)],
    ["https", (aws) => connectProxy(aws.server.port, aws.tls)],
  ])("a proxy may speak %s", async ([scheme, start]) => {
    const aws = await awsStandIn();
    const proxy = await start(aws);
    expect(await plan(aws, "role", { https_proxy: `${scheme}://${AWS_HOST}:${proxy.port}` })).toEqual(PLANNED);
    expect(proxy.connections).toBeGreaterThanOrEqual(aws.server.connections);
  });

  test("a host in NO_PROXY is reached directly", async () => {
    const aws = await awsStandIn();
    const proxy = await connectProxy(aws.server.port);
    expect(await plan(aws, "role", { HTTPS_PROXY: `127.0.0.1:${proxy.port}`, NO_PROXY: ".localhost" })).toEqual(
      PLANNED,
    );
    expect(proxy.connections).toBe(0);
  });

  test("a lost connection to the proxy is retried, and its refusal is told without the password", async () => {
    const aws = await awsStandIn();
    const answers = ["", "HTTP/1.1 407 Who are you\r\n\r\n"];
    const proxy = await listen(createServer().on("connect", (_request, socket) => socket.end(answers.shift())));
    const { code, stderr } = await plan(aws, "keys", { HTTPS_PROXY: `http://me:secret@127.0.0.1:${proxy.port}` });
    expect({ code, tries: proxy.connections, calls: aws.calls }).toEqual({ code: 1, tries: 2, calls: [] });
    expect(stderr).toBe(
      `trimtab: cannot describe cluster prod: cannot reach AWS at ${aws.env.AWS_ENDPOINT_URL} through the proxy 127.0.0.1:${proxy.port}: the proxy answered HTTP 407\n`,
    );
  });

  test("the profile's ca_bundle is trusted, unless AWS_CA_BUNDLE names another", async () => {
    const [aws, other] = [await awsStandIn(), await awsStandIn()];
    expect(await plan(aws, "own-bundle", { AWS_CA_BUNDLE: "" })).toEqual(PLANNED);
    expect(await plan(aws, "own-bundle", { AWS_CA_BUNDLE: other.env.AWS_CA_BUNDLE })).toMatchObject({ code: 1 });
  });

  test.for(["keys", "role"])("the profile %s sends nothing to a server that it does not trust", async (profile) => {
    const aws = await awsStandIn();
    expect(await plan(aws, profile, { AWS_CA_BUNDLE: "" })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/certificate.*name a file with that authority in AWS_CA_BUNDLE\n$/),
    });
    expect(aws.calls).toEqual([]);
  });

  test("a bad bundle or proxy is refused by the variable's name", async () => {
    const aws = await awsStandIn();
    const path = folderWith({ notes: "no certificate" });
    for (const [env, message] of [
      [{ AWS_CA_BUNDLE: path("missing") }, /^trimtab: AWS_CA_BUNDLE is ".*missing", which cannot be read/],
      [{ AWS_CA_BUNDLE: path("notes") }, /^trimtab: AWS_CA_BUNDLE is ".*notes": expected a file of certificates/],
      [{ HTTPS_PROXY: "ftp://127.0.0.1" }, /^trimtab: HTTPS_PROXY is not an http/],
    ]) {
      expect(await plan(aws, "role", env)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
    }
    expect(aws.server.connections).toBe(0);
  });
});

describe("a wrong clock", () => {
  test.for([HOUR / 4, -HOUR / 4])("STS and EKS are each asked again with their own time, %d ms ahead", async (skew) => {
    const aws = await awsStandIn({ skew });
    expect(await plan(aws, "role")).toEqual(PLANNED);
    expect(aws.calls.slice(0, 5).join(" ")).toBe(
      "AssumeRole AssumeRole /clusters/prod /clusters/prod /cluster-versions",
    );
  });

  test("a refusal for another reason still ends the command", async () => {
    const aws = await awsStandIn({ skew: HOUR });
    aws.eks.next = Array(9).fill({ on: "clusters", status: 403, type: "AccessDeniedException" });
    expect(await plan(aws, "keys")).toMatchObject({ code: 1, stderr: expect.stringContaining("AccessDenied") });
    expect(aws.calls).toHaveLength(2);
  });
});

/** Runs the CLI on a real terminal, by util-linux's `script`, and types each answer when its question shows. */
async function onTerminal(args, env, answers) {
  const command = quote([process.execPath, "dist/cli/main.js", ...args]);
  const child = spawn("script", ["-qec", command, "/dev/null"], { cwd: ROOT, env: { ...env, PATH: process.env.PATH } });
  onTestFinished(() => void child.kill("SIGKILL"));
  let screen = "";
  let questions = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
    if (/(MFA code for phone:|\[y\/N]) $/.test(screen)) child.stdin.write(`${answers[questions++] ?? ""}\n`);
  });
  const [code] = await once(child, "close");
  return { code, questions, screen };
}

describe("a profile with MFA", () => {
  test("with no terminal, the error names the device, and AWS is not called", async () => {
    const aws = await awsStandIn();
    expect(await plan(aws, "mfa")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^trimtab: the AWS profile needs a code from the MFA device phone.*not a terminal/),
    });
    expect(aws.calls).toEqual([]);
  });

  describe.runIf(process.platform === "linux")("on a terminal", () => {
    test.for([
      ["through a whole apply", "mfa", {}],
      ["while STS fails", "mfa", { stsFailures: 4 }],
      ["when by our clock the session has already ended", "after-mfa", { skew: -2 * HOUR }],
    ])("the code is asked for once %s", async ([, profile, options]) => {
      const aws = await awsStandIn({ codes: ["123456"], ...options });
      const ended = await onTerminal(argsFor("apply", profile), aws.env, ["123 456", "yes"]);
      expect(ended).toMatchObject({ code: 0, questions: 2 });
      expect({ updates: aws.eks.sent.length, unusedCodes: aws.codes }).toEqual({ updates: 2, unusedCodes: [] });
    });

    test("a session that AWS ends during an update is renewed with a new code", async () => {
      const aws = await awsStandIn({ codes: ["111111", "222222"] });
      aws.eks.next = [{ on: "update-config", meanwhile: () => aws.expired.push("session-1") }];
      const ended = await onTerminal(argsFor("apply", "mfa"), aws.env, ["111111", "yes", "222222"]);
      expect(ended).toMatchObject({ code: 0, questions: 3 });
      expect({ updates: aws.eks.sent.length, signedBy: aws.signedBy }).toEqual({ updates: 2, signedBy: "session-2" });
    });

    test.for([
      ["a wrong code", "mfa", ["654321"], 1, /trimtab: .*that MFA code is wrong \(AccessDenied, HTTP 403\)\s*$/],
      ["what is no code", "mfa", ["yes"], 2, /trimtab: expected the six digits .*\s*$/],
      ["a missing source profile", "mfa-from-nothing", [], 1, /^trimtab: .*Could not load credentials.*\s*$/],
    ])("%s gets one clear error", async ([, profile, answers, code, message]) => {
      const aws = await awsStandIn({ codes: ["123456"] });
      expect(await onTerminal(argsFor("plan", profile), aws.env, answers)).toEqual({
        code,
        questions: answers.length,
        screen: expect.stringMatching(message),
      });
    });
  });
});
