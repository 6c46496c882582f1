import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Event } from "trimtab";
import { startCluster } from "trimtab/testing";
import { onTestFinished } from "vitest";

/** A folder with these files, removed after the test. */
export function folderWith(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "trimtab-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
    );
  }
  return (name = "") => join(folder, name);
}

/** A sandbox with no stand-ins unless asked, stopped after the test. */
export async function sandbox(options = {}) {
  const cluster = await startCluster({ standIns: [], ...options });
  onTestFinished(() => cluster.stop());
  return cluster;
}

export function recordingLog(lines = [], context = {}) {
  const at = (level) => (fields, message) => void lines.push({ level, message, ...context, ...fields });
  const child = (more) => recordingLog(lines, { ...context, ...more });
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error"), child };
}

/** A promise that the test opens. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/** The sum of a metric's samples whose labels include these. */
export async function metric({ metrics }, name, labels = {}) {
  const { values } = await metrics.registry.getSingleMetric(name).get();
  const matching = values.filter((sample) =>
    Object.entries(labels).every(([label, value]) => sample.labels[label] === value),
  );
  return matching.reduce((sum, { value }) => sum + value, 0);
}

/** Each write that the controllers whose names start so send from now on, Events aside, as "PUT /path". */
export function writesOf(cluster, controller) {
  const { transport } = cluster.client.connection;
  const send = transport.send.bind(transport);
  const writes = [];
  transport.send = (request) => {
    const isTheirs = request.method !== "GET" && request.flow.startsWith(controller);
    if (isTheirs) writes.push(`${request.method} ${request.path.split("?")[0]}`);
    return send(request);
  };
  return writes;
}

/** Runs `play` with a crash before the first write, after it, before the second, and so on. Gives how many writes that was. */
export async function crashAtEveryWrite(play) {
  for (let skip = 0; ; skip++) {
    let fault;
    for (const moment of ["before", "after"]) {
      await play((cluster, only) => (fault = cluster.inject("crash", { ...only, skip, moment, times: 1 })));
    }
    if (fault.hits === 0) return skip;
  }
}

export const conditionOf = ({ status }, type) => status?.conditions?.find((it) => it.type === type);

/** The messages of an object's Warnings. */
export async function warningsOf(client, name) {
  const { items } = await client.list(Event);
  return items
    .filter((it) => it.type === "Warning" && it.involvedObject.name === name)
    .map((it) => `${it.reason}: ${it.message}`);
}
