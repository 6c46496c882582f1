import { once } from "node:events";
import { chmodSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import { type Client, ConfigMap, Node, Pod, Secret } from "trimtab";
import type { ControlPlane } from "trimtab/testing";
import { WebSocket } from "ws";
import { inParallel } from "../fixtures.ts";
import { until } from "../plane.ts";
import { many } from "./many.ts";
import type { LimitCase } from "./play.ts";

const NODE = "virtual-node";
const SIMULATED = ["--controllers=virtual-node-controller", `--nodename=${NODE}`];
const Outcome = Pod.select({ status: { phase: true, message: true } });

const containers = (count: number, more: object = {}) => many(count, (at) => ({ name: `c${at}`, image: "i", ...more }));
const shell = (script: string) => ({ command: ["sh", "-c", script] });

/** Resolves when the pod has that phase, or has failed with those words. Throws if it fails otherwise. */
async function runPod(client: Client, name: string, spec: object, outcome: string, annotations = {}): Promise<void> {
  await client.create(Outcome, { metadata: { name, annotations }, spec: { nodeName: NODE, ...spec } as never });
  await until(async () => {
    const { phase, message = "" } = (await client.get(Outcome, { name })).status ?? {};
    if (phase === "Failed" && !message.includes(outcome)) throw new Error(`pod ${name} failed: ${message}`);
    return phase === outcome || phase === "Failed";
  });
}

/** Calls the kubelet API of the manager under test. */
async function kubeletOf({ client, kubeconfig }: ControlPlane) {
  const portOf = async () => (await client.find(Node, { name: NODE }))?.status?.daemonEndpoints?.kubeletEndpoint?.Port;
  await until(portOf);
  const target = { host: "127.0.0.1", port: await portOf(), rejectUnauthorized: false };
  const admin: string = JSON.parse(readFileSync(kubeconfig, "utf8")).users[0].user.token;
  const open = async (path: string, token = admin): Promise<IncomingMessage> => {
    const sent = request({ ...target, path, agent: false, headers: { authorization: `Bearer ${token}` } }).end();
    return (await once(sent, "response"))[0];
  };
  return {
    target,
    open,
    /** Reads all of it, and throws unless the answer is 200. */
    async read(path: string): Promise<void> {
      const response = await open(path);
      if (response.statusCode !== 200) throw new Error(`${path} gave ${response.statusCode}`);
      await finished(response.resume());
    },
    async webSocket(path: string): Promise<WebSocket> {
      const options = { rejectUnauthorized: false, headers: { authorization: `Bearer ${admin}` } };
      const socket = new WebSocket(`wss://${target.host}:${target.port}${path}`, ["v5.channel.k8s.io"], options);
      await once(socket, "open");
      return socket.on("error", () => {});
    },
  };
}

/** A case on a process node. Its pods are deleted at the end, so that no process is left. */
function onProcessNode(name: string, load: (plane: ControlPlane) => Promise<void>): LimitCase {
  const user = process.geteuid?.() === 0 ? "nobody" : userInfo().username;
  const flags = [...SIMULATED, "--provider=process", "--process-namespaces=default", `--process-user=${user}`];
  let folder = "";
  return {
    name,
    flags,
    async prepare() {
      folder = mkdtempSync(join(tmpdir(), "trimtab-limits-"));
      chmodSync(folder, 0o711);
      flags.push(`--process-state-dir=${join(folder, "state")}`);
    },
    async load({ plane }) {
      const { client } = plane;
      await load(plane);
      for (const pod of (await client.list(Outcome)).items) await client.delete(Outcome, pod);
      await until(async () => (await client.list(Outcome)).items.length === 0);
      rmSync(folder, { recursive: true });
    },
  };
}

export const virtualNodeLimits: LimitCase[] = [
  {
    name: "Pods with 250 crashing containers, 12,000 containers, and a script of 250 KB",
    flags: SIMULATED,
    async load({ plane: { client } }) {
      await runPod(client, "most", { containers: containers(250) }, "Running", { "trimtab.dev/fail": "crash" });
      await runPod(client, "more", { containers: containers(12_000) }, "runs up to 250");
      const script = { "trimtab.dev/stop-delay": "1ms".repeat(83_000) };
      await runPod(client, "long", { containers: containers(1) }, "Running", script);
    },
  },
  {
    name: "110 pods of 250 containers, with 20 scrapers and 600 readers that stall",
    flags: SIMULATED,
    async load({ plane }) {
      const [spec, annotations] = [{ containers: containers(250) }, { note: "x".repeat(200_000) }];
      await inParallel(110, 4, (at) => runPod(plane.client, `p${at}`, spec, "Running", annotations));
      const { open, read } = await kubeletOf(plane);
      const paths = ["/pods", "/stats/summary", "/metrics/resource"];
      await inParallel(20, 20, (at) => read(paths[at % 3] as string));
      const stalled: IncomingMessage[] = [];
      await inParallel(600, 100, async (at) => stalled.push(await open(paths[at % 3] as string)));
      for (const response of stalled) response.destroy();
      await until(() =>
        read("/healthz").then(
          () => true,
          () => false,
        ),
      );
    },
  },
  {
    name: "Strangers: 100 connections that pipeline, 3,000 made-up tokens, and 3,000 idle connections",
    flags: SIMULATED,
    async load({ plane }) {
      const { target, open, read } = await kubeletOf(plane);
      await read("/healthz");
      const requests = many(
        20_000,
        (at) => `GET /pods HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer t${at}\r\n\r\n`,
      ).join("");
      await inParallel(100, 100, () => finished(connect(target).end(requests).resume()).catch(() => {}));
      await inParallel(3000, 100, async (at) => finished((await open("/pods", `made-up-${at}`)).resume()));
      const elsewhere = { ...target, localAddress: "127.0.0.2" };
      const idle = many(3000, () => connect(elsewhere).on("error", () => {}));
      await sleep(5000);
      await read("/healthz");
      for (const socket of idle) socket.destroy();
    },
  },
  onProcessNode(
    "Env: 240,000 variables, 15,000 keys of a 1 MB Secret, and three pods far past the limits",
    async ({ client }) => {
      const data = Object.fromEntries(many(40_000, (at) => [`K${at}`, ""]));
      await client.create(ConfigMap.select({}), { metadata: { name: "wide" }, data });
      await client.create(Secret.select({}), {
        metadata: { name: "large" },
        stringData: { a: "x".repeat(1e6), b: "" },
      });
      const run = (name: string, count: number, more: object, outcome: string) =>
        runPod(
          client,
          name,
          { restartPolicy: "Never", containers: containers(count, { command: ["true"], ...more }) },
          outcome,
        );
      const from = (count: number) => ({ envFrom: many(count, () => ({ configMapRef: { name: "wide" } })) });
      const keys = (key: string) => ({
        env: many(15_000, (at) => ({ name: `V${at}`, valueFrom: { secretKeyRef: { name: "large", key } } })),
      });
      const doubling = many(60, (at) => ({ name: `V${at + 1}`, value: `x$(V${at})$(V${at})` }));
      await run("wide", 6, from(1), "Succeeded");
      await run("keys", 1, keys("b"), "Succeeded");
      await run("wider", 250, from(100), "250000 variables");
      await run("large", 1, keys("a"), "16 MiB");
      await run("doubling", 1, { env: doubling }, "16 MiB");
    },
  ),
  onProcessNode("250 processes of one pod, started and stopped together", async ({ client }) => {
    await runPod(client, "most", { containers: containers(250, { command: ["sleep", "600"] }) }, "Running");
    await until(
      async () => (await client.get(Pod, { name: "most" })).status?.containerStatuses?.every((it) => it.ready),
      1000,
    );
  }),
  onProcessNode("A log of 10 million lines, with 8 readers of its tail and 56 that stall", async (plane) => {
    const spec = { restartPolicy: "Never", containers: containers(1, shell("yes '' | head -c 10400000")) };
    await runPod(plane.client, "chatty", spec, "Succeeded");
    const { open, read } = await kubeletOf(plane);
    const path = "/containerLogs/default/chatty/c0?timestamps=true";
    const stalled = await Promise.all(many(56, () => open(path)));
    await inParallel(8, 8, () => read(`${path}&tailLines=10`));
    for (const response of stalled) response.destroy();
  }),
  onProcessNode("64 execs at once, each sent a message of 30 MiB that it does not read", async (plane) => {
    await runPod(plane.client, "idle", { containers: containers(1, { command: ["sleep", "600"] }) }, "Running");
    const { webSocket, read } = await kubeletOf(plane);
    const sockets = await Promise.all(
      many(64, () => webSocket("/exec/default/idle/c0?command=sleep&command=600&input=1")),
    );
    const message = Buffer.alloc(30 * 2 ** 20);
    await inParallel(64, 8, (at) => new Promise((sent) => sockets[at]?.send(message, sent)));
    await read("/healthz");
    for (const socket of sockets) socket.terminate();
  }),
];
