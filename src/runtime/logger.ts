import { destination, pino } from "pino";
import type { Logger } from "../api/log.ts";
import type { Clock } from "../time/clock.ts";

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** One line of JSON for each entry, on stderr. */
export function createLogger(level: LogLevel, clock: Clock): Logger {
  return pino(
    {
      level,
      base: null,
      timestamp: () => `,"time":"${new Date(clock.now()).toISOString()}"`,
      formatters: { level: (label) => ({ level: label }) },
    },
    destination({ fd: 2, sync: true }),
  );
}
