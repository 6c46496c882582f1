import { html, Markup } from "./html.ts";

const STYLE = new Markup(`
:root { color-scheme: light dark; --ink: #1b2330; --soft: #5d6877; --rule: #e1e5ea; --paper: #fff; --tint: #f5f7f9;
  --blue: #2563c9; --green: #14854f; --red: #cf3434; --amber: #b87400; --violet: #7c4dc4; --grey: #6b7684 }
@media screen and (prefers-color-scheme: dark) { :root { --ink: #e4e8ee; --soft: #9aa5b4; --rule: #2e3744; --paper: #141920;
  --tint: #1c232d; --blue: #6ea4ff; --green: #4cc98a; --red: #ff7b7b; --amber: #f0b24a; --violet: #b795f0; --grey: #9aa5b4 } }
body { margin: 0 auto; padding: 28px 24px 48px; max-width: 1100px; font: 14px/1.5 system-ui, sans-serif; color: var(--ink);
  background: var(--paper); overflow-wrap: break-word }
h1 { margin: 0; font-size: 26px } h2 { margin: 28px 0 8px; font-size: 18px } h3 { margin: 14px 0 4px; font-size: 14px }
p, ol, ul { margin: 6px 0 } .note, small, figcaption, th small { color: var(--soft); font-weight: 400 } small { display: block }
code { font: 12px ui-monospace, monospace } summary { cursor: pointer }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 6px 10px; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top }
tr:first-child th { background: var(--tint) } .decisions td:first-child { white-space: nowrap } .decisions td:nth-child(2) { width: 24% }
.met { color: var(--green); font-weight: 600 } .missed { color: var(--red); font-weight: 600 }
.chart { break-inside: avoid } .chart header { display: flex; flex-wrap: wrap; gap: 0 16px; align-items: baseline }
.chart div { display: grid } .columns-2 { grid-template-columns: 1fr 1fr } .columns-3 { grid-template-columns: 1fr 1fr 1fr }
figure { margin: 0; min-width: 0 } figcaption { padding-left: 46px; font-size: 12px } svg { display: block; width: 100% }
svg text { font-size: 11px; fill: var(--soft) } .grid { stroke: var(--rule) } .mark { stroke: var(--soft); stroke-dasharray: 2 3 }
polyline { fill: none; stroke: var(--line); stroke-width: 2; stroke-linejoin: round } polyline.blue { stroke-width: 3.5 }
polyline[data-series=requestRate] { stroke-width: 1.5 }
rect { fill: transparent } rect:hover { fill: var(--soft); opacity: .15 }
.key { font-size: 12px; color: var(--soft) }
.key::before { content: ""; display: inline-block; width: 14px; margin: 0 5px 3px 0; border-top: 3px solid var(--line) }
.blue { --line: var(--blue) } .green { --line: var(--green) } .red { --line: var(--red) }
.amber { --line: var(--amber) } .violet { --line: var(--violet) } .grey { --line: var(--grey) }
@media (max-width: 700px) { .chart div { grid-template-columns: 1fr } table { display: block; overflow-x: auto } }
`);

/** One file that runs no script and fetches nothing. */
export function page(title: string, body: Markup, { refreshSeconds }: { refreshSeconds?: number } = {}): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
${refreshSeconds && html`<meta http-equiv="refresh" content="${refreshSeconds}">`}<link rel="icon" href="data:,">
<title>${title}</title><style>${STYLE}</style></head><body><h1>${title}</h1>
${body}
</body></html>
`.text;
}
