import type { LogOptions } from "./provider.ts";

/** A piece of a container's output. It need not end at the end of a line. */
export interface LogEntry {
  /** Epoch milliseconds. */
  time: number;
  data: Uint8Array | string;
}

const NEWLINE = 0x0a;

type Entries = Iterable<LogEntry> | AsyncIterable<LogEntry>;

/**
 * Applies `since`, `tailLines`, `timestamps` and `follow` to what a container has written, and to what it will.
 * For a long log, give as `past` a function that reads the same entries at each call. It is then never held whole.
 *
 * @example
 * logs: ({ pod }, options) => formatLogs([{ time: Date.now(), data: `${pod.metadata.name} runs\n` }], undefined, options)
 */
export async function* formatLogs(
  past: Iterable<LogEntry> | (() => Entries),
  future: AsyncIterable<LogEntry> | undefined,
  { since = -Infinity, tailLines, timestamps, follow }: LogOptions,
): AsyncGenerator<Buffer> {
  let isAtLineStart = true;
  const format = (time: number, bytes: Buffer): Buffer => {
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
  async function* history(): AsyncGenerator<Buffer> {
    const read = typeof past === "function" ? past : constant(tailLines === undefined ? past : [...past]);
    let surplus = tailLines === undefined ? 0 : (await countLines(read(), isRecent)) - tailLines;
    for await (const entry of tailLines === 0 ? [] : read()) {
      if (!isRecent(entry)) continue;
      let data = Buffer.from(entry.data);
      if (surplus > 0) {
        const { lines, end } = findLines(data, surplus);
        surplus -= lines;
        data = data.subarray(surplus > 0 ? data.length : end);
      }
      if (data.length > 0) yield format(entry.time, data);
    }
  }
  yield* history();
  for await (const entry of follow && future ? future : []) {
    if (isRecent(entry)) yield format(entry.time, Buffer.from(entry.data));
  }
}

const constant = (entries: Entries) => (): Entries => entries;

/** Counts up to `most` whole lines, and gives where the last of them ends. */
function findLines(bytes: Buffer, most = Infinity): { lines: number; end: number } {
  let [lines, end] = [0, 0];
  for (let at = bytes.indexOf(NEWLINE); at !== -1 && lines < most; at = bytes.indexOf(NEWLINE, end)) {
    lines++;
    end = at + 1;
  }
  return { lines, end };
}

/** A last line counts even if it has no newline. */
async function countLines(entries: Entries, counts: (entry: LogEntry) => boolean): Promise<number> {
  let [total, isOpen] = [0, false];
  for await (const entry of entries) {
    if (!counts(entry)) continue;
    const bytes = Buffer.from(entry.data);
    total += findLines(bytes).lines;
    isOpen = bytes.at(-1) !== NEWLINE;
  }
  return total + Number(isOpen);
}
