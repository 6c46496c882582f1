import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, formatTime, Lease, Node, Pod, UnauthorizedError } from "trimtab";
import { startControlPlane } from "trimtab/testing";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { inParallel } from "../../bench/fixtures.ts";
import { chartAccount } from "../support/chart.ts";
import { trimtab } from "../support/cli.ts";
import { folderWith } from "../support/helpers.ts";
import { addNode, addPod, namesOf, ownedBy } from "../support/objects.ts";
import { accountWith, tokenFor } from "../support/plane.ts";
import { relay } from "../support/servers.ts";

const POD_GC = "--controllers=pod-garbage-collector-controller";
const HOUR = 3_600_000;

let plane;
let client;
/** The kubeconfig of the chart's account. */
let charted;
beforeAll(async () => {
  plane = await startControlPlane();
  client = plane.client;
  charted = await chartAccount(plane, [POD_GC], "trimtab");
  await addNode(client, "n");
});
afterAll(() => plane.stop());
beforeEach(async () => {
  for (const pod of (await client.list(Pod)).items) {
    await client.patch(Pod, pod, { merge: { metadata: { finalizers: null } } });
    await client.delete(Pod, pod, { gracePeriodSeconds: 0 });
  }
});

const run = (kubeconfig, ...flags) =>
  trimtab(["run", `--kubeconfig=${kubeconfig}`, POD_GC, "--status-address=127.0.0.1:0", ...flags]);
const left = () => namesOf(client, Pod.select({}));
const eventually = (check) => vi.waitFor(check, { timeout: 100_000, interval: 200 });
const statusOf = (running, path) => fetch(`${/"status":"(http[^"]*)"/.exec(running.stderr)[1]}/${path}`);

/** `done-N` finishes after `done-(N-1)`. */
const addFinished = (from, to) =>
  inParallel(to - from, 16, (at) =>
    addPod(client, `done-${from + at}`, { node: "n", phase: "Succeeded", finishedAt: (1 + from + at) * 1000 }),
  );

test("of 2,001 finished pods, a threshold of 1 leaves exactly the newest", async () => {
  await addFinished(0, 2001);
  const running = trimtab([
    "run",
    "--kubeconfig",
    charted,
    "--leader-elect=false",
    POD_GC,
    "--terminated-pod-gc-threshold=1",
  ]);
  await running.says(/(action.:.delete[^\n]*\n[^\n]*){2000}/);
  const { code, stderr } = await running.stop();
  expect([code, await left(), stderr.match(/"level":"(warn|error)".*/g)]).toEqual([0, ["done-2000"], null]);
});

describe("with no wrong delete and no missed one, it survives", () => {
  const SURVIVORS = ["done-297", "done-298", "done-299", "running"];
  const THRESHOLD = "--terminated-pod-gc-threshold=3";

  /** Starts a sweep that is slow enough to be interrupted, and waits until it is under way. */
  async function midSweep(kubeconfig, ...flags) {
    await addPod(client, "running", { node: "n", phase: "Running" });
    await addFinished(0, 200);
    const running = run(kubeconfig, THRESHOLD, "--kube-api-qps=40", "--kube-api-burst=10", ...flags);
    await running.says(/(action.:.delete[^\n]*\n[^\n]*){20}/);
    return running;
  }

  async function expectRightEnding(running) {
    await eventually(async () => expect(await left()).toEqual(SURVIVORS));
    await eventually(async () => expect((await statusOf(running, "readyz")).status).toBe(200));
    expect([(await running.stop()).code, await left()]).toEqual([0, SURVIVORS]);
  }

  async function behindRelay() {
    const wire = await relay(Number(new URL(plane.url).port));
    const { user } = JSON.parse(readFileSync(charted, "utf8")).users[0];
    return { wire, kubeconfig: await plane.writeKubeconfig(user, { server: `https://127.0.0.1:${wire.port}` }) };
  }

  test("an API server restart", async () => {
    const running = await midSweep(charted, "--leader-elect-lease-duration=70s", "--leader-elect-renew-deadline=60s");
    await plane.stopApiServer();
    await eventually(async () => expect(await (await statusOf(running, "readyz")).text()).toMatch(/^watch pods: /m));
    await plane.startApiServer();
    await addFinished(200, 300);
    await expectRightEnding(running);
  });

  test("an outage in mid-sweep, having missed deletions that bring the count under the threshold", async () => {
    const { wire, kubeconfig } = await behindRelay();
    await addFinished(0, 400);
    const flags = [
      "--terminated-pod-gc-threshold=200",
      "--pod-gc-sweeps=terminated",
      "--kube-api-qps=40",
      "--kube-api-burst=5",
    ];
    const running = run(kubeconfig, "--leader-elect=false", ...flags);
    await running.says(/(action.:.delete[^\n]*\n[^\n]*){20}/);
    wire.refuse(true);
    await inParallel(200, 16, (at) => client.delete(Pod, { name: `done-${200 + at}` }));
    // A restarted server has no history from before it started.
    await plane.stopApiServer();
    await plane.startApiServer();
    const before = await left();
    wire.refuse(false);
    await running.says(/the watch of .+ broke.*the watch of .+ is back/s);
    await addFinished(400, 601 - before.length);
    // Exactly one is over the threshold now.
    await eventually(async () => expect(await left()).toHaveLength(200));
    await running.stop();
    const after = await left();
    expect([after.length, before.filter((name) => !after.includes(name)).length]).toEqual([200, 1]);
  });

  test("a frozen connection, and keeps its Lease through it", async () => {
    const { wire, kubeconfig } = await behindRelay();
    const running = await midSweep(kubeconfig);
    wire.freeze();
    await addFinished(200, 300);
    await running.says(/did not answer a ping/);
    await expectRightEnding(running);
  });

  test("a token rotation", async () => {
    const issueToken = () => tokenFor(plane, { namespace: "kube-system", name: "trimtab" });
    const [first, second] = [await issueToken(), await issueToken()];
    const tokenFile = folderWith({ token: first.token })("token");
    const running = await midSweep(await plane.writeKubeconfig({ tokenFile }));
    writeFileSync(tokenFile, second.token);
    await first.revoke();
    const revoked = await connect({ kubeconfig: await plane.writeKubeconfig({ token: first.token }) });
    await eventually(() => expect(revoked.request("/api")).rejects.toThrow(UnauthorizedError));
    await addFinished(200, 300);
    await expectRightEnding(running);
    expect(running.stderr).not.toMatch(/"level":"(warn|error)"|eyJ/);
  });

  test("a kill of the leader, whose warm standby finishes the sweep", async () => {
    const timing = [
      "--leader-elect-lease-duration=10s",
      "--leader-elect-renew-deadline=8s",
      "--leader-elect-retry-period=500ms",
    ];
    const leader = await midSweep(charted, ...timing, "--kube-api-qps=5");
    const standby = run(charted, THRESHOLD, ...timing);
    await standby.says(/standing by/);
    expect([standby.stderr.includes("delete"), (await statusOf(standby, "readyz")).status]).toEqual([false, 200]);
    await leader.stop("SIGKILL");
    expect((await left()).length).toBeGreaterThan(SURVIVORS.length);
    await addFinished(200, 300);
    await expectRightEnding(standby);
    expect((await client.get(Lease, { namespace: "kube-system", name: "trimtab" })).spec.holderIdentity).toBe("");
  });
});

