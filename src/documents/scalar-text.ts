/** The text of those few scalars for which the `yaml` library's reading is not kubectl's. */
import { CST } from "yaml";

/** For kubectl these two characters end a line, as a line feed does. But they stay in the text, and never fold into a space. */
export const SEPARATORS = /[\u2028\u2029]/g;

const WHITE_SPACE = /[ \t\n\u2028\u2029]+/g;
const ESCAPE_OR_WHITE_SPACE = /\\[\n\u2028\u2029][ \t\n\u2028\u2029]*|\\.|[ \t\n\u2028\u2029]+/gs;

/** A scalar's text as kubectl reads it, or undefined where the library is right. `text` is the whole text, with its separators. */
export function textForKubectl(token: CST.FlowScalar | CST.BlockScalar, text: string): string | undefined {
  if (token.type === "block-scalar") return blockText(token, text);
  const source = text.slice(token.offset, token.offset + token.source.length);
  if (token.type === "double-quoted-scalar") {
    if (!/\\['\n]|[\u2028\u2029]/.test(source)) return undefined;
    // The library has already reported any escape that is not valid.
    return CST.resolveAsScalar({ ...token, source: onOneLine(source) }, false, () => {}).value;
  }
  if (source === token.source) return undefined;
  const folded = source.replace(WHITE_SPACE, fold);
  return token.type === "scalar" ? folded : folded.slice(1, -1).replaceAll("''", "'");
}

const breaksIn = (whiteSpace: string): string => whiteSpace.replace(/[ \t]/g, "");

/** One line feed stands for a space, and each empty line after it for itself. */
function fold(whiteSpace: string): string {
  const breaks = breaksIn(whiteSpace);
  return breaks === "" ? whiteSpace : breaks.replace(/^\n/, "") || " ";
}

/** The same double-quoted scalar, in a form that every reader agrees on. */
function onOneLine(source: string): string {
  return source.replace(ESCAPE_OR_WHITE_SPACE, (part) => {
    if (part === "\\'") return "'";
    const joinsLines = /^\\[\n\u2028\u2029]/.test(part);
    if (part.startsWith("\\") && !joinsLines) return part;
    return (joinsLines ? breaksIn(part.slice(2)) : fold(part)).replaceAll("\n", "\\n");
  });
}

/** After a header with a number, such as `|2`, the library drops last lines that have only spaces. */
function blockText({ props, offset, indent: outer, source }: CST.BlockScalar, text: string): string | undefined {
  const parts = props.map((it) => ("source" in it ? it.source : ""));
  const [header = ""] = parts;
  const start = offset + parts.join("").length;
  const number = /\d/.exec(header)?.[0];
  if (!number && text.startsWith(source, start)) return undefined;

  const indent = number ? outer + Number(number) : (/^( *)[^ \n]/m.exec(source)?.[1]?.length ?? source.length);
  const line = new RegExp(`(?: {${indent}}([^\n\u2028\u2029]+)| {0,${indent}})([\n\u2028\u2029])`, "y");
  line.lastIndex = start;
  let [value, lastBreak, emptyLines, couldFold] = ["", "", "", false];
  for (let match = line.exec(text); match; match = line.exec(text)) {
    const [, content, end = ""] = match;
    if (content === undefined) {
      emptyLines += end;
      continue;
    }
    const canFold = header.startsWith(">") && !/^[ \t]/.test(content);
    value += (couldFold && canFold ? fold(lastBreak + emptyLines) : lastBreak + emptyLines) + content;
    [lastBreak, emptyLines, couldFold] = [end, "", canFold];
  }
  if (header.includes("-")) return value;
  return value + lastBreak + (header.includes("+") ? emptyLines : "");
}
