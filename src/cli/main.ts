#!/usr/bin/env node
import { createRequire } from "node:module";
import { InputError, TrimtabError } from "../api/errors.ts";
import { nearest } from "../settings/suggest.ts";

interface Command {
  summary: string;
  load(): Promise<{ main(args: string[]): Promise<void> }>;
}

const COMMANDS = new Map<string, Command>([
  ["run", { summary: "Run controllers on a cluster.", load: () => import("./run.ts") }],
  [
    "generate",
    { summary: "Print the definitions of Trimtab's custom resources.", load: () => import("./generate.ts") },
  ],
]);

const USAGE = `Trimtab: Kubernetes controllers in TypeScript.

Usage: trimtab COMMAND [FLAGS]

${Array.from(COMMANDS, ([name, { summary }]) => `  ${name.padEnd(10)}${summary}`).join("\n")}

trimtab COMMAND --help lists a command's flags. trimtab --version prints the version.`;

async function dispatch([name, ...args]: string[]): Promise<void> {
  if (name === undefined) throw new InputError(`no command given\n\n${USAGE}`);
  if (["--help", "-h", "help"].includes(name)) return console.log(USAGE);
  if (name === "--version") return console.log(createRequire(import.meta.url)("trimtab/package.json").version);
  const command = COMMANDS.get(name);
  if (command) return (await command.load()).main(args);
  const guess = nearest(name, [...COMMANDS.keys()]);
  throw new InputError(`unknown command "${name}". ${guess ? `Did you mean ${guess}?` : "See trimtab --help"}`);
}

// A reader such as `head` may close the pipe once it has enough.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

try {
  await dispatch(process.argv.slice(2));
} catch (error) {
  console.error(error instanceof TrimtabError ? `trimtab: ${error.message}` : error);
  process.exitCode = error instanceof InputError ? 2 : 1;
}
