/** What a scalar means to kubectl. That is neither YAML 1.1 nor 1.2: `yes` is true and `0o17` is 15, but `1:30` is text. */
import { exactInteger } from "./json.ts";

export type ScalarValue = string | number | bigint | boolean | null;

/** Until `asValue` or `asKey`, every integer is a bigint and every float a number, since tags and keys tell them apart. */
type Resolved = ScalarValue;

const spellings = (words: string, value: Resolved): [string, Resolved][] =>
  words
    .split(" ")
    .flatMap((word) => [word, word.toUpperCase(), word.replace(/[a-z]/, (letter) => letter.toUpperCase())])
    .map((word) => [word, value]);

const WORDS = new Map<string, Resolved>([
  ...spellings("true yes y on", true),
  ...spellings("false no n off", false),
  ...spellings("null ~ ", null),
  ...spellings(".inf +.inf", Infinity),
  ...spellings("-.inf", -Infinity),
  ...[".nan", ".NaN", ".NAN"].map((word): [string, Resolved] => [word, NaN]),
]);

const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

export const isNull = (text: string): boolean => WORDS.get(text) === null;

/** The meaning of a scalar that has no quotes and no tag. */
export function resolvePlain(text: string): Resolved {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
  if (!/^[-+.\d]/.test(text)) return text;
  // After a leading dot, an underscore counts only between digits. In other numbers it may be anywhere.
  const digits = text.replace(text.startsWith(".") ? /(?<=\d)_(?=\d)/g : /_/g, "");
  const float = FLOAT.test(digits) ? Number(digits) : NaN;
  return integerIn(digits) ?? (Number.isFinite(float) ? float : text);
}

/** Undefined unless it fits in 64 bits. Only an integer without a sign may use the last of them. */
function integerIn(digits: string): bigint | undefined {
  // kubectl also takes a binary number whose sign follows the prefix.
  const [, sign, magnitude] = INTEGER.exec(digits.replace(/^0b([-+])/, "$10b")) ?? [];
  // Reading a long number as a bigint takes quadratic time.
  if (magnitude === undefined || magnitude.replace(/^0[xob]?0*/i, "").length > 64) return undefined;
  const integer = BigInt(magnitude.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
  return (sign ? BigInt.asIntN(64, integer) : BigInt.asUintN(64, integer)) === integer ? integer : undefined;
}

/** The meaning of a scalar with a tag such as `int`. Undefined if it is not what the tag says. Unknown tags give text. */
export function resolveTagged(tag: string, text: string): Resolved | undefined {
  const value = resolvePlain(text);
  switch (tag) {
    case "null":
      return value === null ? value : undefined;
    case "bool":
      return typeof value === "boolean" ? value : undefined;
    case "int":
      return typeof value === "bigint" ? value : undefined;
    case "float":
      return typeof value === "number" || (typeof value === "bigint" && value < 2n ** 63n) ? Number(value) : undefined;
    case "timestamp":
      return isTimestamp(text) ? text : undefined;
    default:
      return text;
  }
}

function isTimestamp(text: string): boolean {
  const [, year, month, day, time] = /^(\d{4})-(\d\d?)-(\d\d?)(.*)$/s.exec(text) ?? [];
  const date = new Date(Date.UTC(Number(year), Number(month) - 1, Number(day)));
  const clock = "([01]?\\d|2[0-3])(:[0-5]?\\d){2}([.,]\\d+)?";
  const isTime = new RegExp(`^([Tt]${clock}(Z|[-+]\\d\\d:\\d\\d)| +${clock})?$`).test(time ?? "");
  return isTime && date.getUTCMonth() + 1 === Number(month);
}

/** The value as objects hold it. Undefined for NaN and the infinities, which JSON lacks. */
export function asValue(resolved: Resolved): ScalarValue | undefined {
  if (typeof resolved === "bigint") return exactInteger(resolved);
  if (typeof resolved !== "number") return resolved;
  // Adding 0 makes 0 of -0.
  return Number.isFinite(resolved) ? resolved + 0 : undefined;
}

/** The text that kubectl makes of a key: `on` becomes "true", and `1.10` "1.1". Undefined for a key that it refuses. */
export function asKey(resolved: Resolved): string | undefined {
  if (resolved === null || (typeof resolved === "bigint" && resolved >= 2n ** 63n)) return undefined;
  return typeof resolved === "number" ? floatAsKey(Math.fround(resolved)) : String(resolved);
}

/** kubectl gives the fewest digits that identify the 32-bit float, with an exponent unless its size is moderate. */
function floatAsKey(float: number): string {
  if (!Number.isFinite(float)) return Number.isNaN(float) ? ".nan" : float > 0 ? ".inf" : "-.inf";
  if (Object.is(float, -0)) return "-0";
  let decimals = 0;
  while (Math.fround(Number(float.toExponential(decimals))) !== float) decimals++;
  const text = float.toExponential(decimals);
  const exponent = Number(text.split("e")[1]);
  return exponent >= -4 && exponent < 6 ? String(Number(text)) : text.replace(/(?<=e[-+])\d$/, "0$&");
}
