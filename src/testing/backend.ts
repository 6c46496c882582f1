import type { Transport } from "../client/transport.ts";
import type { KubeconfigFile } from "../sandbox/kubeconfig-file.ts";
import { ApiServer } from "../sandbox/server/api-server.ts";
import type { StandIn } from "../sandbox/stand-ins/index.ts";
import { type Clock, type Random, systemClock } from "../time/clock.ts";
import { VirtualClock } from "../time/virtual-clock.ts";
import { sleep } from "../time/wait.ts";
import { type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";

/** So that a check of the time itself is not left waiting for a far-off timer. */
const LONGEST_STEP = 5000;

/** All that differs between the sandbox and a real control plane. */
export interface Backend {
  transport: Transport;
  clock: Clock;
  /** The stand-ins that we must run ourselves. */
  standIns: StandIn[];
  /** How long nothing must happen before the cluster counts as settled. */
  quietPeriod: number;
  /** How long `settle` and `until` wait by default. */
  patience: number;
  /** Lets just enough time pass for something to happen, and at most this much. */
  step(limit: number): Promise<void>;
  stopApiServer(): Promise<void>;
  /** Resolves once it is ready. */
  startApiServer(): Promise<void>;
  /** Gives a function that restores what is stored now. Call that while the API server is stopped. */
  backUp(): Promise<() => unknown>;
  kubeconfig(): Promise<string>;
  stop(): Promise<void>;
}

export function sandboxBackend(standIns: StandIn[], random: Random, ignoreCelRules: boolean | undefined): Backend {
  const clock = new VirtualClock();
  const server = new ApiServer({ clock, random, ignoreCelRules });
  let served: Promise<KubeconfigFile> | undefined;
  const serve = async (): Promise<KubeconfigFile> => {
    const [{ serveOverHttps }, { writeKubeconfigFile }] = await Promise.all([
      import("../sandbox/front.ts"),
      import("../sandbox/kubeconfig-file.ts"),
    ]);
    const front = await serveOverHttps(server);
    const { path, remove } = await writeKubeconfigFile(front.kubeconfig);
    return { path, remove: () => remove().finally(front.close) };
  };
  return {
    transport: server,
    clock,
    standIns,
    quietPeriod: 0,
    patience: 600_000,
    step: (limit) => clock.advance(Math.min(limit, clock.untilNextTimer ?? limit, LONGEST_STEP)),
    stopApiServer: async () => server.stop(),
    startApiServer: async () => server.start(),
    backUp: async () => server.backUp(),
    async kubeconfig() {
      served ??= serve();
      return (await served).path;
    },
    stop: async () => (await served)?.remove(),
  };
}

/** The real programs take the place of every stand-in but the nodes. */
export async function realBackend(standIns: StandIn[], options: ControlPlaneOptions): Promise<Backend> {
  const controllers = standIns
    .filter((name) => name !== "nodes" && name !== "scheduler")
    .map((name) => name.replace("-", ""));
  const unthrottled = ["--kube-api-qps=500", "--kube-api-burst=500"];
  const plane = await startControlPlane({
    controllerManager: controllers.length > 0 && [`--controllers=${controllers}`, ...unthrottled],
    scheduler: standIns.includes("scheduler") && unthrottled,
    ...options,
  });
  return {
    transport: plane.client.connection.transport,
    clock: systemClock,
    standIns: standIns.filter((name) => name === "nodes"),
    quietPeriod: controllers.length > 0 ? 1000 : 200,
    patience: 60_000,
    step: (limit) => sleep(systemClock, Math.min(limit, 20)),
    stopApiServer: () => plane.stopApiServer(),
    startApiServer: () => plane.startApiServer(),
    backUp: () => plane.backUp(),
    kubeconfig: async () => plane.kubeconfig,
    stop: () => plane.stop(),
  };
}
