import { expect, onTestFinished, test, vi } from "vitest";
import { listDecisions } from "./dry-run.ts";

test("a dry run lists a decision once, and one that differs in its part, verb, object or reason as another", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const first = { action: "replace", part: "pod db-2", kind: "StatefulRollout", name: "db", reason: "outdated" };
  const others = [{ part: "pod db-1" }, { action: "drain" }, { name: "web" }, { reason: "unready" }];
  const distinct = [first, ...others.map((change) => ({ ...first, ...change }))];
  const decisions = [...distinct, first, { ...first, message: "in other words" }];
  const listed = [];
  listDecisions({ onDecision: (listener) => decisions.forEach(listener) }, (decision) => listed.push(decision));
  expect(listed).toEqual(distinct);
});
