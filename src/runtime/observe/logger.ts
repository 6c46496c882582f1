import { destination, pino } from "pino";
import type { LogFormat, Logger, LogLevel } from "../../api/log.ts";
import type { Clock } from "../../time/clock.ts";

let stderr: ReturnType<typeof destination> | undefined;

/** One line for each entry, on stderr. */
export function createLogger(
  level: LogLevel,
  clock: Clock,
  format: LogFormat = process.stderr.isTTY ? "text" : "json",
): Logger {
  const write = (line: string): void => {
    stderr ??= destination({ fd: 2, sync: true });
    stderr.write(format === "text" ? asText(line) : line);
  };
  const timestamp = (): string => `,"time":"${new Date(clock.now()).toISOString()}"`;
  return pino({ level, base: null, timestamp, formatters: { level: (label) => ({ level: label }) } }, { write });
}

function asText(line: string): string {
  const { time, level, msg, stack, ...fields } = JSON.parse(line);
  // Quoted, so that text from the cluster cannot forge a line or steer the terminal.
  const plain = (value: unknown): string => (/^[\w./:-]+$/.test(String(value)) ? String(value) : JSON.stringify(value));
  const pairs = Object.entries(fields).map(([name, value]) => ` ${name}=${plain(value)}`);
  const frames = String(stack ?? "").match(/^ {4}at .*\n?/gm) ?? [];
  return `${time.slice(11, 19)} ${level.padEnd(5)} ${String(msg).replace(/\p{Cc}/gu, " ")} ${pairs.join("")}\n${frames.map((it) => `${it.trimEnd()}\n`).join("")}`;
}
