import { type Manager, parseSettings } from "../../index.ts";
import type { BuiltIn } from "../built-in.ts";
import { rollOut } from "./controller.ts";
import type { DrainHook } from "./hooks/hook.ts";
import { StatefulRollout } from "./resource.ts";
import { declaration, type RolloutSettings, rolloutSettings } from "./settings.ts";

export const builtIn: BuiltIn<RolloutSettings> = {
  kinds: [StatefulRollout],
  addTo(manager, settings) {
    const controller = rollOut(manager, settings, {});
    return ({ queue }) => controller.configure(queue);
  },
};

/** Takes the keys of its section of the config file, and `hooks`: those that `spec.drain.custom.name` can name. */
export function addRollouts(
  manager: Manager,
  { hooks = {}, ...given }: { hooks?: Record<string, DrainHook> } & Record<string, unknown> = {},
): void {
  rollOut(manager, parseSettings(rolloutSettings, given, declaration.key), hooks);
}
