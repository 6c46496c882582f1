import { parseSettings, tuningOf } from "trimtab";
import { expect, test } from "vitest";
import { valueAt } from "../api/objects.ts";
import { adderOf } from "../controllers/built-in.ts";
import { loadAll } from "../controllers/catalog.ts";
import { REHEARSED, rehearsedSettings } from "../rehearsal/settings.ts";
import { settingsIn } from "../settings/declare.ts";
import { parseLayers } from "../settings/load.ts";
import { sectionOf } from "./assemble.ts";
import { runSettings } from "./settings.ts";

const BUILT_IN = await loadAll();
const builtInAt = (key) => BUILT_IN.find((it) => it.key === key);

/** The settings that a controller is given when code adds it with these options. */
function added(declaration, options) {
  let received;
  const addTo = (_manager, settings) => {
    received = settings;
  };
  adderOf(declaration, { addTo })(undefined, options);
  return received;
}

const run = (given) => (builtIn) => sectionOf(builtIn, parseSettings(runSettings, given, "test"));

test.for([
  ["under trimtab run", BUILT_IN, run({ controllers: ["podgc"] })],
  ["under trimtab run --sandbox", BUILT_IN, run({ sandbox: true })],
  ["in a rehearsal", REHEARSED, ({ key }) => parseLayers(rehearsedSettings, [{}], "test").values[key]],
  ["when code adds the controller", BUILT_IN, (builtIn) => added(builtIn)],
])("each queue is named by its key in the config file %s", ([, controllers, settingsOf]) => {
  const named = controllers.flatMap((controller) => {
    const queues = settingsIn(controller.settings).filter(({ path }) => path.at(-1) === "workers");
    return queues.map(({ path }) => ({
      key: [controller.key, ...path.slice(0, -1)].join("."),
      tunedBy: tuningOf(valueAt(settingsOf(controller), path.slice(0, -1))).tunedBy,
    }));
  });
  expect(named.map(({ tunedBy }) => tunedBy)).toEqual(named.map(({ key }) => key));
  expect(named).toContainEqual({ key: "podGC.queue", tunedBy: "podGC.queue" });
});

test("a fault in the options of code names the section, and then the key within it", () => {
  expect(() => added(builtInAt("podGC"), { queue: { workers: 0 } })).toThrow(
    /^podGC: queue.workers: got 0, expected a whole number from 1 to 10000$/,
  );
});

test.for([
  ["podGC", { retention: { rules: [{ selector: "app=web", maxAge: "1h" }] } }],
  ["nodeIPAM", { allocateNodeCIDRs: true, clusterCIDR: "10.0.0.0/16" }],
])("the parsed settings of %s can be given as options again", ([key, options]) => {
  const parsed = added(builtInAt(key), options);
  expect(added(builtInAt(key), parsed)).toEqual(parsed);
});
