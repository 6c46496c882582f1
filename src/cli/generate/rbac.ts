import { InputError } from "../../api/errors.ts";
import { loadOperator, rightsOfRun, rightsOfSetup } from "../../app/generate/rights.ts";
import { type RunSettings, runSettings } from "../../app/settings.ts";
import { formatManifests } from "../../documents/format.ts";
import { nameIn, shardSettings } from "../../runtime/leadership/shard.ts";
import { manifestsFor } from "../../runtime/rights/rbac.ts";
import { section, setting } from "../../settings/declare.ts";
import { describeFlags } from "../../settings/flags.ts";
import { loadSettings, readFlags, takeFlag } from "../../settings/load.ts";
import { boolean, namespaceName, objectName } from "../../settings/values.ts";
import { asksForHelp } from "../command.ts";
import { splitModule } from "./module.ts";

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

async function forBuiltIn(args: string[]): Promise<object[]> {
  const { value: given, rest } = takeFlag(args, ["--name"], objectName);
  const { value: namespace = "kube-system", rest: flags } = takeFlag(rest, ["--namespace"], namespaceName);
  const settings: RunSettings = await loadSettings(runSettings, flags);
  const name = given ?? nameIn(settings.shard, "trimtab");
  return manifestsFor({ name, namespace }, await rightsOfRun(settings));
}

async function forModule(file: string, flags: string[]): Promise<object[]> {
  const { name, namespace, watchNamespace, leaderElection, shard } = readFlags(moduleFlags, flags);
  const { manager, setup } = await loadOperator(file, namespace);
  if (manager) return manifestsFor({ name: name ?? manager.status().name, namespace }, manager.cluster.rights);
  if (name === undefined) throw new InputError(`give --name: the name that your createManager has\n\n${USAGE}`);
  const options = { name, namespace: watchNamespace, leaderElection: leaderElection && { namespace }, shard };
  return manifestsFor({ name: nameIn(shard, name), namespace }, await rightsOfSetup(setup, options));
}
