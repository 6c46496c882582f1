import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { promisify } from "node:util";
import { defineKind, Pod, PodDisruptionBudget, ServiceAccount, StatefulSet } from "trimtab";
import { StatefulRollout } from "trimtab/controllers";
import { startCluster } from "trimtab/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { requireBinary } from "../../src/testing/binaries.ts";
import { freePorts } from "../../src/testing/daemon.ts";
import { generatedAccount, helm, runUnderChart, signedInAs } from "../support/chart.ts";
import { trimtab } from "../support/cli.ts";
import { conditionOf } from "../support/helpers.ts";
import { runLoopbackPods } from "../support/loopback-pods.ts";
import { namesOf } from "../support/objects.ts";
import { handlesOn, onDelete, witness } from "../support/rollouts.ts";

const ROLLOUTS = "rollout-controller";
const RUN_FLAGS = [`--controllers=${ROLLOUTS}`, "--leader-elect=false", "--status-address=127.0.0.1:0"];
const namespace = "kube-system";
const ClusterRole = defineKind({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
  plural: "clusterroles",
  namespaced: false,
});

let cluster;
let client;
let port;
/** The names of the pods that have been told to drain, and not to stop. None ever finishes. */
const draining = new Set();

beforeAll(async () => {
  cluster = await startCluster({ real: true, standIns: ["scheduler", "statefulset", "disruption"] });
  client = cluster.client;
  [port] = await freePorts(1);
  await cluster.load(StatefulRollout.definition());
  await runLoopbackPods(cluster, 2, async ({ metadata: { name } }, ip) => {
    const server = createServer(({ method }, response) => {
      draining[method === "DELETE" ? "delete" : "add"](name);
      response.writeHead(202).end();
    });
    await once(server.listen(port, ip), "listening");
    return async () => {
      server.close().closeAllConnections();
      // A real pod takes time to stop, in which the disruption controller sees that its eviction has happened.
      await cluster.until(async () =>
        (await client.list(PodDisruptionBudget)).items.every(({ status }) => !status.disruptedPods),
      );
    };
  });
});
afterAll(() => cluster?.stop());

test("a rollout waits for another budget, and then evicts its pods no faster than that allows", async () => {
  const set = handlesOn(cluster, "es");
  const seen = await witness(cluster, () => true);
  const budget = (minAvailable) =>
    client.apply(PodDisruptionBudget, {
      metadata: { name: "theirs" },
      spec: { minAvailable, selector: { matchLabels: { app: "es" } } },
    });
  const waitsFor = (words) => cluster.until(async () => (await set.state()).message.includes(words));
  await client.create(StatefulSet, onDelete("es", 3));
  await budget(3);
  await set.add({ replicas: 3, maxUnavailable: 3, drain: { checkPeriod: "1s" } });
  const running = await runUnderChart(cluster, `--controllers=${ROLLOUTS}`);
  await cluster.until(async () => (await set.get()).status.readyReplicas === 3);
  await set.release(2);
  await waitsFor("theirs, which needs 3 healthy pods and has 3");
  expect([seen.gone, conditionOf(await set.get(), "Stalled").reason]).toEqual([[], "OtherBudget"]);

  await budget(2);
  await cluster.until(async () => seen.gone.length === 3 && (await set.get()).status.readyReplicas === 3);
  expect(seen).toMatchObject({ gone: ["es-0", "es-1", "es-2"], mostDown: 1 });

  await set.edit({ replicas: 1 });
  await cluster.until(() => seen.sizes.length > 0);
  await waitsFor("pod es-1 waits for PodDisruptionBudget theirs, which needs 2 healthy pods, and would have 1");
  expect([seen.sizes, running.stderr]).toEqual([[2], expect.not.stringMatching(/"level":"(warn|error)"/)]);
  await client.delete(StatefulRollout, { name: "es" });
  await cluster.until(async () => (await namesOf(client, StatefulRollout)).length === 0);
});

/** Installs a release with no pod, and runs its manager here. */
async function install(name) {
  await upgrade(name, [ROLLOUTS], "--no-hooks");
  const kubeconfig = await signedInAs(cluster, { namespace, name });
  const running = trimtab(["run", `--kubeconfig=${kubeconfig}`, ...RUN_FLAGS]);
  await running.says(/caches are synced/);
  return running;
}

/** No node matches, so the hook's pod stays Pending until this test has run it. */
const upgrade = (name, controllers, ...flags) =>
  helm(cluster, ["upgrade", "--install", "--skip-crds", `--namespace=${namespace}`, ...flags, name], {
    replicas: 0,
    controllers,
    nodeSelector: { none: "none" },
  });

/** No image runs here, so this is the kubelet of a hook's pod: `run(pod)` gives the exit code. */
async function playKubelet(name, run) {
  const pod = await cluster.until(() => client.get(Pod, { namespace, name }));
  const phase = (await run(pod)) === 0 ? "Succeeded" : "Failed";
  await client.patch(Pod, pod, { merge: { status: { phase } } }, { subresource: "status" });
}

/** Runs the hook's own arguments under its own account, and gives what it printed. */
async function runCleanUp(release, patience = "2s") {
  let printed;
  await playKubelet(`${release}-cleanup`, async ({ spec }) => {
    const kubeconfig = await signedInAs(cluster, { namespace, name: spec.serviceAccountName });
    const { code, stdout } = await trimtab([
      ...spec.containers[0].args,
      `--kubeconfig=${kubeconfig}`,
      `--patience=${patience}`,
    ]).ended;
    printed = stdout;
    return code;
  });
  return printed;
}

