import { spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { userInfo } from "node:os";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { Pod } from "trimtab";
import { providerConformance } from "trimtab/testing";
import { addVirtualNodes, formatLogs, processProvider } from "trimtab/virtual-node";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { recordingLog } from "../../../test/support/helpers.ts";
import {
  IS_LINUX,
  IS_ROOT,
  openFolder,
  POD_USER,
  processesWith,
  shell,
  uniqueSleep,
} from "../../../test/support/processes.ts";
import { virtualNode } from "../../../test/support/providers.ts";
import { listen } from "../../../test/support/servers.ts";
import { systemClock } from "../../time/clock.ts";
import { LogFile } from "./log-file.ts";

const never = { restartPolicy: "Never" };
const eventually = (check) => vi.waitFor(check, { timeout: 20_000, interval: 10 });
const providerIn = (stateDir, more) => processProvider({ namespaces: ["default"], user: POD_USER, stateDir, ...more });
const client = { connection: { transport: { host: "sandbox" } } };
const host = { client, clock: systemClock, log: recordingLog(), nodeName: "vn" };

/** Processes run in real time, while grace periods and backoffs wait for the test to move the clock. */
async function processNode(more) {
  const stateDir = openFolder()("state");
  const fixture = { stateDir };
  const node = await virtualNode(() => (fixture.provider = providerIn(stateDir, more)));
  const until = (name, wanted) => eventually(async () => expect(await node.statusOf(name)).toMatchObject(wanted));
  const logsOf = async (pod, options = {}, name = "main") => text(fixture.provider.logs({ pod, name }, options));
  return Object.assign(fixture, node, {
    until,
    logsOf,
    run: (name, container, spec) => node.add(name, { containers: [container], ...spec }),
    untilSaid: (pod, words) => eventually(async () => expect(await logsOf(pod)).toContain(words)),
    untilGone: (name) => eventually(async () => expect(await node.find(name)).toBeUndefined()),
  });
}

describe.runIf(IS_LINUX)("the process provider", () => {
  describe("conformance", () => {
    const pod = (script, spec) => ({ spec: { containers: [shell(script)], ...spec } });
    const pods = { lasting: pod(uniqueSleep()), succeeding: pod("true", never), failing: pod("exit 2", never) };
    const provider = () => providerIn(openFolder()("state"));
    for (const { name, run } of providerConformance({ provider, pods })) test(name, run);
  });

  test("gives a command its env and folder, no shell, and nothing of ours", async () => {
    const { run, until, logsOf } = await processNode();
    const script =
      "console.log(JSON.stringify([Object.keys(process.env).sort(), process.argv[1], process.cwd(), os.userInfo().username, process.getgroups().includes(0)]))";
    const container = {
      command: [process.execPath, "-e", script],
      args: ["$(WORD); `id` *"],
      env: [{ name: "WORD", value: "$HOME" }],
      workingDir: "/usr",
    };
    const pod = await run("a", shell("", container), never);
    await until("a", { phase: "Succeeded" });
    expect(JSON.parse(await logsOf(pod))).toEqual([
      ["HOME", "HOSTNAME", "PATH", "TRIMTAB_CONTAINER", "WORD"],
      "$HOME; `id` *",
      "/usr",
      POD_USER,
      !IS_ROOT && process.getgroups().includes(0),
    ]);
  });

  test("runs init containers in turn, and stops at one that fails", async () => {
    const { run, until, logsOf } = await processNode();
    const init = (name, script) => shell(script, { name });
    const good = await run("good", shell("cat steps"), {
      ...never,
      initContainers: [init("one", "echo 1 > steps"), init("two", "echo 2 >> steps")],
    });
    await run("bad", shell("true"), { ...never, initContainers: [init("one", "exit 4"), init("two", "true")] });
    await until("good", { phase: "Succeeded" });
    await until("bad", {
      phase: "Failed",
      initContainerStatuses: [{ state: { terminated: { exitCode: 4 } } }, { state: { waiting: {} } }],
    });
    expect(await logsOf(good)).toBe("1\n2\n");
  });

  test("reports exit codes, signals and commands that cannot start", async () => {
    const { run, until } = await processNode();
    const cases = {
      code: [shell("exit 3"), { exitCode: 3, reason: "Error" }],
      signal: [shell("kill -USR1 $$$$"), { exitCode: 138 }],
      missing: [shell("", { command: ["no-such-program"] }), { exitCode: 128, reason: "StartError" }],
      folder: [shell("true", { workingDir: "/no/such" }), { message: expect.stringContaining("/no/such") }],
      nul: [shell("true", { env: [{ name: "A", value: "hush\0" }] }), { message: expect.not.stringContaining("hush") }],
    };
    for (const [name, [container]] of Object.entries(cases)) await run(name, container, never);
    for (const [name, [, terminated]] of Object.entries(cases))
      await until(name, { phase: "Failed", containerStatuses: [{ state: { terminated } }] });
  });

  test("restarts at once, then after 10 s and 20 s, and keeps the previous run's log", async () => {
    const { cluster, run, until, logsOf } = await processNode();
    const pod = await run("a", shell("echo x >> runs; wc -l < runs; test `wc -l < runs` = 4"), {
      restartPolicy: "OnFailure",
    });
    for (const [restartCount, wait] of [
      [1, "10s"],
      [2, "20s"],
    ]) {
      const waiting = { reason: "CrashLoopBackOff", message: expect.stringContaining(wait) };
      await until("a", {
        containerStatuses: [{ restartCount, state: { waiting }, lastState: { terminated: { exitCode: 1 } } }],
      });
      await cluster.advance(wait);
    }
    await until("a", { phase: "Succeeded", containerStatuses: [{ restartCount: 3 }] });
    expect([await logsOf(pod, { previous: true }), await logsOf(pod)]).toEqual(["3\n", "4\n"]);
  });

  test("sends SIGTERM to the whole group, SIGKILL after the grace period, and leaves no file", async () => {
    const { cluster, client, run, untilSaid, untilGone, stateDir } = await processNode();
    const sleep = uniqueSleep();
    const stubborn = (who) => `trap "echo ${who} refuses" TERM; echo ${who} up; while :; do ${sleep} & wait; done`;
    const pod = await run(
      "a",
      shell(`mkdir -p a/b; chmod 500 a; sh -c '${stubborn("child")}' & ${stubborn("parent")}`),
    );
    for (const who of ["child", "parent"]) await untilSaid(pod, `${who} up`);
    await client.delete(Pod, pod);
    for (const who of ["child", "parent"]) await untilSaid(pod, `${who} refuses`);
    await cluster.advance("29s");
    expect(processesWith(sleep).length).toBeGreaterThan(1);
    await cluster.advance("1s");
    await untilGone("a");
    await eventually(() => expect([processesWith(sleep), readdirSync(`${stateDir}/pods`)]).toEqual([[], []]));
  });

  test("kills what a container leaves behind, in its session or out of it", async () => {
    const { run, until } = await processNode();
    const sleep = uniqueSleep();
    await run(
      "a",
      shell(`env -i ${sleep} & setsid sh -c 'touch out; exec ${sleep}' & until test -e out; do :; done`),
      never,
    );
    await until("a", { phase: "Succeeded" });
    expect(processesWith(sleep)).toEqual([]);
  });

  test("kills what an exec leaves behind with no mark, when the container ends", async () => {
    const node = await processNode();
    const sleep = uniqueSleep();
    const pod = await node.run("a", shell(uniqueSleep()));
    await node.until("a", { phase: "Running" });
    const command = ["sh", "-c", `env -i ${sleep} >/dev/null 2>&1 &`];
    await node.provider.exec({ pod, name: "main" }, command, { signal: new AbortController().signal });
    await eventually(() => expect(processesWith(sleep)).toHaveLength(1));
    await node.client.delete(Pod, pod);
    await node.untilGone("a");
    expect(processesWith(sleep)).toEqual([]);
  });

  test("spares the session of someone who has copied a pod's env", async () => {
    const node = await processNode();
    const [own, copied] = [uniqueSleep(), uniqueSleep()];
    const pod = await node.run("a", shell(uniqueSleep()));
    await node.until("a", { phase: "Running" });
    const script = `TRIMTAB_CONTAINER=${pod.metadata.uid}/main ${copied} & exec ${own}`;
    const stranger = spawn("sh", ["-c", script], { detached: true, stdio: "ignore" });
    onTestFinished(() => void process.kill(-stranger.pid, "SIGKILL"));
    await eventually(() => expect([own, copied].map((it) => processesWith(it).length)).toEqual([1, 1]));
    await node.client.delete(Pod, pod);
    await node.untilGone("a");
    expect([own, copied].map((it) => processesWith(it).length)).toEqual([1, IS_ROOT ? 1 : 0]);
  });

  test("lets a command open /dev/stdout and /dev/stderr", async () => {
    const { run, until, logsOf } = await processNode();
    const pod = await run("a", shell("echo x > /dev/stdout && echo x > /dev/stderr"), never);
    await until("a", { phase: "Succeeded" });
    expect(await logsOf(pod)).toBe("x\nx\n");
  });

  test("tells a follower that has fallen behind how much it missed, and carries on", async () => {
    const file = new LogFile(openFolder()("log"), 1000, () => {});
    const follower = file.follow(new AbortController().signal)[Symbol.asyncIterator]();
    for (let at = 0; at < 1000; at++) file.append(0, Buffer.from("0123456789"));
    let seen = "";
    while (!seen.includes("skipped")) seen += (await follower.next()).value.data;
    file.append(0, Buffer.from("more"));
    const [, kept, skipped] = /^(\d+)\n\[(\d+) bytes skipped/.exec(seen);
    expect([kept.length + Number(skipped), `${(await follower.next()).value.data}`]).toEqual([10_000, "more"]);
    file.close();
  });

  test("reads a log as it was when asked, any number of times, though its files are replaced meanwhile", async () => {
    const path = openFolder()("log");
    const file = new LogFile(path, 400_000, () => {});
    const lines = Array.from({ length: 30 }, (_, at) => `${at}`.padEnd(10_000, "."));
    for (const line of lines) file.append(0, Buffer.from(line));
    const snapshot = LogFile.read(path, false);
    for (let at = 0; at < 50; at++) file.append(0, Buffer.alloc(10_000));
    const read = () => text(formatLogs(() => snapshot.entries(systemClock), undefined, {}));
    expect([await read(), await read()]).toEqual(Array(2).fill(lines.join("")));
    snapshot.close();
    file.close();
  });

  test("keeps a log within its cap, and keeps its end", async () => {
    const { run, until, logsOf, stateDir } = await processNode({ logMiB: 1 });
    const pod = await run("a", shell("seq 1000000"), never);
    await until("a", { phase: "Succeeded" });
    const folder = `${stateDir}/pods/${pod.metadata.uid}`;
    const sizes = readdirSync(folder)
      .filter((name) => name.includes(".log"))
      .map((name) => statSync(`${folder}/${name}`).size);
    expect(sizes[0] + sizes[1]).toSatisfy((size) => size > 2 ** 18 && size <= 2 ** 20);
    expect(await logsOf(pod, { tailLines: 2 })).toBe("999999\n1000000\n");
  });

  test("ends its processes when the manager stops, says so, and then runs only what may run again", async () => {
    const node = await processNode();
    const { cluster, run, until, untilSaid, logsOf, operator, stateDir } = node;
    const sleep = uniqueSleep();
    const polite = shell(`trap "exit 0" TERM; echo up; ${sleep} & wait`);
    const pods = [
      await run("never", polite, never),
      await node.add("retried", {
        restartPolicy: "OnFailure",
        containers: [polite, shell("echo x >> runs", { name: "done" })],
      }),
    ];
    for (const pod of pods) await untilSaid(pod, "up");
    await until("retried", { containerStatuses: [{ ready: true }, { state: { terminated: {} } }] });
    await operator.stop();
    expect(processesWith(sleep)).toEqual([]);
    await until("never", { phase: "Failed", reason: "ManagerStopped" });
    await until("retried", { phase: "Running", containerStatuses: [{ ready: false }, {}] });

    node.provider = providerIn(stateDir);
    await cluster.run((manager) =>
      addVirtualNodes(manager, node.provider, { nodeName: "vn", kubelet: { enabled: false } }),
    );
    await until("retried", { containerStatuses: [{ ready: true, restartCount: 1 }, { restartCount: 0 }] });
    expect([statSync(`${stateDir}/pods/${pods[1].metadata.uid}/work/runs`).size, await logsOf(pods[0])]).toEqual([
      2,
      "up\n",
    ]);
  });

  test("lists all that a pod needs and cannot have, and ignores the default token", async () => {
    const { run, until } = await processNode();
    const container = {
      command: undefined,
      readinessProbe: { exec: { command: ["true"] } },
      securityContext: { runAsUser: 4242, readOnlyRootFilesystem: true },
    };
    await run("needy", shell("", container), { volumes: [{ name: "data", emptyDir: {} }] });
    await run("plain", shell("true"), {
      ...never,
      volumes: [{ name: "kube-api-access-abcde", projected: {} }],
      securityContext: { runAsNonRoot: true },
    });
    await until("needy", {
      phase: "Failed",
      reason: "Unsupported",
      message: expect.stringMatching(
        /volume data.*needs a command.*readinessProbe.*runAsUser: 4242.*readOnlyRootFilesystem/,
      ),
    });
    await until("plain", { phase: "Succeeded" });
  });

  test("kills an exec whose caller leaves, and counts a container's CPU and memory", async () => {
    const node = await processNode();
    const [own, sleep] = [uniqueSleep(), uniqueSleep()];
    const pod = await node.run("a", shell(`seq 3000000 | wc -l; ${own}`));
    await node.untilSaid(pod, "3000000");
    const leaving = new AbortController();
    const exit = node.provider.exec({ pod, name: "main" }, ["sh", "-c", `${sleep} & wait`], {
      stdout: new PassThrough(),
      signal: leaving.signal,
    });
    await eventually(() => expect(processesWith(sleep)).toHaveLength(2));
    leaving.abort();
    expect(await exit).toBe(137);
    await eventually(() => expect(processesWith(sleep)).toEqual([]));
    const { main } = await node.provider.usage(pod);
    expect([main.cpuSeconds > 0, main.memoryBytes > 100_000]).toEqual([true, true]);
  });

  test("refuses an unknown user, a state folder that others can write, and a folder or node that is in use", async () => {
    const path = openFolder();
    await expect(providerIn(path("a"), { user: "no-such-user" }).start(host)).rejects.toThrow(
      "has no user no-such-user",
    );
    mkdirSync(path("open"));
    chmodSync(path("open"), 0o777);
    await expect(providerIn(path("open")).start(host)).rejects.toThrow("closed to writes by anyone else");
    const first = providerIn(path("b"));
    await first.start(host);
    await expect(providerIn(path("b")).start({ ...host, nodeName: "other" })).rejects.toThrow(
      "another manager is using",
    );
    await expect(providerIn(path("c")).start(host)).rejects.toThrow("another manager on this host runs node vn");
    await first.stop();
    expect(existsSync(path("a"))).toBe(false);
  });

  test("never runs pods as the manager's own user unless the config names it", async () => {
    const geteuid = vi.spyOn(process, "geteuid").mockReturnValue(4242);
    const starting = providerIn(openFolder()("a"), { user: undefined }).start(host);
    await expect(starting.finally(() => geteuid.mockRestore())).rejects.toThrow(
      `Give --process-user=${userInfo().username}`,
    );
  });

  // Only root can give pods another user than its own.
  describe.runIf(IS_ROOT)("as root", () => {
    test("keeps a pod out of a folder behind a closed one, and a forwarded port away from other users' servers", async () => {
      const node = await processNode();
      const closed = openFolder();
      mkdirSync(closed("inner"));
      chmodSync(closed(), 0o700);
      await node.run("nosy", shell("ls", { workingDir: closed("inner") }), never);
      await node.until("nosy", {
        phase: "Failed",
        containerStatuses: [{ state: { terminated: { reason: "StartError" } } }],
      });
      const pod = await node.run("a", shell(uniqueSleep()));
      await node.until("a", { phase: "Running" });
      const { port } = await listen(createServer());
      await expect(node.provider.portForward(pod, port, new AbortController().signal)).rejects.toThrow(
        "no process of user nobody",
      );
    });

    test("runs pods as root when the config names root, but not one that forbids it", async () => {
      const { run, until, logsOf } = await processNode({ user: "root" });
      const pod = await run("a", shell("id -u"), never);
      await run("b", shell("id -u"), { securityContext: { runAsNonRoot: true } });
      await until("a", { phase: "Succeeded" });
      await until("b", { phase: "Failed", reason: "Unsupported" });
      expect(await logsOf(pod)).toBe("0\n");
    });
  });
});
