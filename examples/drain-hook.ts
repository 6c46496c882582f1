import { createManager } from "trimtab";
import { addRollouts, type DrainHook } from "trimtab/controllers";

// Gives a pod's clients some seconds to move away.
const grace: DrainHook = {
  async start({ memo, remember, clock, parameters }) {
    if (!memo.until) await remember({ until: `${clock.now() + 1000 * Number(parameters.seconds ?? 5)}` });
  },
  check: ({ memo, clock }) => clock.now() >= Number(memo.until) || { waiting: "its clients are moving" },
  undo: ({ name, log }) => log.info({ pod: name }, "it stays after all"),
};

const manager = await createManager({ name: "db-operator" });
addRollouts(manager, { hooks: { grace } });
await manager.run();
