import { existsSync, writeFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { startNode } from "../../../test/support/cli.ts";
import { folderWith } from "../../../test/support/helpers.ts";
import { kubeconfigWith, probing, userWhoLogsIn, userWithPlugin } from "../../../test/support/kubeconfigs.ts";
import { certificate, tlsServer } from "../../../test/support/servers.ts";
import { VirtualClock } from "../../time/virtual-clock.ts";
import { Credentials } from "./credentials.ts";

const serving = await certificate("server", { altNames: ["127.0.0.1"] });

/** Starts a process that calls, as this user, a server that accepts only the token "hunter2". */
async function callAs(user) {
  const { port } = await tlsServer("h2", serving, ({ headers }, response) =>
    response.writeHead(headers.authorization === "Bearer hunter2" ? 200 : 401).end("{}"),
  );
  const cluster = { server: `https://127.0.0.1:${port}`, "certificate-authority-data": btoa(serving.cert) };
  return startNode(probing({ kubeconfig: kubeconfigWith(cluster, user) }));
}

/** A script that runs until the test's folder is removed. */
const lingering = (folder) => `setInterval(() => fs.existsSync(${JSON.stringify(folder)}) || process.exit(), 10)`;

test("a plugin's prompt reaches our stderr while the plugin waits, and its token is never shown", async () => {
  const loggedIn = folderWith()("logged-in");
  const running = await callAs(userWhoLogsIn("hunter2", loggedIn));
  await running.says(/WXYZ/);
  writeFileSync(loggedIn, "");
  expect(await running.ended).toEqual({ code: 0, stdout: "ok\n", stderr: "Enter the code WXYZ: " });
});

test("a failed plugin's error has its exit code and the end of its stderr, however much it wrote there", async () => {
  const script = 'issue("hunter2"); console.error(".".repeat(2_000_000) + "log in first"); process.exitCode = 3';
  const { stdout, stderr } = await (await callAs(userWithPlugin(script))).ended;
  expect(stdout).toMatch(/^cannot get credentials from the exec plugin .*: it ended with 3\. \.{1987}log in first\n$/);
  expect(stderr.replace(".".repeat(2_000_000), "")).toBe("log in first\n");
});

test("a program that the plugin leaves running, such as a browser, holds up neither the call nor our exit", async () => {
  const browser = JSON.stringify(["-e", lingering(folderWith()())]);
  const script = `
    child_process.spawn(process.execPath, ${browser}, { stdio: ["ignore", "ignore", "inherit"] }).unref();
    issue("hunter2");`;
  expect(await (await callAs(userWithPlugin(script))).ended).toEqual({ code: 0, stdout: "ok\n", stderr: "" });
});

test("a plugin's prompt does not end our process when nothing reads our stderr any more", async () => {
  const running = await callAs(userWithPlugin('console.error("hello"); issue("hunter2")'));
  running.child.stderr.destroy();
  expect(await running.ended).toMatchObject({ code: 0, stdout: "ok\n" });
});

test("a plugin that gives nothing in 2 min is given up on", async () => {
  const path = folderWith();
  const { exec } = userWithPlugin(`fs.writeFileSync(${JSON.stringify(path("started"))}, ""); ${lingering(path())}`);
  const clock = new VirtualClock();
  const failure = new Credentials({ exec }, clock, {}).current().catch(({ message }) => message);
  await vi.waitFor(() => expect(existsSync(path("started"))).toBe(true), 30_000);
  await clock.advance("2m");
  expect(await failure).toMatch(/gave no credentials in 2m$/);
});
