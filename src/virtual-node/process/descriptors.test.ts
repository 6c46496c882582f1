import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { IS_LINUX, openFolder, POD_USER, processesWith, uniqueSleep } from "../../../test/support/processes.ts";

/** Runs a pod in a process of its own, under a shell that first does `before`. Gives what `after` prints. */
async function inManager({ before, command, after }) {
  const script = `
    import { closeSync, openSync } from "node:fs";
    import { text } from "node:stream/consumers";
    import { setTimeout as wait } from "node:timers/promises";
    import { processProvider } from "./dist/virtual-node/index.js";
    const provider = processProvider(${JSON.stringify({ namespaces: ["a"], user: POD_USER, stateDir: openFolder()("s") })});
    const clock = { now: Date.now, elapsed: Date.now, after: () => ({ cancel() {} }) };
    await provider.start({ client: { connection: { transport: { host: "sandbox" } } }, clock, log: console, nodeName: "n" });
    const containers = [{ name: "main", command: ${JSON.stringify(command)} }];
    const pod = { metadata: { uid: crypto.randomUUID(), name: "p", namespace: "a" }, spec: { restartPolicy: "Never", containers } };
    const until = async (phase) => { while (provider.podStatus(pod).phase !== phase) await wait(5); };
    provider.createPod(pod);
    ${after}
    await provider.stop();`;
  const args = ["-c", `${before}; exec "$0" --input-type=module -e "$1"`, process.execPath, script];
  return (await promisify(execFile)("bash", args, { timeout: 50_000 })).stdout;
}

describe.runIf(IS_LINUX)("a process node's descriptors", () => {
  test("do not reach a pod, even those that the manager inherited", async () => {
    const said = await inManager({
      before: "exec 200<package.json",
      command: ["readlink", "/proc/self/fd/200"],
      after: `await until("Succeeded"); console.log(await text(provider.logs({ pod, name: "main" }, {})));`,
    });
    expect(said.trim()).toBe("/dev/null");
  });

  test("may run out for a while, and a pod that is deleted meanwhile still ends", async () => {
    const sleep = uniqueSleep();
    const said = await inManager({
      before: "ulimit -n 1024",
      command: sleep.split(" "),
      after: `await until("Running");
        const held = [];
        try { for (;;) held.push(openSync("/dev/null")); } catch {}
        const deleting = provider.deletePod(pod, { gracePeriod: 0 });
        await wait(20);
        held.forEach((fd) => closeSync(fd));
        await deleting;
        console.log(provider.listPods().length);`,
    });
    expect([said, processesWith(sleep)]).toEqual(["0\n", []]);
  });
});
