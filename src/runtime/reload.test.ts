import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { setTimeout as waitForDisk } from "node:timers/promises";
import { followSettings, openSettings, section, setting, values } from "trimtab";
import { describe, expect, test } from "vitest";
import { folderWith, gate, metric, recordingLog, sandbox } from "../../test/support/helpers.ts";

/** The polls in 30 s. */
const WAIT = 120;

const count = values.integer({ min: 0, max: 99_999 });
const declaration = section({
  fixed: setting(count, { default: 0, help: "" }),
  flagged: setting(count, { flag: "flagged", default: 0, live: true, help: "" }),
  a: setting(count, { default: 0, live: true, help: "" }),
  b: setting(count, { default: 0, live: true, deletesMore: "whenLower", help: "" }),
});

async function following(text, { prepare = (path) => writeFileSync(path("c.yaml"), text), preview } = {}) {
  const [path, log, applied] = [folderWith(), recordingLog(), []];
  const cluster = await sandbox();
  prepare(path);
  const loaded = await openSettings(declaration, [`--config=${path("c.yaml")}`, "--flagged=7"]);
  const { manager } = await cluster.run(
    (manager) =>
      followSettings(manager, loaded, (it) => applied.push(`${it.fixed} ${it.flagged} ${it.a} ${it.b}`), { preview }),
    { log },
  );
  /** The disk works in real time, so each poll is waited for: it has ended when the next is set. */
  async function polls(count = 3, step = 250) {
    for (let done = 0; done <= count; done++) {
      while (cluster.clock.untilNextTimer === undefined || cluster.clock.untilNextTimer > 250) await waitForDisk(1);
      if (done < count) await cluster.advance(step);
    }
  }
  await polls();
  const write = (content) => polls(3, writeFileSync(path("c.yaml"), content));
  const said = (level) => log.lines.filter((it) => it.level === level);
  return {
    path,
    manager,
    applied,
    polls,
    write,
    said,
    isWell: () => metric(manager, "trimtab_config_last_reload_successful"),
  };
}

test("a change is applied once, and one that needs a restart or loses to a flag is named", async () => {
  const { write, applied, said, manager } = await following("a: 1\n");
  await write("a: 2\nfixed: 3\nflagged: 4\n");
  await write("# The same\na: 2\nfixed: 3\nflagged: 4\n");
  expect([applied, manager.status().config.needRestart]).toEqual([["0 7 2 0"], ["fixed"]]);
  expect(said("warn").slice(0, 2)).toMatchObject([{ settings: ["fixed"] }, { setting: "flagged", flag: "--flagged" }]);
  await write("a: 2\nflagged: 4\n");
  expect(await metric(manager, "trimtab_config_awaiting_restart")).toBe(0);
});

test("a mounted ConfigMap's swap of its symlink is followed, and waits like any other change", async () => {
  const mount = (path, version, text) => {
    mkdirSync(path(version));
    writeFileSync(path(`${version}/c.yaml`), text);
    symlinkSync(version, path("..new"));
    renameSync(path("..new"), path("..data"));
  };
  const { path, polls, applied } = await following("", {
    prepare: (path) => [mount(path, "v1", "a: 1\nb: 2\n"), symlinkSync("..data/c.yaml", path("c.yaml"))],
  });
  mount(path, "v2", "a: 3");
  await polls();
  expect(applied).toEqual(["0 7 3 2"]);
  await polls(WAIT);
  expect(applied).toEqual(["0 7 3 2", "0 7 3 0"]);
});

test.each([
  ["has a bad value", "a: 5\nb: many\n", 'c.yaml:2: b: got "many"'],
  ["is not YAML", '{"a": 5, "b', "not valid YAML"],
  ["is empty", "", "is empty"],
  ["has only a comment", "# Settings\n", "is empty"],
  ["is too large", `a: 5\n#${"x".repeat(2 ** 20)}\n`, "more than 1 MiB"],
  ["has too many values", `a: [${"1,".repeat(50_000)}]\n`, "more than 100000 words and signs"],
  ["is gone", undefined, "ENOENT"],
])(
  "a file that %s keeps the last good settings, says so once, and is taken when it is mended",
  async (_what, text, words) => {
    const { path, write, polls, applied, said, isWell } = await following("a: 1\nb: 12500\n");
    await (text === undefined ? polls(3, rmSync(path("c.yaml"))) : write(text));
    await polls(40);
    expect([applied, await isWell(), said("error")]).toMatchObject([
      [],
      0,
      [{ error: expect.stringContaining(words) }],
    ]);
    await write("a: 5\nb: 12500\n");
    expect([applied, await isWell()]).toEqual([["0 7 5 12500"], 1]);
  },
);

