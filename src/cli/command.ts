import { InputError } from "../api/errors.ts";
import { nearest } from "../settings/suggest.ts";

export interface Command {
  summary: string;
  /** A command's code is loaded only when the command is called. */
  load(): Promise<{ main(args: string[]): Promise<void> }>;
}

export const asksForHelp = (args: string[]): boolean => args.includes("--help") || args.includes("-h");

/** Splits `[OPERAND] [FLAGS]`, where the operand is a word such as a file's name. */
export function splitOperand(args: readonly string[]): [operand: string | undefined, flags: string[]] {
  return args[0]?.startsWith("-") ? [undefined, [...args]] : [args[0], args.slice(1)];
}

/** Runs the command that the first argument names. */
export async function dispatch(
  prefix: string,
  commands: Record<string, Command>,
  [name, ...args]: string[],
  title = "",
): Promise<void> {
  const list = Object.entries(commands).map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`);
  const usage = `${title}Usage: ${prefix} COMMAND [FLAGS]\n\n${list.join("\n")}\n\n${prefix} COMMAND --help lists a command's flags.`;
  if (name === undefined) throw new InputError(`no command given\n\n${usage}`);
  if (name === "help" || asksForHelp([name])) return console.log(usage);
  const command = Object.hasOwn(commands, name) ? commands[name] : undefined;
  if (command) return (await command.load()).main(args);
  const guess = nearest(name, Object.keys(commands));
  throw new InputError(`unknown command "${name}". ${guess ? `Did you mean ${guess}?` : `See ${prefix} --help`}`);
}
