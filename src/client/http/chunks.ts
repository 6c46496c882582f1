import type { Readable } from "node:stream";

const MOST_WAITING = 256;

/**
 * A stream's chunks as they arrived. The stream's own iterator joins them first, which copies all of a large list.
 * It listens from the call on, so nothing is missed before the first read.
 */
export function chunksOf(stream: Readable): AsyncGenerator<Buffer> {
  const waiting: Buffer[] = [];
  let ending: "complete" | Error | undefined;
  let wake = (): void => {};
  const end = (how: "complete" | Error): void => {
    ending ??= how;
    wake();
  };
  stream.on("data", (chunk: Buffer) => {
    if (waiting.push(chunk) >= MOST_WAITING) stream.pause();
    wake();
  });
  stream.on("end", () => end("complete")).on("error", end);
  stream.on("close", () => ending ?? end(new Error("the reply was cut short")));

  return (async function* () {
    try {
      while (waiting.length > 0 || !ending) {
        if (waiting.length === 0) {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
        for (const chunk of waiting.splice(0)) yield chunk;
        stream.resume();
      }
      if (ending !== "complete") throw ending;
    } finally {
      if (!ending) stream.destroy();
    }
  })();
}
