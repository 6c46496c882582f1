import { CustomResourceDefinition } from "../api/kinds.ts";
import type { Transport } from "../client/transport.ts";
import { loadAll } from "../controllers/catalog.ts";
import { createManager, type Manager } from "../runtime/manager.ts";
import { STOP_SIGNALS, stopOnHangUp } from "../runtime/own-process.ts";
import {
  ApiServer,
  addDemo,
  addStandIns,
  DEFAULT_STAND_INS,
  type ServedSandbox,
  serveSandbox,
  waitForNodes,
} from "../sandbox/index.ts";
import { systemClock } from "../time/clock.ts";
import { systemRandom } from "../time/random.ts";

/** Runs a manager on the demo cluster until a signal comes, and leaves nothing behind. */
export async function runSandbox(
  kubeconfigPath: string | undefined,
  managerOn: (transport: Transport) => Promise<Manager>,
): Promise<void> {
  const transport = new ApiServer({ clock: systemClock, random: systemRandom });
  const standIns = await createManager({
    name: "sandbox",
    transport,
    leaderElection: false,
    log: "warn",
    logFormat: "text",
  });
  const manager = await managerOn(transport);
  // Every signal is handled, and not only the first, because npm passes on a Ctrl-C that the terminal has already sent.
  for (const signal of STOP_SIGNALS) process.on(signal, () => void manager.stop());
  stopOnHangUp(() => void manager.stop());
  let served: ServedSandbox | undefined;
  try {
    await addStandIns(standIns, DEFAULT_STAND_INS);
    for (const kind of (await loadAll()).flatMap(({ kinds = [] }) => kinds)) {
      await standIns.client.create(CustomResourceDefinition, kind.definition());
    }
    await addDemo(standIns);
    await standIns.start();
    await waitForNodes(standIns);
    served = await serveSandbox(transport, kubeconfigPath);
    await manager.start();
    console.error(welcome(served.kubeconfig, manager.statusUrl));
    await manager.stopped();
  } finally {
    await served?.close();
    await standIns.stop();
  }
}

function welcome(kubeconfig: string, statusUrl: string | undefined): string {
  const quoted = /^[\w./-]+$/.test(kubeconfig) ? kubeconfig : `'${kubeconfig.replaceAll("'", "'\\''")}'`;
  return `
The sandbox is up: 6 nodes in 3 zones and a virtual node, with a Deployment and some batch pods in namespace demo.
Its charts and decisions are at ${statusUrl}/
In another terminal:

  export KUBECONFIG=${quoted}
  kubectl get pods -n demo -o wide -w               # batch pods finish, and pod GC collects them
  kubectl delete node node-1                        # 40 s later its pods are collected, and replaced
  kubectl label node node-3 trimtab.dev/simulated-  # it falls silent: Unknown in 50 s, emptied 5 min later
  kubectl drain node-2 --force
  kubectl set image -n demo deployment/web web=example.com/web:2
  kubectl rollout status -n demo deployment/web
  kubectl apply -f examples/poolset.yaml            # a Deployment in each zone. There are more examples there
  node dist/cli/main.js status --status-address=${statusUrl}

Ctrl-C stops it.
`;
}
