import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError, messageOf } from "../../api/errors.ts";

/** The first argument, if it is no flag, and the rest. */
export function splitModule(args: string[]): [module: string | undefined, flags: string[]] {
  return args[0]?.startsWith("-") ? [undefined, args] : [args[0], args.slice(1)];
}

/** The exports of an operator's own file. */
export async function importModule(file: string): Promise<Record<string, unknown>> {
  try {
    return await import(pathToFileURL(resolve(file)).href);
  } catch (error) {
    const lacksTypeScript = /^ERR_(UNKNOWN_FILE_EXTENSION|UNSUPPORTED_TYPESCRIPT)/.test(Object(error).code);
    const advice =
      "\nThis Node cannot run that TypeScript. Put npx tsx node_modules/.bin/trimtab in the place of trimtab.";
    throw new InputError(`cannot import ${file}: ${messageOf(error)}${lacksTypeScript ? advice : ""}`);
  }
}
