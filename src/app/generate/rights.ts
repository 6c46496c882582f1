/** Finds the rights that controllers declare, with no cluster. */
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { InputError, messageOf } from "../../api/errors.ts";
import { createManager, type Manager } from "../../runtime/manager.ts";
import type { ManagerOptions } from "../../runtime/options.ts";
import type { Right } from "../../runtime/rights/rights.ts";
import { assemble } from "../assemble.ts";
import type { RunSettings } from "../settings.ts";
import { importModule, NO_CLUSTER } from "./operator-module.ts";

/** How long an operator's file has to start its manager, once it has been imported. */
const START_TIMEOUT = 10_000;
const OFFLINE = { transport: NO_CLUSTER, log: "silent" } as const;

/** Adds controllers to a manager. */
type Setup = (manager: Manager) => Promise<void>;

/** An operator's file either runs a manager of its own, or has a default export that sets one up. */
export type Operator = { manager: Manager; setup?: undefined } | { manager?: undefined; setup: Setup };

/** The rights that `trimtab run` needs with these settings. */
export async function rightsOfRun(settings: RunSettings): Promise<readonly Right[]> {
  return (await assemble(settings, OFFLINE)).manager.cluster.rights;
}

export async function rightsOfSetup(setup: Setup, options: ManagerOptions): Promise<readonly Right[]> {
  const manager = await createManager({ ...options, ...OFFLINE });
  await setup(manager);
  return manager.cluster.rights;
}

/** `namespace` stands for that of the operator's pod. */
export async function loadOperator(file: string, namespace: string): Promise<Operator> {
  const { exports, started } = await importModule(file, namespace);
  const addControllers = exports?.default;
  if (typeof addControllers === "function") {
    const setup: Setup = async (manager) => {
      try {
        await addControllers(manager);
      } catch (error) {
        throw new InputError(`${file}: ${messageOf(error)}`);
      }
    };
    return { setup };
  }
  // The file may start its manager a little later, from an async function that nothing waits for.
  const givingUp = Promise.race([once(process, "beforeExit"), setTimeout(START_TIMEOUT, undefined, { ref: false })]);
  const manager = await Promise.race([started, givingUp.then(() => undefined)]);
  if (manager) return { manager };
  throw new InputError(
    `${file} needs a default export that adds your controllers to the manager that it is given, or must run a manager itself`,
  );
}