/** For the commands that take no chart. */
async function helmOn(...args) {
  const KUBECONFIG = await cluster.kubeconfig();
  const env = { KUBECONFIG, HOME: `${KUBECONFIG}-home` };
  return (await promisify(execFile)(requireBinary("helm"), [...args, `--namespace=${namespace}`], { env })).stdout;
}

const uninstall = async (release, patience) =>
  (await Promise.all([runCleanUp(release, patience), helmOn("uninstall", release)]))[0];

/** A rollout's budgets and finalizers. */
const leftoversOf = async (name) => [
  ...(await namesOf(client, PodDisruptionBudget)).filter((it) => it.startsWith(name)),
  ...((await client.get(StatefulRollout, { name })).metadata.finalizers ?? []),
];

test("uninstalling the last release that runs rollouts undoes their drains, and leaves nothing that blocks", {
  timeout: 120_000,
}, async () => {
  const set = handlesOn(cluster, "db");
  const leftovers = () => leftoversOf("db");
  const call = { path: "/drain" };
  await client.create(StatefulSet, onDelete("db", 2));
  await set.add({ drain: { checkPeriod: "1s", http: { port, start: call, undo: call } } });
  await upgrade("trimtab-old", [ROLLOUTS], "--no-hooks");
  await install("trimtab-new");
  await cluster.until(set.isUpToDate);
  await set.release(2);
  await cluster.until(() => draining.has("db-0"));

  // The other manager must answer in time, even on a busy machine.
  expect(await uninstall("trimtab-old", "6s")).toContain("default/db: another manager runs it");
  expect([await leftovers(), [...draining]]).toEqual([["db-rollout", "trimtab.dev/undo-drains"], ["db-0"]]);

  // Its manager is left running, as one that is slow to stop would be.
  expect(await uninstall("trimtab-new")).toContain(
    "default/db: its budget and finalizer are gone, and no drain is open",
  );
  expect([await leftovers(), [...draining], await client.evict(Pod, { name: "db-1" })]).toEqual([[], [], true]);
  const remains = [...(await namesOf(client, ClusterRole)), ...(await namesOf(client, ServiceAccount))];
  expect(remains.filter((name) => /trimtab-(old|new)/.test(name))).toEqual([]);

  // A new install takes the rollout up again, and an upgrade that drops the controller lets go of it again.
  const again = await install("trimtab-new");
  await cluster.until(async () => draining.has("db-0") && (await leftovers()).length === 2);
  await Promise.all([
    upgrade("trimtab-new", ["pool-controller"]),
    playKubelet("trimtab-new-check", () => again.stop().then(() => 0)).then(() => runCleanUp("trimtab-new")),
  ]);
  await client.delete(StatefulRollout, { name: "db" });
  expect([await namesOf(client, StatefulRollout), [...draining]]).toEqual([[], []]);
});

test("a rollback to a revision from before any rollout cleans up, and so does an uninstall long after the last ran", {
  timeout: 120_000,
}, async () => {
  const [name, set] = ["trimtab-back", handlesOn(cluster, "kv")];
  const leftovers = () => leftoversOf("kv");
  async function runForAWhile() {
    const running = await install(name);
    await cluster.until(async () => (await leftovers()).length === 2);
    await running.stop();
  }
  await upgrade(name, ["pool-controller"]);
  expect(await helmOn("get", "hooks", name)).not.toMatch(/post-delete|post-upgrade|pods\/eviction/);
  await client.create(StatefulSet, onDelete("kv", 0));
  await set.add({});

  await runForAWhile();
  await Promise.all([helmOn("rollback", name, "1"), runCleanUp(name)]);
  expect(await leftovers()).toEqual([]);

  await runForAWhile();
  await upgrade(name, ["pool-controller"], "--no-hooks");
  await upgrade(name, ["pool-controller"], "--no-hooks");
  await uninstall(name);
  expect(await leftovers()).toEqual([]);
});

test("under the user's own roles, the upgrade that ends the rollouts cleans up, and keeps the manager's account", async () => {
  const name = "trimtab-own";
  const ownRoles = "--set=rbac.create=false";
  await upgrade(name, [ROLLOUTS], ownRoles, "--no-hooks");
  const kubeconfig = await generatedAccount(cluster, [`--controllers=${ROLLOUTS}`], { name, namespace });
  const account = await client.get(ServiceAccount, { namespace, name });
  await client.create(StatefulSet, onDelete("queue", 0));
  await handlesOn(cluster, "queue").add({});
  const running = trimtab(["run", `--kubeconfig=${kubeconfig}`, ...RUN_FLAGS]);
  await cluster.until(async () => (await leftoversOf("queue")).length === 2);

  await Promise.all([
    upgrade(name, ["pool-controller"], ownRoles),
    playKubelet(`${name}-check`, () => running.stop().then(() => 0)).then(() => runCleanUp(name)),
  ]);
  expect(await leftoversOf("queue")).toEqual([]);
  expect((await client.get(ServiceAccount, account)).metadata.uid).toBe(account.metadata.uid);

  await upgrade(name, ["pool-controller"], ownRoles, "--no-hooks");
  expect(await helmOn("get", "hooks", name)).not.toContain("post-upgrade");
});
