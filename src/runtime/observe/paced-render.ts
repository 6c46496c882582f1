import type { Clock } from "../../time/clock.ts";
import { sleep } from "../../time/wait.ts";

/** Rendering rests this many times as long as it ran, so one route takes at most a tenth of the event loop. */
const REST = 9;

/**
 * Wraps a costly rendering so that any number of callers cost no more than one who never pauses.
 * Each caller gets a result that was begun after it asked, and shares it with all who asked meanwhile.
 */
export function pacedRender<T>(clock: Clock, render: () => T | Promise<T>): () => Promise<T> {
  let next: Promise<T> | undefined;
  let previous: Promise<unknown> = Promise.resolve();
  let restedAt = -Infinity;

  async function renderWhenRested(): Promise<T> {
    if (restedAt > clock.elapsed()) await sleep(clock, restedAt - clock.elapsed());
    next = undefined;
    const began = clock.elapsed();
    try {
      return await render();
    } finally {
      restedAt = clock.elapsed() + REST * (clock.elapsed() - began);
    }
  }

  return () => {
    if (!next) {
      next = previous.then(renderWhenRested);
      previous = next.catch(() => {});
    }
    return next;
  };
}
