export { serveCharts } from "./live.ts";