test("a file too large to reload still starts a manager, and is no fault while it stays the same", async () => {
  const { polls, said, isWell } = await following(`a: 1\n#${"x".repeat(2 ** 20)}\n`);
  await polls();
  expect([said("error"), await isWell()]).toEqual([[], 1]);
});

test("a file that is still growing is left until it has stopped", async () => {
  const { path, polls, applied, said } = await following("a: 1\n");
  for (const part of ["b: ", "1", "2", "\n"]) await polls(1, appendFileSync(path("c.yaml"), part));
  await polls();
  expect([applied, said("error")]).toEqual([["0 7 1 12"], []]);
});

describe("a change that deletes more", () => {
  test("is logged and previewed, shows in the status, and is applied after 30 s; the rest applies at once", async () => {
    const previews = [];
    const preview = ({ a, b }, signal) => void previews.push({ a, b, signal });
    const { write, polls, applied, said, manager } = await following("a: 1\nb: 500\n", { preview });
    await write("a: 2\nb: 5\n");
    await polls(WAIT - 3);
    expect([applied, said("warn"), previews, manager.status().config.waiting]).toMatchObject([
      ["0 7 2 500"],
      [{ settings: { b: "5" } }],
      [{ a: 2, b: 5, signal: { aborted: false } }],
      { settings: ["b"] },
    ]);
    await polls();
    expect([applied.at(-1), previews[0].signal.aborted, manager.status().config.waiting]).toEqual([
      "0 7 2 5",
      true,
      undefined,
    ]);
  });

  test("is not hurried by SIGHUP, nor put off by writing the same text again", async () => {
    const { write, polls, applied } = await following("b: 500\n");
    await write("b: 5\n");
    process.emit("SIGHUP");
    await polls(WAIT - 10);
    await write("b: 5\n");
    expect(applied).toEqual([]);
    await polls(10);
    expect(applied).toEqual(["0 7 0 5"]);
  });

  test.each([
    ["changes again", "a: 0\nb: 5\n", ["0 7 0 5"]],
    ["has a fault", "b: 5\nc", []],
  ])("loses its wait if the file %s", async (_what, text, atLast) => {
    const { write, polls, applied } = await following("b: 500\n");
    await write("b: 5\n");
    await polls(WAIT - 10);
    await write(text);
    await polls(WAIT - 10);
    expect(applied).toEqual([]);
    await polls(20);
    expect(applied).toEqual(atLast);
  });

  test("waits for its preview, however long that takes, and then leaves time to read it", async () => {
    const previewed = gate();
    const { write, polls, applied } = await following("b: 500\n", { preview: () => previewed });
    await write("b: 5\n");
    await polls(2 * WAIT);
    expect(applied).toEqual([]);
    await polls(75, void previewed.open());
    expect(applied).toEqual([]);
    await polls(10);
    expect(applied).toEqual(["0 7 0 5"]);
  });

  test("keeps its preview in force while the file has a fault, so that what it spares stays spared", async () => {
    const signals = [];
    const { write, polls, applied } = await following("b: 500\n", {
      preview: (_, signal) => void signals.push(signal),
    });
    await write("b: 5\n");
    await write("b: 5\nc").then(() => polls(2 * WAIT));
    expect([applied, signals.map(({ aborted }) => aborted)]).toEqual([[], [false]]);
    await write("b: 5\n").then(() => polls(WAIT - 10));
    expect(applied).toEqual([]);
    await polls(20);
    expect(applied).toEqual(["0 7 0 5"]);
  });

  test("never comes of a file that is written in pieces, wherever it is cut", async () => {
    const whole = "a: 12\nb: 12500\n";
    const { write, polls, applied } = await following("a: 1\nb: 12000\n");
    for (let length = 0; length <= whole.length; length++) await write(whole.slice(0, length)).then(() => polls(20));
    await polls(WAIT);
    expect(applied).toEqual(["0 7 12 12000", "0 7 12 12500"]);
  });
});
