/** Line charts as plain SVG, so that a page needs no script, and survives pasting and printing. */
import { formatDuration } from "../time/duration.ts";
import { html, type Markup } from "./html.ts";
import type { Samples, SeriesName } from "./timeline.ts";

export interface Line {
  series: SeriesName;
  label: string;
  /** A class of the page's style. */
  look: "blue" | "green" | "red" | "amber" | "violet" | "grey";
}

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [160, 46, 14, 18, 22];
const TIME_STEPS = [1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600].map((it) => it * 1000);
const HOVER_WIDTH = 8;

export const formatCount = (count: number): string => count.toLocaleString("en-US");

/** To the second, or to a tenth of one under a minute. */
export function formatSpan(milliseconds: number): string {
  const unit = Math.abs(milliseconds) < 60_000 ? 100 : 1000;
  return formatDuration(Math.round(milliseconds / unit) * unit);
}

function multiples(step: number, from: number, to: number): number[] {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
}

/** Whole, round values from 0 to just past the peak. */
function levelsUpTo(peak: number): number[] {
  const magnitude = 10 ** Math.max(0, Math.floor(Math.log10(peak / 4)));
  const step = magnitude * ([1, 2, 5].find((it) => it * magnitude * 4 >= peak) ?? 10);
  return multiples(step, 0, Math.max(1, Math.ceil(peak / step)) * step);
}

interface Frame {
  width: number;
  /** The highest value of any chart that this one is compared with. */
  peak: number;
  /** The times of the scenario's events. */
  marks: number[];
}

export function chart(title: string, lines: Line[], { times, series }: Samples, { width, peak, marks }: Frame): Markup {
  const [from = 0, to = 0] = [times[0], times.at(-1)];
  const span = Math.max(1000, to - from);
  const levels = levelsUpTo(peak);
  const floor = HEIGHT - BOTTOM;
  const x = (time: number): string => (LEFT + ((time - from) / span) * (width - LEFT - RIGHT)).toFixed(1);
  const y = (value: number): string => (floor - (value / (levels.at(-1) ?? 1)) * (floor - TOP)).toFixed(1);
  const timeStep = TIME_STEPS.find((step) => span / step <= width / 70) ?? span;

  const grid = levels.map(
    (level) =>
      html`<path class="grid" d="M${LEFT} ${y(level)}H${width - RIGHT}"/><text x="${LEFT - 6}" y="${y(level)}" dy="4" text-anchor="end">${formatCount(level)}</text>`,
  );
  const axis = multiples(timeStep, from, to).map(
    (time) => html`<text x="${x(time)}" y="${HEIGHT - 5}" text-anchor="middle">${formatSpan(time)}</text>`,
  );
  const events = marks.map(
    (time, at) =>
      html`<path class="mark" d="M${x(time)} ${TOP - 4}V${floor}"/>${marks[at - 1] !== time && html`<text x="${x(time)}" y="10" text-anchor="middle">${at + 1}</text>`}`,
  );
  const paths = lines.map(({ series: name, look }) => {
    const points = series[name]?.flatMap((value, at, all) =>
      value === all[at - 1] && value === all[at + 1] ? [] : `${x(times[at] as number)} ${y(value)}`,
    );
    return html`<polyline class="${look}" data-series="${name}" points="${points?.join(" ")}"/>`;
  });
  const apart = Math.ceil((times.length * HOVER_WIDTH) / width);
  const hovers = times.map((time, at) => {
    if (at % apart !== 0) return false;
    const values = lines.map(({ series: name, label }) => `\n${label}: ${formatCount(series[name]?.[at] ?? 0)}`);
    const across = Math.ceil((apart * width) / times.length);
    return html`<rect x="${x(time)}" y="${TOP}" width="${across}" height="${floor - TOP}"><title>${formatSpan(time)}${values}</title></rect>`;
  });
  return html`<svg viewBox="0 0 ${width} ${HEIGHT}" role="img" aria-label="${title}">${grid}${axis}${events}${paths}${hovers}</svg>`;
}
