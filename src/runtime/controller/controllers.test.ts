import { expect, test } from "vitest";
import { sandbox } from "../../../test/support/helpers.ts";

const FIRST = { action: "replace", part: "pod db-2", kind: "StatefulRollout", name: "db", reason: "outdated" };
const CHANGES = [{ part: "pod db-1" }, { action: "drain" }, { name: "web" }, { reason: "unready" }];
const DISTINCT = [FIRST, ...CHANGES.map((change) => ({ ...FIRST, ...change }))];
const ALL = [...DISTINCT, FIRST, { ...FIRST, message: "in other words" }];

async function decisionsHeard(options) {
  const cluster = await sandbox();
  const heard = [];
  await cluster.run((manager) => {
    manager.onDecision((decision) => heard.push(decision));
    const controller = manager.controller("rollouts").reconcile(() => {});
    for (const decision of ALL) controller.explain(decision);
  }, options);
  return heard;
}

test("a dry run reports a decision once, and one that differs in its part, verb, object or reason as another", async () => {
  expect(await decisionsHeard({ dryRun: true })).toMatchObject(DISTINCT);
});

test("a real run reports every decision, since each was carried out", async () => {
  expect(await decisionsHeard({})).toMatchObject(ALL);
});
