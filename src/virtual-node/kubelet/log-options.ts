import { type ValueType, values } from "../../index.ts";
import { InvalidInputError, type LogOptions } from "../provider.ts";

const count = (min: number): ValueType<number> => values.integer({ min, max: 2 ** 63 });

const time = values.custom("a time such as 2030-01-01T12:00:00Z", (input) =>
  /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/i.test(String(input)) && !Number.isNaN(Date.parse(String(input)))
    ? Date.parse(String(input))
    : undefined,
);

export function logOptionsOf(query: URLSearchParams, now: number, signal: AbortSignal): LogOptions {
  const read = <T>(name: string, type: ValueType<T>): T | undefined => {
    const given = query.get(name);
    const result = given ? type.safeParse(given) : undefined;
    if (!result?.error) return result?.data;
    throw new InvalidInputError(`${name}: got ${JSON.stringify(given)}, expected ${type.description}`);
  };
  const [sinceSeconds, sinceTime] = [read("sinceSeconds", count(1)), read("sinceTime", time)];
  if (sinceSeconds !== undefined && sinceTime !== undefined) {
    throw new InvalidInputError("give sinceSeconds or sinceTime, and not both");
  }
  return {
    follow: read("follow", values.boolean) ?? false,
    previous: read("previous", values.boolean) ?? false,
    timestamps: read("timestamps", values.boolean) ?? false,
    tailLines: read("tailLines", count(0)),
    limitBytes: read("limitBytes", count(1)),
    since: sinceSeconds === undefined ? sinceTime : now - sinceSeconds * 1000,
    signal,
  };
}
