/** The heaviest config files that a running manager takes, and some that it refuses. */
import { writeFileSync } from "node:fs";
import { until } from "../plane.ts";
import type { LimitCase } from "./play.ts";

const lines = (count: number, line: (at: number) => string): string =>
  Array.from({ length: count }, (_, at) => line(at)).join("");

/** The most rules that a file can have. `filterOf` gives the lines that choose a rule's pods. */
export const thousandRules = (filterOf: (at: number) => string): string =>
  `podGC:\n  retention:\n    minAge: 0s\n    rules:\n${lines(1000, (at) => `    - maxAge: 0s\n      ${filterOf(at)}\n`)}`;

export async function configStatusAt(statusUrl: string): Promise<{ fault?: string; waiting?: object }> {
  return JSON.parse(await (await fetch(`${statusUrl}/status`)).text()).config;
}

/** A file with no `refusal` must be taken. It has new rules, so its change then waits. */
function reload(name: string, text: () => string, refusal?: RegExp): LimitCase {
  return {
    name: `A reload: ${name}`,
    flags: ["--controllers=podgc"],
    async load({ statusUrl, configFile }) {
      writeFileSync(configFile, text());
      await until(() => configStatusAt(statusUrl).then(({ fault, waiting }) => fault ?? waiting));
      const { fault } = await configStatusAt(statusUrl);
      if (refusal ? !refusal.test(fault ?? "") : fault) throw new Error(`${name}: ${fault ?? "it was taken"}`);
    },
  };
}

export const configLimits: LimitCase[] = [
  reload("1,000 rules of 30 namespaces", () =>
    thousandRules((rule) => `namespaces:${lines(30, (at) => `\n      - team-${rule}-${at}`)}`),
  ),
  reload("1,000 rules of 45 labels", () =>
    thousandRules((rule) => `selector: a=b${lines(44, (at) => `,team-${rule}-${at}=a`)}`),
  ),
  reload("24,000 unknown keys", () => lines(24_000, (at) => `key${at}: x\n`), /unknown key/),
  reload("19,000 faults of syntax", () => lines(19_000, (at) => `key${at}: !tag @x\n`), /not valid YAML/),
  reload("2 million values in 4 MiB", () => `a: [${"a,".repeat(2_000_000)}]`, /too much to read/),
];
