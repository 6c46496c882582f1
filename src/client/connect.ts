import { section } from "../settings/declare.ts";
import { parseSettings } from "../settings/load.ts";
import { type Clock, type Random, systemClock } from "../time/clock.ts";
import { systemRandom } from "../time/random.ts";
import { ServerClock } from "../time/server-clock.ts";
import { type ClusterChoice, findCluster } from "./auth/find-cluster.ts";
import { Client } from "./client.ts";
import { Discovery } from "./discovery.ts";
import { HttpTransport } from "./http/http-transport.ts";
import { offline } from "./offline.ts";
import { rateSettings } from "./rate-settings.ts";
import { Requester } from "./requester.ts";
import type { Transport } from "./transport.ts";

export interface ConnectOptions extends ClusterChoice {
  /** The user agent and field manager. Default: `trimtab`. */
  name?: string | undefined;
  /** A hard cap on each flow's requests a second. Default: none; the server's latency sets the pace. */
  qps?: number | undefined;
  /** Requests allowed at once under `qps`. Default: 30. */
  burst?: number | undefined;
  /** The server checks every write and stores none. */
  dryRun?: boolean | undefined;
  /** Replaces the network and the kubeconfig. */
  transport?: Transport | undefined;
  clock?: Clock | undefined;
  random?: Random | undefined;
}

/**
 * Makes a client. It looks for the cluster in the `kubeconfig` option, `KUBECONFIG`, the pod's service account and
 * `~/.kube/config`, in that order.
 *
 * It only reads that configuration, so a server that is down or a bad credential shows at the first request. In a
 * controller, use the context's `client` instead: it stops writing when the lead is lost, and the cache follows its
 * writes.
 *
 * @example
 * const client = await connect({ name: "cleanup", context: "staging" });
 * const { items } = await client.list(Pod.where({ namespace: "shop" }));
 */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const { name = "trimtab", clock: localClock = systemClock, random = systemRandom, dryRun = false } = options;
  const { qps, burst } = parseSettings(section(rateSettings), { qps: options.qps, burst: options.burst }, name);
  let transport = offline()?.transport ?? options.transport;
  let namespace = offline()?.namespace ?? "default";
  if (!transport) {
    const access = await findCluster(options, process.env);
    transport = new HttpTransport(access, localClock, process.env);
    namespace = access.namespace;
  }
  const clock = new ServerClock(localClock);
  const requester = new Requester({ transport, clock, userAgent: encodeURIComponent(name), qps, burst, dryRun });
  return new Client({
    transport,
    requester,
    discovery: new Discovery(requester),
    clock,
    random,
    namespace,
    fieldManager: name,
    dryRun,
  });
}
