import { closeSync, fstatSync, ftruncateSync, openSync, readSync, renameSync, rmSync, writeSync } from "node:fs";
import { PassThrough } from "node:stream";
import { type Clock, TrimtabError } from "../../index.ts";
import type { LogEntry } from "../logs.ts";
import { inSlices } from "../slices.ts";

/** The bytes of an entry's header, which holds its time and then its length. */
const HEADER = 10;
const BLOCK = 64 * 1024;
/** What an entry costs a follower's backlog in memory, beyond its bytes. */
const ENTRY_OVERHEAD = 200;

const halvesOf = (path: string): [older: string, newer: string] => [`${path}.0`, `${path}.1`];

/**
 * The output of one run of a container, in two files of half the cap each. When the newer file is full, the older is
 * dropped.
 */
export class LogFile {
  readonly #path: string;
  readonly #cap: number;
  readonly #onError: (error: unknown) => void;
  readonly #followers = new Set<Follower>();
  #file: number | undefined;
  #size = 0;
  #hasFailed = false;

  /** The log that was at the path is kept as the previous run's. */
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

  /** The entries so far, or undefined if there are none. */
  static read(path: string, isPrevious: boolean): Snapshot | undefined {
    const files = halvesOf(isPrevious ? `${path}.previous` : path);
    const halves = files.flatMap((half) => unlessAbsent(() => openSync(half, "r")) ?? []);
    return halves.length > 0 ? new Snapshot(halves) : undefined;
  }

  /**
   * The write is synchronous, so that a reader sees each entry either in the files or as a follower, and never in both.
   */
  append(time: number, data: Buffer): void {
    for (const follower of this.#followers) follower.offer(time, data, this.#cap / this.#followers.size);
    const header = Buffer.alloc(HEADER);
    header.writeUIntBE(time, 0, 6);
    header.writeUInt32BE(data.length, 6);
    try {
      this.#store(Buffer.concat([header, data]));
    } catch (error) {
      // A full disk loses some output, and must not end the container.
      if (!this.#hasFailed) this.#onError(error);
      this.#hasFailed = true;
    }
  }

  /** Gives the entries that are appended from now until `close`. */
  follow(signal: AbortSignal): AsyncIterable<LogEntry> {
    const follower = new Follower(signal);
    this.#followers.add(follower);
    return follower.entries.once("close", () => this.#followers.delete(follower));
  }

  close(): void {
    for (const follower of this.#followers) follower.end();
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

/** A reader of new entries. While it is too far behind it skips output, and is told so. */
class Follower {
  readonly entries: PassThrough;
  #behind = 0;
  #skipped: { time: number; bytes: number } | undefined;

  constructor(signal: AbortSignal) {
    this.entries = new PassThrough({ objectMode: true, signal }).on("error", () => {});
    this.entries.on("drain", () => this.#catchUp());
  }

  offer(time: number, data: Buffer, mostBehind: number): void {
    if (this.#behind > mostBehind) this.#skipped = { time, bytes: (this.#skipped?.bytes ?? 0) + data.length };
    else if (!this.entries.write({ time, data })) this.#behind += data.length + ENTRY_OVERHEAD;
  }

  end(): void {
    this.#catchUp();
    this.entries.end();
  }

  #catchUp(): void {
    const { time, bytes } = this.#skipped ?? {};
    this.#behind = 0;
    this.#skipped = undefined;
    if (bytes) this.entries.write({ time, data: `\n[${bytes} bytes skipped: this reader is too slow]\n` });
  }
}

/** A log as it was at one moment, which can be read any number of times. It holds the files open, and not their bytes. */
export class Snapshot {
  #halves: { file: number; size: number }[];

  constructor(files: number[]) {
    this.#halves = files.map((file) => ({ file, size: fstatSync(file).size }));
  }

  entries(clock: Clock): AsyncIterable<LogEntry> {
    return inSlices(clock, this.#read());
  }

  close(): void {
    for (const { file } of this.#halves) closeSync(file);
    this.#halves = [];
  }

  *#read(): Generator<LogEntry> {
    for (const { file, size } of this.#halves) {
      let [block, blockAt] = [Buffer.alloc(0), 0];
      const bytesAt = (at: number, length: number): Buffer => {
        if (at + length > blockAt + block.length) {
          [block, blockAt] = [Buffer.alloc(Math.min(Math.max(BLOCK, length), size - at)), at];
          readSync(file, block, { position: at });
        }
        return block.subarray(at - blockAt, at - blockAt + length);
      };
      // Reading stops once the snapshot is closed, since the descriptor may then be another file's.
      for (let at = 0; at + HEADER <= size && this.#halves.length > 0; ) {
        const header = bytesAt(at, HEADER);
        const length = header.readUInt32BE(6);
        yield { time: header.readUIntBE(0, 6), data: bytesAt(at + HEADER, length) };
        at += HEADER + length;
      }
    }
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
