import { formatSpan } from "../charts/chart.ts";
import { html, type Markup } from "../charts/html.ts";
import { page } from "../charts/page.ts";
import { chartsOf, decisionsOf } from "../charts/sections.ts";
import { formatBounds, formatMeasure, measure, worthShowing } from "./measures.ts";
import type { Rehearsal } from "./rehearse.ts";
import { caveatsOf, hasExpectations, sceneOf, verdictOf } from "./summary.ts";

/** Renders a rehearsal as one self-contained HTML page. */
export function renderReport(rehearsal: Rehearsal): string {
  const { name, description, events, runs } = rehearsal;
  const isAllMet = runs.every(({ missed }) => missed.length === 0);
  const body = html`${description && html`<p>${description}</p>`}
<p class="note">A Trimtab rehearsal of ${sceneOf(rehearsal)}. These are a model's predictions.</p>
<ol>${events.map(({ at, text }) => html`<li><b>${formatSpan(at)}</b> ${text}</li>`)}</ol>
<h2>Outcome</h2>${outcomeOf(rehearsal)}
${hasExpectations(rehearsal) && html`<p class="${isAllMet && "met"}"><b>${verdictOf(rehearsal)}</b></p>`}
${caveatsOf(rehearsal).map((caveat) => html`<p class="note">${caveat}</p>`)}
${chartsOf(
  runs,
  events.map(({ at }) => at),
)}
${decisionsOf(runs)}
${settingsOf(rehearsal)}`;
  return page(name, body);
}

function outcomeOf(rehearsal: Rehearsal): Markup {
  const { runs, expect } = rehearsal;
  const isJudged = hasExpectations(rehearsal);
  const rows = worthShowing(runs, expect).map((name) => {
    const cells = runs.map(({ measures, missed }) => {
      const [look, sign] = !expect[name] ? [] : missed.includes(name) ? ["missed", " ✗"] : ["met", " ✓"];
      return html`<td class="${look}">${formatMeasure(name, measures[name])}${sign}</td>`;
    });
    return html`<tr><td>${measure(name).label}</td>${cells}${isJudged && html`<td class="note">${formatBounds(name, expect[name])}</td>`}</tr>`;
  });
  return html`<table class="outcome"><tr><th></th>${runs.map(({ name }) => html`<th>${name}</th>`)}${isJudged && html`<th>Expected</th>`}</tr>${rows}</table>`;
}

function settingsOf({ runs }: Rehearsal): Markup {
  const keys = [...new Set(runs.flatMap(({ settings }) => Object.keys(settings)))];
  if (keys.length === 0) return html`<h2>Settings</h2><p class="note">All are at their defaults.</p>`;
  const shown = (value: unknown): string =>
    typeof value === "object" ? JSON.stringify(value) : String(value ?? "default");
  const rows = keys.map(
    (key) =>
      html`<tr><td><code>${key}</code></td>${runs.map(({ settings }) => html`<td>${shown(settings[key])}</td>`)}</tr>`,
  );
  return html`<h2>Settings</h2><table><tr><th></th>${runs.map(({ name }) => html`<th>${name}</th>`)}</tr>${rows}</table>`;
}
