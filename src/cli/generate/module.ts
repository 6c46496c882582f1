import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError, messageOf } from "../../api/errors.ts";
import { GENERATING } from "../../client/auth/find-cluster.ts";

/** The first argument, if it is no flag, and the rest. */
export function splitModule(args: string[]): [module: string | undefined, flags: string[]] {
  if (!args[0]?.startsWith("-")) return [args[0], args.slice(1)];
  const late = args.find((it) => /^[^-].*\.[cm]?[jt]s$/.test(it));
  if (late) throw new InputError(`put ${late} first, before the flags`);
  return [undefined, args];
}

/** The exports of an operator's own file. */
export async function importModule(file: string): Promise<Record<string, unknown>> {
  if (!existsSync(file)) throw new InputError(`there is no file ${file}`);
  // Given main.ts by mistake, we would run the operator on the user's cluster. It may have its own copy of this package.
  process.env[GENERATING] = "true";
  try {
    return await import(pathToFileURL(resolve(file)).href);
  } catch (error) {
    const lacksTypeScript = /^ERR_(UNKNOWN_FILE_EXTENSION|UNSUPPORTED_TYPESCRIPT)/.test(Object(error).code);
    const advice =
      "\nThis Node cannot run that TypeScript. Put npx tsx node_modules/.bin/trimtab in the place of trimtab.";
    throw new InputError(`cannot import ${file}: ${messageOf(error)}${lacksTypeScript ? advice : ""}`);
  }
}
