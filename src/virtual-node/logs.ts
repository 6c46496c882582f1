import type { LogOptions } from "./provider.ts";

/** A piece of a container's output. It need not end at the end of a line. */
export interface LogEntry {
  /** Epoch milliseconds. */
  time: number;
  data: Uint8Array | string;
}

const NEWLINE = 0x0a;

/** Applies `since`, `tailLines`, `timestamps` and `follow` to what a container has written, and to what it will. */
export async function* formatLogs(
  past: Iterable<LogEntry>,
  future: AsyncIterable<LogEntry> | undefined,
  { since = -Infinity, tailLines, timestamps, follow }: LogOptions,
): AsyncGenerator<Buffer> {
  let isAtLineStart = true;
  const format = ({ time, data }: LogEntry): Buffer => {
    const bytes = Buffer.from(data);
    if (!timestamps) return bytes;
    const stamp = Buffer.from(new Date(time).toISOString().replace("Z", "000000Z "));
    const parts: Buffer[] = [];
    for (let start = 0, end = 0; start < bytes.length; start = end) {
      end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
      if (isAtLineStart) parts.push(stamp);
      parts.push(bytes.subarray(start, end));
      isAtLineStart = bytes[end - 1] === NEWLINE;
    }
    return Buffer.concat(parts);
  };
  const isRecent = ({ time, data }: LogEntry): boolean => time >= since && data.length > 0;
  // In a generator of its own, so that a follower does not hold on to the past.
  function* history(): Generator<Buffer> {
    const entries = tailLines === undefined ? past : lastLines([...past].filter(isRecent), tailLines);
    for (const entry of entries) if (isRecent(entry)) yield format(entry);
  }
  yield* history();
  for await (const entry of follow && future ? future : []) if (isRecent(entry)) yield format(entry);
}

function lastLines(entries: LogEntry[], count: number): LogEntry[] {
  let wanted = count;
  for (let index = entries.length - 1; index >= 0 && count > 0; index--) {
    const { time, data } = entries[index] as LogEntry;
    const bytes = Buffer.from(data);
    // The very last byte starts no line, even if it is a newline.
    for (let at = bytes.length - (index === entries.length - 1 ? 2 : 1); at >= 0; at--) {
      if (bytes[at] === NEWLINE && --wanted === 0)
        return [{ time, data: bytes.subarray(at + 1) }, ...entries.slice(index + 1)];
    }
  }
  return count > 0 ? entries : [];
}