test.for([
  [
    "missing rights",
    [{ apiGroups: [""], resources: ["pods"], verbs: ["list", "watch", "delete"] }],
    /^trimtab: missing rights on .*\n {2}list, watch, get nodes\n {2}patch pods\/status in all namespaces\n$/,
  ],
  ["a token that is refused", undefined, /^trimtab: the API server at .* refused our credentials.*\n$/],
])("%s: one message, and nothing is deleted", async ([, rules, message]) => {
  await addFinished(0, 3);
  const { token } = rules ? await (await accountWith(plane, "limited", rules))() : { token: "wrong" };
  const kubeconfig = await plane.writeKubeconfig({ token });
  await eventually(async () => {
    const { code, stderr } = await run(kubeconfig, "--leader-elect=false", "--terminated-pod-gc-threshold=1").ended;
    expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
  });
  expect(await left()).toHaveLength(3);
});

/** A pod's age goes by the server's own stamps, so those are set back as well. */
async function addAged(name, options) {
  const pod = await addPod(client, name, options);
  const { metadata } = await client.get(Pod.select({ metadata: { managedFields: true } }), pod);
  const managedFields = metadata.managedFields.map((entry) => ({ ...entry, time: formatTime(options.finishedAt) }));
  // The server ignores a write that changes nothing but those times.
  await client.patch(Pod, pod, { merge: { metadata: { managedFields, annotations: { aged: "" } } } });
}

test("a half-written rule is previewed and deletes nothing, and the whole one spares kept pods after its wait", async () => {
  const finishedAt = Date.now() - HOUR;
  const kept = { labels: { app: "report", keep: "" } };
  await addAged("report", { phase: "Succeeded", finishedAt, metadata: { labels: { app: "report" } } });
  await addAged("kept-orphan", { phase: "Succeeded", finishedAt, node: "gone", metadata: kept });
  await addAged("bystander", { phase: "Succeeded", finishedAt });
  await addPod(client, "from-9999", {
    phase: "Succeeded",
    finishedAt: Date.UTC(9999, 0),
    metadata: { labels: { app: "report" } },
  });
  const file = folderWith({ "c.yaml": "{}\n" })("c.yaml");
  const running = run(charted, `--config=${file}`, "--leader-elect=false");
  await running.says(/caches are synced/);
  const rules = "    rules:\n    - { selector: keep, keep: true }\n    - maxAge: 1s\n";
  writeFileSync(file, `podGC:\n  retention:\n    minAge: 0s\n${rules}`);
  await running.says(/default\/bystander: retention rule 1[^\n]*would delete 3 more pods/);
  const status = await trimtab(["status", `--status-address=${/"status":"([^"]+)"/.exec(running.stderr)[1]}`]).ended;
  expect(status.stdout).toMatch(
    /in effect in \d+s if the file stays the same: podGC.retention.minAge, podGC.retention.rules/,
  );
  // The rest of the rule comes late enough for the orphan's quarantine to end before the wait does.
  await sleep(9000);
  appendFileSync(file, "      selector: app=report\n");
  await running.says(/would delete 2 more pods/);
  expect(await left()).toHaveLength(4);
  await eventually(async () => expect(await left()).toEqual(["bystander", "kept-orphan"]));
  expect([(await running.stop()).code, await left()]).toEqual([0, ["bystander", "kept-orphan"]]);
});

