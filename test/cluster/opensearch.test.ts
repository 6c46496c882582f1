import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, existsSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { Pod, StatefulSet } from "trimtab";
import { StatefulRollout } from "trimtab/controllers";
import { startCluster } from "trimtab/testing";
import { expect, onTestFinished, test } from "vitest";
import { freePorts } from "../../src/testing/daemon.ts";
import { runUnderChart } from "../support/chart.ts";
import { installFromCondaForge } from "../support/install-control-plane.ts";
import { runLoopbackPods } from "../support/loopback-pods.ts";
import { IS_ROOT, openFolder } from "../support/processes.ts";
import { handlesOn, onDelete } from "../support/rollouts.ts";

/** Not in the checkout, which may be closed to the user that it must run as. */
const PREFIX = `${tmpdir()}/trimtab-opensearch-2.19.1`;
const HOME = `${PREFIX}/libexec/opensearch`;

/** A node that keeps nothing when it stops. Only the first can lead. */
function startOpenSearch(folder, ip, leaderIp, [port, transportPort]) {
  mkdirSync(folder);
  chmodSync(folder, 0o777);
  const settings = {
    "node.name": ip,
    "node.roles": ip === leaderIp ? ["cluster_manager", "data"] : ["data"],
    "network.host": ip,
    "http.port": port,
    "transport.port": transportPort,
    "discovery.seed_hosts": [`${leaderIp}:${transportPort}`],
    "cluster.initial_cluster_manager_nodes": [leaderIp],
    "cluster.routing.allocation.disk.threshold_enabled": false,
    "path.data": `${folder}/data`,
    "path.logs": `${folder}/logs`,
  };
  writeFileSync(
    `${folder}/opensearch.yml`,
    Object.entries(settings)
      .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`)
      .join(""),
  );
  writeFileSync(
    `${folder}/jvm.options`,
    "-Xms256m\n-Xmx256m\n-XX:TieredStopAtLevel=1\n-XX:+UseSerialGC\n18-:-Djava.security.manager=allow\n",
  );
  copyFileSync(`${HOME}/config/log4j2.properties`, `${folder}/log4j2.properties`);
  const nobody = (option) => Number(execFileSync("id", [option, "nobody"]));
  const log = openSync(`${folder}/output`, "w");
  const child = spawn(`${HOME}/bin/opensearch`, [], {
    env: {
      PATH: "/usr/bin:/bin",
      OPENSEARCH_JAVA_HOME: `${PREFIX}/lib/jvm`,
      OPENSEARCH_PATH_CONF: folder,
      OPENSEARCH_TMPDIR: folder,
    },
    stdio: ["ignore", log, log],
    detached: true,
    ...(IS_ROOT && { uid: nobody("-u"), gid: nobody("-g") }),
  });
  const ended = once(child, "exit");
  return () => (child.exitCode ?? child.signalCode ?? process.kill(-child.pid, "SIGKILL")) && ended;
}

test("on a real OpenSearch with one copy of each shard, a pod is replaced and no document or setting is lost", {
  timeout: 300_000,
}, async () => {
  if (!existsSync(HOME)) installFromCondaForge(["opensearch=2.19.1", "openjdk=21"], PREFIX);
  mkdirSync(`${HOME}/plugins`, { recursive: true });
  const [path, ports] = [openFolder(), await freePorts(2)];
  const cluster = await startCluster({ real: true, standIns: ["scheduler", "statefulset", "disruption"] });
  onTestFinished(() => cluster.stop());
  let leaderIp;
  const search = async (method, url, body) => {
    const response = await fetch(`http://${leaderIp}:${ports[0]}${url}`, {
      method,
      body: JSON.stringify(body),
      headers: { "content-type": "application/json" },
    });
    return response.json();
  };
  await runLoopbackPods(cluster, 2, async (_pod, ip) => {
    leaderIp ??= ip;
    const stop = startOpenSearch(path(ip), ip, leaderIp, ports);
    onTestFinished(stop);
    await cluster.until(async () => (await search("GET", "/_cat/nodes?h=ip&format=json")).some((it) => it.ip === ip), {
      timeout: "2m",
    });
    return stop;
  });
  const set = handlesOn(cluster);
  await cluster.load(StatefulRollout.definition());
  await cluster.client.create(StatefulSet, onDelete("es", 2));
  await set.add({ drain: { checkPeriod: "1s", elasticsearch: { port: ports[0] } } });
  await runUnderChart(cluster, "--controllers=rollout-controller");
  await cluster.until(set.isUpToDate, { timeout: "2m" });

  const theirs = {
    "cluster.routing.allocation.exclude._ip": "127.0.0.3",
    "cluster.routing.rebalance.enable": "primaries",
  };
  await search("PUT", "/_cluster/settings", { transient: theirs });
  await search("PUT", "/logs?wait_for_active_shards=all", { settings: { number_of_shards: 4, number_of_replicas: 0 } });
  for (let id = 0; id < 20; id++) await search("PUT", `/logs/_doc/${id}?refresh`, { id });
  const pod = (await cluster.client.list(Pod)).items.find(({ status }) => status.podIP !== leaderIp);
  const shards = await search("GET", "/_cat/shards/logs?h=ip&format=json");
  expect(shards.filter(({ ip }) => ip === pod.status.podIP)).toHaveLength(2);

  await set.annotate(pod.metadata.name.at(-1), { "trimtab.dev/draining": "" });
  const isReplaced = async () =>
    (await cluster.client.get(Pod, { name: pod.metadata.name })).metadata.uid !== pod.metadata.uid;
  await cluster.until(async () => (await isReplaced()) && set.isUpToDate(), { timeout: "2m" });
  expect([
    (await search("GET", "/logs/_count")).count,
    await search("GET", "/_cluster/settings?flat_settings=true"),
  ]).toEqual([20, { persistent: theirs, transient: {} }]);
});
