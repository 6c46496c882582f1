import { type Counter, collectDefaultMetrics, Registry } from "prom-client";

/** The managers of a process share these metrics, because prom-client's observers cannot be stopped. */
let shared: Registry | undefined;

/**
 * Adds the `process_*` and `nodejs_*` metrics to a registry, except those that it already has.
 * Call it at a scrape: watching the event loop costs a timer, which a process that no one scrapes can do without.
 */
export function addProcessMetrics(registry: Registry): void {
  shared ??= measureProcess();
  for (const { name } of shared.getMetricsAsArray()) {
    const metric = shared.getSingleMetric(name);
    if (metric && !registry.getSingleMetric(name)) registry.registerMetric(metric);
  }
}

function measureProcess(): Registry {
  const register = new Registry();
  const { user, system } = process.cpuUsage();
  collectDefaultMetrics({ register });
  // prom-client counts CPU time from this moment, and the names promise the time since the process began.
  const spent = { cpu_user: user, cpu_system: system, cpu: user + system };
  for (const [name, microseconds] of Object.entries(spent)) {
    (register.getSingleMetric(`process_${name}_seconds_total`) as Counter).inc(microseconds / 1e6);
  }
  return register;
}
