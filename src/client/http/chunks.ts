import type { ClientHttp2Stream } from "node:http2";

const MOST_WAITING = 256;

export interface ChunkListener {
  /** Called as each chunk arrives. */
  heard(): void;
  /** Gives what the reader is to throw. */
  failure(error: Error): unknown;
}

/**
 * A stream's chunks as they arrived. The stream's own iterator joins them first, which copies all of a large list.
 * It listens from the call on, so nothing is missed before the first read.
 */
export function chunksOf(stream: ClientHttp2Stream, { heard, failure }: ChunkListener): AsyncIterable<Buffer> {
  const waiting: Buffer[] = [];
  let ending: "complete" | Error | undefined;
  let wake: (() => void) | undefined;
  const stir = (): void => {
    const reader = wake;
    wake = undefined;
    reader?.();
  };
  const end = (how: "complete" | Error): void => {
    ending ??= how;
    stir();
  };
  const cutShort = (): Error => new Error("the reply was cut short");
  stream.on("data", (chunk: Buffer) => {
    heard();
    if (waiting.push(chunk) >= MOST_WAITING) stream.pause();
    stir();
  });
  stream.on("end", () => end("complete")).on("error", end);
  stream.on("close", () => ending ?? end(cutShort()));

  // This is not a generator, because a generator would cost several promises for each event of a watch.
  const iterator: AsyncIterator<Buffer> = {
    next: () =>
      new Promise(function take(resolve, reject) {
        const value = waiting.shift();
        if (value) resolve({ value, done: false });
        else if (ending && ending !== "complete") reject(failure(ending));
        // Node ends a stream quietly when its connection drops.
        else if (ending && stream.rstCode) reject(failure(cutShort()));
        else if (ending) resolve({ value, done: true });
        else {
          wake = () => take(resolve, reject);
          if (stream.isPaused()) stream.resume();
        }
      }),
    async return() {
      if (!ending) stream.destroy();
      return { value: undefined, done: true };
    },
  };
  return { [Symbol.asyncIterator]: () => iterator };
}
