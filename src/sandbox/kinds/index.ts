import { builtInSchema } from "../schema/built-in.ts";
import { cronJobs, jobs } from "./batch.ts";
import { claims, configMaps, events, leases, namespaces, nodes, secrets, serviceAccounts } from "./core.ts";
import { type DefinitionOptions, definitionRules } from "./custom.ts";
import { pods } from "./pod.ts";
import { autoscalers, disruptionBudgets, inert } from "./policy.ts";
import type { Rules, ServedKind } from "./rules.ts";
import { services } from "./service.ts";
import { controllerRevisions, daemonSets, deployments, replicaSets, statefulSets } from "./workloads.ts";

export function builtInKinds(options: DefinitionOptions): ServedKind[] {
  const core = [namespaces, nodes, pods, services, configMaps, secrets, serviceAccounts, claims, events];
  const apps = [deployments, replicaSets, statefulSets, daemonSets, controllerRevisions];
  const others = [jobs, cronJobs, leases, disruptionBudgets, autoscalers, ...inert, definitionRules(options)];
  // Decoding by the schema is what makes each object the type that its rules expect.
  return ([...core, ...apps, ...others] as unknown as Rules[]).map((rules) => {
    const { group, kind } = rules.resource;
    const type = `${group.split(".")[0] || "core"}.${kind}`;
    return {
      ...rules,
      // The schema is expanded on first use. Most tests touch few kinds, and expanding them all would take a fifth of a
      // test's time.
      get schema() {
        return builtInSchema(type);
      },
      isCustom: false,
      singular: kind.toLowerCase(),
      listKind: `${kind}List`,
    };
  });
}
