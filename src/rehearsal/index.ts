export { serveCharts } from "../charts/live.ts";
export type { MeasureName, Measures } from "./measures.ts";
export { type Rehearsal, type RehearseOptions, type Run, type RunPlan, rehearse } from "./rehearse.ts";
export { renderReport } from "./report.ts";
export type { ScenarioSource } from "./scenario.ts";
