import type { Manager, ValueType } from "../index.ts";

/** A controller that `trimtab run` can start by name. */
export interface BuiltIn<Settings = unknown> {
  name: string;
  /** kube-controller-manager's older, short names for it. */
  aliases: string[];
  /** Its section of the config file. */
  key: string;
  settings: ValueType<Settings>;
  /** Changes settings left at their defaults, so that it has something to show on the demo cluster. */
  forDemo?(settings: Settings): Settings;
  addTo(manager: Manager, settings: Settings): void;
}
