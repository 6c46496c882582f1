/** Splits a command line into flags and other words, as kube-controller-manager's flag library does. */

export interface Flag {
  /** The flag as it was typed, with its dashes and without its value. */
  typed: string;
  /** As `typed`, with hyphens in place of underscores. */
  name: string;
  /** What follows `=`, or else the next word if the flag takes that word. */
  value: string | undefined;
  /** The index of the flag's first word, and of the word after its last. */
  start: number;
  end: number;
}

/** A negative number, and the `-` that stands for standard input, are values. */
export const looksLikeValue = (word: string): boolean => !/^-\D/.test(word);

/**
 * Gives each `--flag=value`, `--flag value` and bare `--flag`, and each other word as it is, in their order.
 * `takesNext` says whether a flag that has no `=` takes the next word as its value.
 */
export function splitArguments(
  args: readonly string[],
  takesNext: (name: string, next: string) => boolean = (_name, next) => looksLikeValue(next),
): (Flag | string)[] {
  const found: (Flag | string)[] = [];
  let start = 0;
  while (start < args.length) {
    const [word, next] = [args[start] as string, args[start + 1]];
    const [, typed, inline] = /^(-[^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const name = typed?.replaceAll("_", "-") ?? "";
    const usesNext = typed !== undefined && inline === undefined && next !== undefined && takesNext(name, next);
    const end = start + (usesNext ? 2 : 1);
    found.push(typed === undefined ? word : { typed, name, value: usesNext ? next : inline, start, end });
    start = end;
  }
  return found;
}

export const isFlag = (argument: Flag | string): argument is Flag => typeof argument !== "string";
