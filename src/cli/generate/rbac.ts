import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { InputError, messageOf } from "../../api/errors.ts";
import { assemble } from "../../app/assemble.ts";
import { type RunSettings, runSettings } from "../../app/settings.ts";
import { nameIn, shardSettings } from "../../runtime/leadership/shard.ts";
import { createManager } from "../../runtime/manager.ts";
import { manifestsFor } from "../../runtime/rights/rbac.ts";
import type { Right } from "../../runtime/rights/rights.ts";
import { section, setting } from "../../settings/declare.ts";
import { describeFlags } from "../../settings/flags.ts";
import { loadSettings, readFlags } from "../../settings/load.ts";
import { boolean, namespaceName, objectName } from "../../settings/values.ts";
import { asksForHelp } from "../command.ts";
import { takeFlag } from "../config/input.ts";
import { formatManifests } from "./manifests.ts";
import { importModule, NO_CLUSTER, splitModule } from "./module.ts";

const START_PATIENCE = 10_000;

const moduleFlags = section({
  name: setting(objectName, {
    flag: "name",
    help: "The manager's name, which names the account and the Lease, with the shard's after it.",
  }),
  namespace: setting(namespaceName, {
    flag: "namespace",
    default: "default",
    help: "Where the operator runs, and so has its account and Lease.",
  }),
  watchNamespace: setting(namespaceName, {
    flag: "watch-namespace",
    help: "The manager's namespace option, if it has one.",
  }),
  leaderElection: setting(boolean, { flag: "leader-elect", default: true, help: "Whether it takes a Lease." }),
  shard: shardSettings,
});

const USAGE = `Usage: trimtab generate rbac --controllers=NAME[,NAME...] [--name NAME] [--namespace NAMESPACE] [FLAGS]
       trimtab generate rbac MODULE [--name NAME] [FLAGS]

Prints a ServiceAccount, and roles with the rights that the controllers declare, for kubectl apply -f -
No cluster is contacted.

In the first form, FLAGS are those of trimtab run, --config included. The account is trimtab, in kube-system.
In the second, MODULE is your operator's file. Either it creates and runs a manager, whose own options then count, or
its default export adds your controllers to the manager that it is given, which --name and the other flags describe.
Its FLAGS are:

${describeFlags(moduleFlags)}`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const [file, flags] = splitModule(args);
  process.stdout.write(formatManifests(await (file === undefined ? forBuiltIn(flags) : forModule(file, flags))));
}

export async function rightsOfRun(settings: RunSettings): Promise<Right[]> {
  return (await assemble(settings, { transport: NO_CLUSTER, log: "silent" })).manager.rights;
}

async function forBuiltIn(args: string[]): Promise<object[]> {
  const { value: given, rest } = takeFlag(args, ["--name"], objectName);
  const { value: namespace = "kube-system", rest: flags } = takeFlag(rest, ["--namespace"], namespaceName);
  const settings: RunSettings = await loadSettings(runSettings, flags);
  const name = given ?? nameIn(settings.shard, "trimtab");
  return manifestsFor({ name, namespace }, await rightsOfRun(settings));
}

async function forModule(file: string, flags: string[]): Promise<object[]> {
  const { name, namespace, watchNamespace, leaderElection, shard } = readFlags(moduleFlags, flags);
  const { exports, started } = await importModule(file, namespace);
  const addControllers = exports?.default;
  if (typeof addControllers !== "function") {
    // The file may start its manager a little later, from an async function that nothing waits for.
    const givingUp = Promise.race([once(process, "beforeExit"), setTimeout(START_PATIENCE, undefined, { ref: false })]);
    const own = await Promise.race([started, givingUp.then(() => undefined)]);
    if (own) return manifestsFor({ name: name ?? own.status().name, namespace }, own.rights);
    throw new InputError(
      `${file} needs a default export that adds your controllers to the manager that it is given, or must run a manager itself`,
    );
  }
  if (name === undefined) throw new InputError(`give --name: the name that your createManager has\n\n${USAGE}`);
  const manager = await createManager({
    name,
    namespace: watchNamespace,
    leaderElection: leaderElection && { namespace },
    shard,
    transport: NO_CLUSTER,
    log: "silent",
  });
  try {
    await addControllers(manager);
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error)}`);
  }
  return manifestsFor({ name: nameIn(shard, name), namespace }, manager.rights);
}
