import { providerConformance } from "trimtab/testing";
import { expect, test } from "vitest";
import { podSpec } from "../../test/support/objects.ts";
import { puppet } from "../../test/support/providers.ts";

async function failuresOf(changes) {
  const provider = () => {
    const sound = puppet();
    return { ...sound, ...changes(sound) };
  };
  const checks = providerConformance({ provider, pods: { lasting: { spec: podSpec() } }, timeout: "1s" });
  const results = await Promise.allSettled(checks.map(({ run }) => run()));
  return checks.filter((_, at) => results[at].status === "rejected").map(({ name }) => name);
}

const byName = ({ metadata }) => ({ metadata: { ...metadata, uid: metadata.name } });

test("a sound provider passes", async () => expect(await failuresOf(() => ({}))).toEqual([]));

test.for([
  [
    "keys by name",
    (it) => ({ createPod: (pod) => it.createPod(byName(pod)), podStatus: (pod) => it.podStatus(byName(pod)) }),
    "by its UID",
  ],
  ["never forgets", () => ({ deletePod() {} }), "is forgotten"],
  ["lists nothing", () => ({ listPods: () => [] }), "created twice"],
  ["reports nonsense", () => ({ podStatus: () => ({ phase: "running" }) }), "turns Ready"],
  [
    "needs the spec to delete",
    (it) => ({ deletePod: (pod) => pod.spec.containers && it.deletePod(pod) }),
    "as listPods gave it",
  ],
  ["ignores tailLines", () => ({ logs: () => ["everything"] }), "logs"],
])("a provider that %s fails", { tags: "long" }, async ([, changes, check]) => {
  expect(await failuresOf(changes)).toContainEqual(expect.stringContaining(check));
});
