import type { Transport } from "../client/transport.ts";
import { ApiServer, type ServedSandbox, type StandIn, serveSandbox } from "../sandbox/index.ts";
import { type Clock, type Random, systemClock } from "../time/clock.ts";
import { VirtualClock } from "../time/virtual-clock.ts";
import { type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";

/** All that differs between the sandbox and a real control plane. */
export interface Backend {
  transport: Transport;
  clock: Clock;
  /** The stand-ins that the test kit must run, because no real program does their job. */
  standIns: StandIn[];
  /** How long nothing must happen before the cluster counts as settled. */
  quietPeriod: number;
  /** How long `settle` and `until` wait by default. */
  patience: number;
  stopApiServer(): Promise<void>;
  /** Resolves once the API server is ready. */
  startApiServer(): Promise<void>;
  /** Gives a function that restores what is stored now. Call that while the API server is stopped. */
  backUp(): Promise<() => unknown>;
  kubeconfig(): Promise<string>;
  stop(): Promise<void>;
}

export function sandboxBackend(standIns: StandIn[], random: Random, ignoreCelRules: boolean | undefined): Backend {
  const clock = new VirtualClock();
  const server = new ApiServer({ clock, random, ignoreCelRules });
  let served: Promise<ServedSandbox> | undefined;
  return {
    transport: server,
    clock,
    standIns,
    quietPeriod: 0,
    patience: 600_000,
    stopApiServer: async () => server.stop(),
    startApiServer: async () => server.start(),
    backUp: async () => server.backUp(),
    async kubeconfig() {
      served ??= serveSandbox(server);
      return (await served).kubeconfig;
    },
    stop: async () => (await served)?.close(),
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
    stopApiServer: () => plane.stopApiServer(),
    startApiServer: () => plane.startApiServer(),
    backUp: () => plane.backUp(),
    kubeconfig: async () => plane.kubeconfig,
    stop: () => plane.stop(),
  };
}
