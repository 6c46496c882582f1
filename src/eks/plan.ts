import type { Checked } from "./check.ts";
import { PROVISIONED_ONLY, STANDARD } from "./limits.ts";
import { entriesOf, isSame, NAMES, type Name, type Values } from "./parameters.ts";

export interface Plan {
  /** What each call sends, in order. EKS takes the tier or the components in one call, never both. */
  calls: Values[];
  /** What is off its default on the cluster, and stays so because the file does not have it. */
  unmanaged: Values;
}

/** Only the differences. With `reset`, a component that the file does not have goes back to its default. */
export function plan({ values, tier, limits: { defaults } }: Checked, live: Values, reset: boolean): Plan {
  const now: Values = { ...defaults, ...live };
  const isLeaving = tier === STANDARD && now.tier !== STANDARD;
  const pick = (from: Values, names: readonly Name[]): Values =>
    Object.fromEntries(entriesOf(from).filter(([name]) => names.includes(name)));
  const components = NAMES.filter((name) => name !== "tier");
  // EKS will not go back to the standard tier while it has a value that only another allows.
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