test("the example's retention rules delete exactly what their dry run lists", async () => {
  const ago = (hours) => Date.now() - hours * HOUR;
  await addPod(client, "on-a-slow-clock", { phase: "Succeeded", finishedAt: ago(48) });
  await addAged("old", { phase: "Succeeded", finishedAt: ago(2) });
  await addAged("young", { phase: "Succeeded", finishedAt: ago(0.5) });
  await addAged("pinned", {
    phase: "Succeeded",
    finishedAt: ago(2),
    metadata: { labels: { "example.com/keep": "" } },
  });
  await addAged("job", { phase: "Succeeded", finishedAt: ago(2), metadata: ownedBy("Job", "j") });
  await addAged("evicted", { phase: "Failed", reason: "Evicted", finishedAt: ago(0.5) });
  for (const at of [1, 2, 3, 4]) {
    await addAged(`web-${at}`, { phase: "Failed", finishedAt: ago(at), metadata: ownedBy("ReplicaSet", "web") });
  }
  const before = await left();
  const dry = run(charted, "--config=examples/retention.yaml", "--dry-run", "-o", "json");
  await dry.says(/(retention rule[^\n]*\n[^\n]*){3}/);
  const listed = (await dry.stop()).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).name);
  expect([listed.toSorted(), await left()]).toEqual([["evicted", "old", "web-4"], before]);
  const real = run(charted, "--config=examples/retention.yaml");
  await eventually(async () => expect(await left()).toEqual(before.filter((name) => !listed.includes(name))));
  expect((await real.stop()).code).toBe(0);
});

test("given the same cluster as kube-controller-manager, it leaves the same pods in the same state", async () => {
  async function play(start) {
    const own = await startControlPlane();
    onTestFinished(() => own.stop());
    const look = { metadata: { finalizers: ["example.com/look"] } };
    const taints = [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }];
    const add = (name, more) => addPod(own.client, name, more);
    const addTerminating = async (name, more) => own.client.delete(Pod, await add(name, more));
    await addNode(own.client, "up", { taints });
    await addNode(own.client, "down", { ready: "Unknown", taints });
    for (const [at, name] of ["a", "b", "c"].entries()) {
      await add(name, { node: "up", phase: "Succeeded", finishedAt: (at + 1) * 1000 });
    }
    await add("d-evicted", { node: "up", phase: "Failed", reason: "Evicted", finishedAt: 9000 });
    await add("stays", { node: "down", phase: "Running" });
    await addTerminating("terminating-on-up", { node: "up", phase: "Running" });
    await addTerminating("terminating-on-down", { node: "down", phase: "Running" });
    await add("orphan", { node: "gone", phase: "Running" });
    const sweep = async (threshold, isDone) => {
      const running = start(own, `--terminated-pod-gc-threshold=${threshold}`);
      await eventually(async () => expect(isDone((await own.client.list(Pod)).items)).toBe(true));
      await running.stop();
    };
    await sweep(2, (pods) => pods.length <= 5);

    // KCM counts held pods and we do not, so these meet no threshold.
    await add("held-orphan", { node: "gone", phase: "Running", ...look });
    await addTerminating("held-on-down", { node: "down", phase: "Running", ...look });
    await addTerminating("held-unscheduled", look);
    await sweep(
      0,
      (pods) =>
        pods.length <= 7 &&
        pods.every(({ metadata }) => !metadata.finalizers || metadata.deletionGracePeriodSeconds === 0),
    );
    expect(await namesOf(own.client, Node)).toEqual(["down", "up"]);
    return (await own.client.list(Pod)).items.map(({ metadata, status }) => [
      metadata.name,
      metadata.deletionGracePeriodSeconds,
      status.phase,
      status.observedGeneration,
      status.conditions?.map(({ type, status, reason, observedGeneration }) => [
        type,
        status,
        reason,
        observedGeneration,
      ]),
    ]);
  }
  const [ours, theirs] = await Promise.all([
    play((own, flag) => run(own.kubeconfig, flag)),
    play((own, flag) => own.startControllerManager([POD_GC, flag])),
  ]);
  expect(ours).toEqual(theirs);
  expect(ours.map(([name]) => name)).toEqual([
    "b",
    "c",
    "held-on-down",
    "held-orphan",
    "held-unscheduled",
    "stays",
    "terminating-on-up",
  ]);
});
