import { messageOf, TrimtabError } from "./errors.ts";

export type LogMethod = (fields: object, message: string) => void;

/** The part of pino's interface that Trimtab uses. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Logger;
}

/** An error as log fields. The stack is included only for an error that is not a TrimtabError. */
export function errorFields(error: unknown): { error: string; stack?: string | undefined } {
  const isUnexpected = error instanceof Error && !(error instanceof TrimtabError);
  return isUnexpected ? { error: error.message, stack: error.stack } : { error: messageOf(error) };
}

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export const LOG_FORMATS = ["text", "json"] as const;
export type LogFormat = (typeof LOG_FORMATS)[number];
