import { closeSync, ftruncateSync, openSync, readFileSync, renameSync, rmSync, writeSync } from "node:fs";
import { PassThrough } from "node:stream";
import { TrimtabError } from "../../index.ts";
import type { LogEntry } from "../logs.ts";

/** An entry's time, and then its length. */
const HEADER = 10;

const halvesOf = (path: string): [older: string, newer: string] => [`${path}.0`, `${path}.1`];

/** The output of one run of a container, in two files of half the cap each. When the newer is full, the older goes. */
export class LogFile {
  readonly #path: string;
  readonly #cap: number;
  readonly #onError: (error: unknown) => void;
  readonly #followers = new Map<PassThrough, { behind: number }>();
  #file: number | undefined;
  #size = 0;
  #hasFailed = false;

  /** What was at the path becomes its previous run. */
  constructor(path: string, cap: number, onError: (error: unknown) => void) {
    this.#path = path;
    this.#cap = cap;
    this.#onError = onError;
    for (const [index, half] of halvesOf(path).entries()) {
      const previous = halvesOf(`${path}.previous`)[index] as string;
      rmSync(previous, { force: true });
      unlessAbsent(() => renameSync(half, previous));
    }
  }

  static read(path: string, isPrevious: boolean): LogEntry[] {
    return halvesOf(isPrevious ? `${path}.previous` : path).flatMap((half) => {
      const bytes = unlessAbsent(() => readFileSync(half)) ?? Buffer.alloc(0);
      const entries: LogEntry[] = [];
      for (let at = 0, end = 0; at + HEADER <= bytes.length; at = end) {
        end = at + HEADER + bytes.readUInt32BE(at + 6);
        entries.push({ time: bytes.readUIntBE(at, 6), data: bytes.subarray(at + HEADER, end) });
      }
      return entries;
    });
  }

  /** Synchronous, so that a reader sees each entry either in the files or as a follower, and never in both. */
  append(time: number, data: Buffer): void {
    for (const [follower, state] of this.#followers) {
      state.behind = follower.write({ time, data }) ? 0 : state.behind + data.length;
      if (state.behind > this.#cap) follower.destroy(new TrimtabError("the reader fell too far behind"));
    }
    const header = Buffer.alloc(HEADER);
    header.writeUIntBE(time, 0, 6);
    header.writeUInt32BE(data.length, 6);
    try {
      this.#store(Buffer.concat([header, data]));
    } catch (error) {
      // A full disk costs the log some output, and must not cost the container its life.
      if (!this.#hasFailed) this.#onError(error);
      this.#hasFailed = true;
    }
  }

  /** What is appended from now until `close`. */
  follow(signal: AbortSignal): AsyncIterable<LogEntry> {
    const follower = new PassThrough({ objectMode: true, signal }).on("error", () => {});
    this.#followers.set(
      follower.once("close", () => this.#followers.delete(follower)),
      { behind: 0 },
    );
    return follower;
  }

  close(): void {
    for (const follower of this.#followers.keys()) follower.end();
    this.#followers.clear();
    this.#closeFile();
  }

  #store(entry: Buffer): void {
    const [older, newer] = halvesOf(this.#path);
    if (this.#size + entry.length > this.#cap / 2) {
      this.#closeFile();
      renameSync(newer, older);
      this.#size = 0;
    }
    this.#file ??= openSync(newer, "a", 0o600);
    if (writeSync(this.#file, entry) < entry.length) {
      ftruncateSync(this.#file, this.#size);
      throw new TrimtabError("the disk is full");
    }
    this.#size += entry.length;
  }

  #closeFile(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}

function unlessAbsent<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    return undefined;
  }
}
