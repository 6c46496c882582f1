/** The parts that a rehearsal's report and a running manager's page have in common. */
import { chart, formatCount, formatSpan, type Line } from "./chart.ts";
import type { DecisionGroup, Decisions } from "./decisions.ts";
import { html, type Markup } from "./html.ts";
import type { Samples } from "./timeline.ts";

/** One manager's story. Several are shown side by side, on the same scales. */
export interface Panel {
  name: string;
  timeline: Samples;
  decisions: Decisions;
}

const PAGE_WIDTH = 1100;
const MOST_COLUMNS = 3;

const CHARTS: { title: string; lines: Line[]; isOptional?: boolean }[] = [
  {
    title: "Ready pods",
    lines: [
      { series: "readyPods", label: "Ready, so sent traffic", look: "blue" },
      { series: "servingPods", label: "Ready and really up", look: "green" },
      { series: "missingPods", label: "Missing from workloads", look: "red" },
    ],
  },
  {
    title: "CPU, in cores",
    isOptional: true,
    lines: [
      { series: "cpuLoad", label: "Load", look: "red" },
      { series: "cpuServing", label: "Requested by the pods that serve it", look: "green" },
    ],
  },
  {
    title: "Node states",
    lines: [
      { series: "readyNodes", label: "Ready", look: "green" },
      { series: "notReadyNodes", label: "Not ready", look: "amber" },
      { series: "taintedNodes", label: "Tainted NoExecute", look: "red" },
      { series: "cordonedNodes", label: "Cordoned", look: "violet" },
    ],
  },
  { title: "Evictions", lines: [{ series: "evictions", label: "Pods so far", look: "red" }] },
  {
    title: "Other pods",
    isOptional: true,
    lines: [
      { series: "pendingPods", label: "Pending", look: "amber" },
      { series: "terminatingPods", label: "Terminating", look: "violet" },
      { series: "finishedPods", label: "Finished", look: "grey" },
    ],
  },
  {
    title: "Queue depth",
    lines: [{ series: "queueDepth", label: "Objects waiting or being worked on", look: "violet" }],
  },
  { title: "Request rate", lines: [{ series: "requestRate", label: "Requests a second", look: "blue" }] },
];

export function chartsOf(panels: Panel[], marks: number[]): Markup {
  const columns = panels.length === 4 ? 2 : Math.min(panels.length, MOST_COLUMNS);
  const peakOf = ({ series }: Line): number =>
    Math.max(0, ...panels.flatMap(({ timeline }) => timeline.series[series] ?? []));
  const sections = CHARTS.map(({ title, lines: all, isOptional }) => {
    const lines = all.filter(
      (line, at) => peakOf(line) > 0 || (at === 0 && !isOptional && panels[0]?.timeline.series[line.series]),
    );
    if (lines.length === 0) return false;
    const frame = { width: Math.floor(PAGE_WIDTH / columns), peak: Math.max(...lines.map(peakOf)), marks };
    const legend = lines.map(({ label, look }) => html`<span class="key ${look}">${label}</span>`);
    const figures = panels.map(
      ({ name, timeline }) =>
        html`<figure>${panels.length > 1 && html`<figcaption>${name}</figcaption>`}${chart(`${title}: ${name}`, lines, timeline, frame)}</figure>`,
    );
    return html`<section class="chart"><header><h3>${title}</h3>${legend}</header><div class="columns-${columns}">${figures}</div></section>`;
  });
  return html`<h2>Timelines</h2>${sections}`;
}

export function decisionsOf(panels: Panel[]): Markup {
  const tables = panels.map(({ name, decisions: { groups, dropped } }) => [
    panels.length > 1 && html`<h3>${name}</h3>`,
    dropped > 0 && html`<p class="note">${formatCount(dropped)} earlier decisions are not listed.</p>`,
    groups.length === 0
      ? html`<p class="note">The controllers decided nothing.</p>`
      : html`<table class="decisions"><tr><th>When</th><th>Decision</th><th>Why</th><th>Setting</th></tr>${groups.map(rowOf)}</table>`,
  ]);
  return html`<h2>Decisions</h2>${tables}`;
}

function rowOf({ controller, action, part, kind, reason, setting, count, examples }: DecisionGroup): Markup {
  const when = [...new Set([examples[0], examples.at(-1)].map((it) => formatSpan(it?.at ?? 0)))].join(" to ");
  const [first] = examples;
  const subject = count === 1 ? `${kind} ${first?.object}` : `${kind} × ${formatCount(count)}`;
  const listed = examples.map(
    ({ at, object, message }) => html`<li>${formatSpan(at)} <b>${object}</b>: ${message}</li>`,
  );
  const why =
    count === 1
      ? first?.message
      : html`<details><summary>${first?.object}: ${first?.message}</summary><ul>${listed}</ul>${count > examples.length && `These are the first and last of ${formatCount(count)}.`}</details>`;
  return html`<tr><td>${when}</td><td><b>${action} ${part && `${part} of `}${subject}</b> ${reason}<small>${controller}</small></td><td>${why}</td><td>${setting && html`<code>${setting}</code>`}</td></tr>`;
}
