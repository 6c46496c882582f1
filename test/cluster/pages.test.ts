import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { rehearse, renderReport } from "trimtab/rehearsal";
import { expect, onTestFinished, test, vi } from "vitest";
import { startBrowser } from "../support/browser.ts";
import { trimtab } from "../support/cli.ts";
import { folderWith } from "../support/helpers.ts";
import { SNAPSHOT } from "../support/snapshot.ts";

const TITLES = ["Ready pods", "Node states", "Evictions", "Queue depth", "Request rate"];

async function open(url) {
  const browser = await startBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const heard = { requests: new Set(), complaints: [] };
  page.on("request", (request) => heard.requests.add(request.url()));
  page.on("console", (message) => heard.complaints.push(message.text()));
  await page.goto(url);
  return { page, heard };
}

test("a report draws each timeline, fetches nothing, keeps users' text as text, and fits a phone", async () => {
  const markup = `"><img src=x><script>document.title = "run"</script>`;
  const path = folderWith({ snapshot: JSON.stringify(SNAPSHOT) });
  const scenario = {
    name: markup,
    description: markup,
    cluster: { from: [path("snapshot")] },
    events: [{ fail: { zone: "two" } }],
  };
  const setup = (manager) => {
    const controller = manager.controller("mine").reconcile(() => {
      controller.explain({
        action: markup,
        kind: markup,
        name: markup,
        reason: markup,
        message: markup,
        setting: markup,
      });
    });
    controller.enqueue("once");
  };
  writeFileSync(
    path("r.html"),
    renderReport(await rehearse(scenario, { runs: [{ name: markup, setup }, { preset: "kcm" }] })),
  );
  const url = pathToFileURL(path("r.html")).href;
  const { page, heard } = await open(url);

  expect([await page.title(), await page.locator("body img, body script").count()]).toEqual([markup, 0]);
  expect(await page.locator("body").innerText()).toContain("1 <b>Widget</b>");
  expect(await page.locator(".chart h3").allInnerTexts()).toEqual(expect.arrayContaining(TITLES));
  const falls = await page
    .locator("[data-series=readyPods]")
    .evaluateAll((lines) => lines.map((it) => it.getBBox().height > 20));
  expect(falls).toEqual([true, true]);
  const row = page.locator(".decisions tr", { hasText: "mark Pod" }).first();
  await row.locator("summary").click();
  expect(await row.innerText()).toMatch(/shop\/web-new-2.*nodeLifecycle\.nodeMonitorGracePeriod/s);
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  expect(heard).toEqual({ requests: new Set([url]), complaints: [] });
});

test("the link that npm start prints shows the same charts and the manager's decisions, and takes no write", async () => {
  const running = trimtab(["run", "--sandbox", "--status-address=127.0.0.1:0"]);
  await running.says(/charts and decisions are at/);
  const [, url] = /decisions are at (\S+)/.exec(running.stderr);
  await vi.waitFor(async () => expect(await (await fetch(url)).text()).toContain("podGC.retention.rules"), 30_000);
  const { page, heard } = await open(url);
  expect(await page.locator(".chart h3").allInnerTexts()).toEqual(expect.arrayContaining(TITLES));
  expect([heard.complaints, (await fetch(url, { method: "POST" })).status]).toEqual([[], 405]);
  expect((await running.stop()).code).toBe(0);
});
