import { InvalidSpecError } from "../../../index.ts";
import type { DrainSpec } from "../resource.ts";
import { elasticsearchHook } from "./elasticsearch.ts";
import type { DrainHook } from "./hook.ts";
import { httpHook } from "./http.ts";

export type CustomHooks = Readonly<Record<string, DrainHook>>;

/** Two specs of the same kind name the same hook, whatever their settings. Gives undefined for a spec with no hook. */
export function hookKindOf({ http, elasticsearch, custom }: DrainSpec): string | undefined {
  return (http && "http") ?? (elasticsearch && "elasticsearch") ?? (custom && `custom ${custom.name}`);
}

export function hookFor({ http, elasticsearch, custom }: DrainSpec, known: CustomHooks): DrainHook | undefined {
  if (!custom) return (http && httpHook(http)) ?? (elasticsearch && elasticsearchHook(elasticsearch));
  if (Object.hasOwn(known, custom.name)) return known[custom.name];
  const names = Object.keys(known).join(", ") || "none, since hooks are given in code";
  throw new InvalidSpecError(`spec.drain.custom.name: got ${custom.name}, and this manager has ${names}`);
}
