import type { Cache } from "../../cache/cache.ts";
import type { Watcher } from "../../cache/watcher.ts";
import type { Client } from "../../client/client.ts";
import { LATENCY_BUCKETS, type Metrics } from "./metrics.ts";

export function measureClient(metrics: Metrics, { connection: { requester, transport } }: Client): void {
  const { host } = transport;
  const requests = metrics.counter("rest_client_requests_total", "Requests sent.", ["code", "method", "host"]);
  const retries = metrics.counter("rest_client_request_retries_total", "Requests sent again.", [
    "code",
    "verb",
    "host",
  ]);
  const timing = (name: string, help: string) => metrics.histogram(name, help, ["verb", "host"], LATENCY_BUCKETS);
  const latency = timing("rest_client_request_duration_seconds", "Time from sending a request to its end.");
  const pacing = timing("rest_client_rate_limiter_duration_seconds", "Time that a request waited for its turn.");
  requester.observer = {
    finished({ method, code = "<error>", waited, took, isRetry }) {
      requests.inc({ code, method, host });
      if (isRetry) retries.inc({ code, verb: method, host });
      latency.observe({ verb: method, host }, took / 1000);
      pacing.observe({ verb: method, host }, waited / 1000);
    },
  };
  const { pacer } = requester;
  metrics.gauge("trimtab_client_in_flight", "Paced requests under way.", [], () => [[{}, pacer.inFlight]]);
  metrics.gauge("trimtab_client_in_flight_limit", "The pacer's present limit.", [], () => [[{}, pacer.limit]]);
}

export function measureCache(metrics: Metrics, cache: Cache, { connection: { clock } }: Client): void {
  const gauge = (name: string, help: string, read: (watcher: Watcher) => number): void =>
    metrics.gauge(name, help, ["watch"], () => cache.watchers.map((it) => [{ watch: it.name }, read(it)]));
  gauge("trimtab_watch_live", "1 while the list is in and the watch is open.", ({ isLive }) => Number(isLive));
  gauge("trimtab_watch_objects", "Objects cached.", ({ store }) => store.objects.size);
  gauge(
    "trimtab_watch_failures",
    "Times that the list or watch has failed since start-up.",
    ({ failures }) => failures,
  );
  gauge(
    "trimtab_watch_silence_seconds",
    "Time since the last list, event or bookmark.",
    ({ heardAt }) => (clock.elapsed() - heardAt) / 1000,
  );
}
