import type { Transport } from "../../client/transport.ts";
import type { Clock } from "../../time/clock.ts";
import type { Signal } from "../../time/scope.ts";
import { sleep } from "../../time/wait.ts";

/** Holds some watches' events back until the next tick, so that a controller learns of them as one that polls would. */
export function polling(inner: Transport, clock: Clock, period: number, paths: RegExp): Transport {
  const began = clock.elapsed();
  async function* held<Chunk>(body: AsyncIterable<Chunk>, signal: Signal): AsyncGenerator<Chunk> {
    for await (const chunk of body) {
      const early = (period - ((clock.elapsed() - began) % period)) % period;
      if (early > 0) await sleep(clock, early, signal);
      yield chunk;
    }
  }
  return {
    host: inner.host,
    close: () => inner.close(),
    async send(request) {
      // The server is asked to end the watch a period sooner. Otherwise a held watch would seem to outlive its timeout,
      // and so to be dead.
      const isPolled = request.path.includes("watch=true") && paths.test(request.path);
      if (!isPolled) return inner.send(request);
      const sooner = (seconds: string): string => String(Math.max(1, Number(seconds) - Math.ceil(period / 1000)));
      const response = await inner.send({ ...request, path: request.path.replace(/(?<=timeoutSeconds=)\d+/, sooner) });
      const { body, events } = response;
      return { ...response, body: held(body, request.signal), events: events && held(events, request.signal) };
    },
  };
}
