import { createManager } from "trimtab";
import { addVirtualNodes, type HeldPod, InvalidInputError, type Provider } from "trimtab/virtual-node";

// Each pod is a timer. It runs for the seconds in its env, and then succeeds.
const timers = new Map<string, HeldPod & { ringsAt: number }>();

const eggTimer: Provider = {
  name: "egg-timer",
  createPod({ metadata, spec }) {
    const seconds = Number(spec?.containers[0]?.env?.find(({ name }) => name === "SECONDS")?.value);
    if (!(seconds >= 0)) throw new InvalidInputError("set SECONDS to a number");
    if (!timers.has(metadata.uid)) timers.set(metadata.uid, { metadata, ringsAt: Date.now() + seconds * 1000 });
  },
  deletePod({ metadata }) {
    timers.delete(metadata.uid);
  },
  podStatus({ metadata }) {
    const timer = timers.get(metadata.uid);
    return timer && { phase: Date.now() < timer.ringsAt ? "Running" : "Succeeded" };
  },
  listPods: () => timers.values(),
};

const manager = await createManager({ name: "egg-timer" });
addVirtualNodes(manager, eggTimer, { nodeName: "kitchen", pollPeriod: "1s", kubelet: { enabled: false } });
await manager.run();
