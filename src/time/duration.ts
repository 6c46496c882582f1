/** Milliseconds, or text such as `"1h30m"`. */
export type Duration = number | string;

const UNITS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};

/** Reads Go's notation, with `d` for 24 hours added. Gives milliseconds, or undefined for other text. */
export function parseDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0;
  let total = 0;
  let read = 0;
  for (const [term, amount, unit] of unsigned.matchAll(/(\d+(?:\.\d*)?|\.\d+)(ns|[uµμm]s|[smhd])/gy)) {
    total += Number(amount) * (UNITS[unit as string] as number);
    read += term.length;
  }
  if (read === 0 || read < unsigned.length || !Number.isFinite(total)) return undefined;
  return text.startsWith("-") ? -total : total;
}

export function toMilliseconds(duration: Duration): number {
  const milliseconds = typeof duration === "number" ? duration : parseDuration(duration);
  if (milliseconds === undefined || Number.isNaN(milliseconds)) {
    throw new TypeError(
      `"${duration}" is not a duration: give milliseconds, or text such as "500ms", "30s" or "1h30m"`,
    );
  }
  return milliseconds;
}

/** Writes that notation, to the nearest millisecond. */
export function formatDuration(milliseconds: number): string {
  let left = Math.round(Math.abs(milliseconds));
  if (left === 0) return "0s";
  let text = milliseconds < 0 ? "-" : "";
  if (left < 1000) return `${text}${left}ms`;
  for (const unit of ["d", "h", "m"]) {
    const size = UNITS[unit] as number;
    if (left >= size) text += `${Math.floor(left / size)}${unit}`;
    left %= size;
  }
  return left > 0 ? `${text}${left / 1000}s` : text;
}
