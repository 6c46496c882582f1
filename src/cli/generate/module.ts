import { InputError } from "../../api/errors.ts";
import { splitOperand } from "../command.ts";

/** Splits `[MODULE] [FLAGS]`. A module's name among the flags is refused, since it could pass for a flag's value. */
export function splitModule(args: string[]): [module: string | undefined, flags: string[]] {
  const [module, flags] = splitOperand(args);
  const late = module === undefined && flags.find((it) => /^[^-].*\.[cm]?[jt]s$/.test(it));
  if (late) throw new InputError(`put ${late} first, before the flags`);
  return [module, flags];
}
