/** The Grafana dashboard, from a table of its panels. */
type Panel = [title: string, unit: string, queries: Record<string, string>];

const JOB = '{job="$job"}';
const rateBy = (labels: string, metric: string): string =>
  `sum by (${labels}) (rate(${metric}${JOB}[$__rate_interval]))`;
const p99By = (labels: string, histogram: string): string =>
  `histogram_quantile(0.99, ${rateBy(`${labels}, le`, `${histogram}_bucket`)})`;

/** A query's key is its legend. */
const ROWS: Record<string, Panel[]> = {
  Health: [
    ["Leading", "none", { "{{instance}}": `leader_election_master_status${JOB}` }],
    ["Causes of unreadiness", "none", { "{{instance}}": `trimtab_problems${JOB}` }],
    [
      "Config file",
      "none",
      {
        refused: `max(1 - trimtab_config_last_reload_successful${JOB})`,
        "settings that await a restart": `max(trimtab_config_awaiting_restart${JOB})`,
      },
    ],
  ],
  Controllers: [
    ["Keys waiting", "short", { "{{controller}}": `sum by (controller) (workqueue_depth${JOB})` }],
    ["Wait in the queue, p99", "s", { "{{controller}}": p99By("controller", "workqueue_queue_duration_seconds") }],
    [
      "Workers in use",
      "percentunit",
      {
        "{{controller}}": `max by (controller) (controller_runtime_active_workers${JOB} / controller_runtime_max_concurrent_reconciles${JOB})`,
      },
    ],
    ["Reconciles", "ops", { "{{controller}}": rateBy("controller", "controller_runtime_reconcile_total") }],
    [
      "Failed reconciles",
      "ops",
      { "{{controller}}": rateBy("controller", "controller_runtime_reconcile_errors_total") },
    ],
    [
      "Reconcile time, p99",
      "s",
      { "{{controller}}": p99By("controller", "controller_runtime_reconcile_time_seconds") },
    ],
  ],
  "API server": [
    ["Requests", "reqps", { "{{method}} {{code}}": rateBy("method, code", "rest_client_requests_total") }],
    ["Request time, p99", "s", { "{{verb}}": p99By("verb", "rest_client_request_duration_seconds") }],
    [
      "Requests in flight",
      "short",
      {
        "{{instance}}": `trimtab_client_in_flight${JOB}`,
        "{{instance}}, limit": `trimtab_client_in_flight_limit${JOB}`,
      },
    ],
    ["Objects cached", "short", { "{{watch}}": `max by (watch) (trimtab_watch_objects${JOB})` }],
    ["Time since a watch last heard", "s", { "{{watch}}": `max by (watch) (trimtab_watch_silence_seconds${JOB})` }],
    ["Watches down", "none", { "{{instance}}": `sum by (instance) (1 - trimtab_watch_live${JOB})` }],
  ],
  "Pods and nodes": [
    ["Pods collected", "ops", { "{{reason}}": rateBy("reason", "pod_gc_collector_force_delete_pods_total") }],
    ["Pods evicted", "ops", { "{{job}}": rateBy("job", "taint_eviction_controller_pod_deletions_total") }],
    ["Unhealthy nodes", "short", { "{{zone}}": `max by (zone) (node_collector_unhealthy_nodes_in_zone${JOB})` }],
  ],
};

const ACROSS = 3;
const SIZE = { w: 24 / ACROSS, h: 8 };
const datasource = { type: "prometheus", uid: "$datasource" };

export function dashboard(): object {
  const panels: object[] = [];
  let y = 0;
  for (const [title, row] of Object.entries(ROWS)) {
    panels.push({ id: panels.length + 1, type: "row", title, gridPos: { x: 0, y: y++, w: 24, h: 1 } });
    for (const [at, [title, unit, queries]] of row.entries()) {
      panels.push({
        id: panels.length + 1,
        type: "timeseries",
        title,
        datasource,
        gridPos: { x: (at % ACROSS) * SIZE.w, y: y + Math.floor(at / ACROSS) * SIZE.h, ...SIZE },
        fieldConfig: { defaults: { unit, min: 0 }, overrides: [] },
        targets: Object.entries(queries).map(([legendFormat, expr], at) => ({ refId: "AB"[at], expr, legendFormat })),
      });
    }
    y += Math.ceil(row.length / ACROSS) * SIZE.h;
  }
  const variables = [
    { name: "datasource", label: "Data source", type: "datasource", query: "prometheus" },
    { name: "job", label: "Job", type: "query", datasource, query: "label_values(trimtab_problems, job)", refresh: 2 },
  ];
  const time = { from: "now-1h", to: "now" };
  return {
    uid: "trimtab",
    title: "Trimtab",
    schemaVersion: 39,
    refresh: "30s",
    time,
    templating: { list: variables },
    panels,
  };
}
