import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { connect, Node, Pod } from "trimtab";
import { describe, expect, test } from "vitest";
import { trimtab } from "./support/cli.ts";
import { folderWith, sandbox } from "./support/helpers.ts";
import { addPod, namesOf } from "./support/objects.ts";
import { listen } from "./support/servers.ts";

const POD_GC = "--controllers=pod-garbage-collector-controller";

async function clusterWithFinished(...names) {
  const cluster = await sandbox();
  for (const [at, name] of names.entries()) {
    await addPod(cluster.client, name, { phase: "Succeeded", finishedAt: 1000 * (at + 1) });
  }
  return {
    client: cluster.client,
    flags: [`--kubeconfig=${await cluster.kubeconfig()}`, "--status-address=127.0.0.1:0"],
  };
}

test("--help lists the flags with their defaults, and --version the version", async () => {
  expect(await trimtab(["run", "--help"]).ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("--terminated-pod-gc-threshold=12500"),
  });
  expect(await trimtab(["--version"]).ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\d+\.\d+\.\d+\n$/),
  });
});

test("run collects by a config file and flags, under KCM's short name, and stops cleanly", async () => {
  const { client, flags } = await clusterWithFinished("a", "b", "c");
  const config = folderWith({ "c.yaml": "controllers: [podgc]\npodGC: {terminatedPodGCThreshold: 2}" })("c.yaml");
  const running = trimtab(["run", "--config", config, "--terminated-pod-gc-threshold", "1", ...flags]);
  await running.says(/"name":"b"/);
  const { code, stdout, stderr } = await running.stop();
  expect([code, stdout, await namesOf(client, Pod)]).toEqual([0, "", ["c"]]);
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).level),
  ).toEqual(Array(4).fill("info"));
});

test.for([
  [
    "text",
    /^would delete pod default\/a \(terminated\): 2 finished pods are more than the 1 of terminatedPodGCThreshold.*\n$/,
  ],
  [
    "json",
    /^\{"controller":"pod-garbage-collector-controller","kind":"Pod","namespace":"default","name":"a","action":"delete".*\}\n$/,
  ],
])("--dry-run prints what would go as %s, and deletes nothing", async ([format, printed]) => {
  const { client, flags } = await clusterWithFinished("a", "b");
  const running = trimtab(["run", POD_GC, "--terminated-pod-gc-threshold=1", "--dry-run", "-o", format, ...flags]);
  await running.says(/"listed":1,"msg":"dry run: that is all for now/);
  expect([(await running.stop()).stdout, await namesOf(client, Pod)]).toEqual([
    expect.stringMatching(printed),
    ["a", "b"],
  ]);
});

describe("bad input gets one message, no stack trace, and deletes nothing", () => {
  test.for([
    [[], /^trimtab: --controllers: name each controller to run, out of: pod-garbage-collector-controller/],
    [["--controllers=*"], /name each controller/],
    [["--controllers=pod-gc"], /got "pod-gc".*Did you mean pod-garbage-collector-controller\?/],
    [[POD_GC, "--dryrun"], /--dryrun: unknown flag. Did you mean --dry-run\?/],
    [
      [POD_GC, "--kube-api-qps=-5", "--leader-elect-lease-duration=5s"],
      /2 faults.*\n.*--kube-api-qps: got "-5".*\n.*--leader-elect-lease-duration: 5s must be longer/,
    ],
    [[POD_GC, "--config=missing.yaml"], /cannot read the config file missing.yaml: .*no such file/],
    [[POD_GC, "--kubeconfig=missing"], /cannot read the kubeconfig missing: .*no such file/],
    [[POD_GC, "--sandbox"], /takes no kubeconfig/],
  ])("%j", async ([args, message]) => {
    const { client, flags } = await clusterWithFinished("a", "b");
    const { code, stdout, stderr } = await trimtab(["run", "--terminated-pod-gc-threshold=1", ...flags, ...args]).ended;
    expect(stderr).toMatch(message);
    expect([code, stdout, /^\s+at /m.test(stderr), await namesOf(client, Pod)]).toEqual([2, "", false, ["a", "b"]]);
  });

  test("a server that cannot be reached", async () => {
    const server = createServer();
    const { port } = await listen(server);
    server.close();
    const config = {
      "current-context": "c",
      contexts: [{ name: "c", context: { cluster: "c" } }],
      clusters: [{ name: "c", cluster: { server: `https://127.0.0.1:${port}` } }],
    };
    const { code, stderr } = await trimtab(["run", POD_GC, `--kubeconfig=${folderWith({ config })("config")}`]).ended;
    expect([code, stderr]).toEqual([
      1,
      `trimtab: cannot reach the API server at https://127.0.0.1:${port}: connect ECONNREFUSED 127.0.0.1:${port}\n`,
    ]);
  });
});

describe("run --sandbox", () => {
  test("shows a controller at work, serves its cluster, ignores the user's kubeconfig, and leaves nothing behind", async () => {
    const path = folderWith({ "home/.kube/config": "not: [valid", "tmp/.keep": "" });
    const running = trimtab(["run", "--sandbox"], {
      HOME: path("home"),
      KUBECONFIG: path("home/.kube/config"),
      TMPDIR: path("tmp"),
    });
    await running.says(/retention rule "demo".*action=delete/);
    const [, kubeconfig] = /export KUBECONFIG=(.*)/.exec(running.stderr);
    const client = await connect({ kubeconfig });
    expect([(await namesOf(client, Node)).length, statSync(kubeconfig).mode & 0o777]).toEqual([7, 0o600]);
    expect(running.stderr).not.toMatch(/ (warn|error) /);
    expect([(await running.stop("SIGINT")).code, readdirSync(path("tmp"))]).toEqual([0, [".keep"]]);
  });

  test("writes its kubeconfig where asked, but never over someone else's", async () => {
    const path = folderWith({ mine: "precious" });
    expect(await trimtab(["run", "--sandbox", "--write-kubeconfig", path("mine")]).ended).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("it exists"),
    });
    const running = trimtab(["run", "--sandbox", "--write-kubeconfig", path("new")]);
    await running.says(/The sandbox is up/);
    expect(existsSync(path("new"))).toBe(true);
    await running.stop();
    expect([readdirSync(path()), readFileSync(path("mine"), "utf8")]).toEqual([["mine"], "precious"]);
  });
});
