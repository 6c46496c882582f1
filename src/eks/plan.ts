import { type Checked, check } from "./check.ts";
import type { ClusterConfig } from "./cluster-config.ts";
import { PROVISIONED_ONLY, STANDARD } from "./limits.ts";
import { entriesOf, isSame, NAMES, type Name, PARAMETERS, type Value, type Values } from "./parameters.ts";
import type { Eks } from "./service.ts";

export interface Plan {
  /** What each call sends, in order. EKS takes the tier or the components in one call, never both. */
  calls: Values[];
  /** What is off its default on the cluster, and stays so because the file does not have it. */
  unmanaged: Values;
}

export interface LivePlan extends Plan {
  /** What a call changes on the cluster, by the keys of an eksctl file. */
  changesIn(call: Values): { key: string; live: Value; wanted: Value }[];
  /** The calls that the same file needs once the cluster has other values. */
  callsFrom(live: Values): Values[];
}

/** Checks a file against the cluster's own limits, and plans the calls that make the cluster match the file. */
export async function planForCluster(eks: Eks, config: ClusterConfig, reset: boolean): Promise<LivePlan> {
  const { version, values: live } = await eks.cluster();
  const existing = reset ? { tier: live.tier ?? STANDARD } : live;
  const checked = check(config, { tiers: await eks.tiers(version), existing, version });
  const now = { ...checked.limits.defaults, ...live };
  return {
    ...plan(checked, live, reset),
    changesIn: (call) =>
      entriesOf(call)
        .filter(([name, wanted]) => !isSame(wanted, now[name]))
        .map(([name, wanted]) => ({ key: PARAMETERS[name].key, live: now[name], wanted })),
    callsFrom: (values) => plan(checked, values, reset).calls,
  };
}

/** Plans to send only what differs. With `reset`, a component that the file does not have goes back to its default. */
export function plan({ values, tier, limits: { defaults } }: Checked, live: Values, reset: boolean): Plan {
  const now: Values = { ...defaults, ...live };
  const isLeaving = tier === STANDARD && now.tier !== STANDARD;
  const pick = (from: Values, names: readonly Name[]): Values =>
    Object.fromEntries(entriesOf(from).filter(([name]) => names.includes(name)));
  const components = NAMES.filter((name) => name !== "tier");
  // EKS will not go back to the standard tier while the cluster has a value that only another tier allows.
  const wanted = {
    ...pick(defaults, reset ? components : isLeaving ? PROVISIONED_ONLY : []),
    ...pick(values, components),
  };
  const changed = components.filter((name) => wanted[name] !== undefined && !isSame(wanted[name], now[name]));
  const ports: Name[] = changed.some((name) => name === "minPort" || name === "maxPort") ? ["minPort", "maxPort"] : [];
  const calls = [tier === now.tier ? {} : { tier }, pick({ ...now, ...wanted }, [...changed, ...ports])];
  return {
    calls: (isLeaving ? calls.reverse() : calls).filter((call) => Object.keys(call).length > 0),
    unmanaged: pick(
      now,
      components.filter((name) => wanted[name] === undefined && !isSame(now[name], defaults[name])),
    ),
  };
}
