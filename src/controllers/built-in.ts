import {
  type Conflict,
  type CustomKind,
  type FollowOptions,
  type Manager,
  parseSection,
  type Span,
  type ValueType,
  type values,
} from "../index.ts";

/** What our custom resources have in common. Each is optional, so that a missing CRD holds up only its own controller. */
export const OUR_API = {
  apiVersion: "trimtab.dev/v1alpha1",
  optional: { hint: "Install it with: trimtab generate crds | kubectl apply -f -" },
};

/** A controller that `trimtab run` can start by name. */
export interface Declaration<Settings = unknown> {
  name: string;
  /** kube-controller-manager's older, short names for the controller. */
  aliases: string[];
  /** The key of the controller's section in the config file. */
  key: string;
  settings: ValueType<Settings>;
  /** What the controller must see whole. With this, `config check` can refuse a shard without loading the controller. */
  needsWhole?(settings: Settings): Span | undefined;
  /** Why the controller would do nothing with these settings, if so. */
  whyIdle?(settings: Settings): Conflict | undefined;
  /** The values that suit a test or a rehearsal, and would harm a real cluster. */
  hazards?(settings: Settings): Conflict[];
}

/** Takes new values of the settings declared live. */
export interface Configure<Settings> extends FollowOptions<Settings> {
  (settings: Settings): void;
}

/** The code behind a `Declaration`, which is loaded only to run the controller. */
export interface BuiltIn<Settings = unknown> {
  /** The controller's custom resources. */
  kinds?: Pick<CustomKind, "definition">[];
  /** Changes settings left at their defaults, so that the controller has something to show on the demo cluster. */
  forDemo?(settings: Settings): Settings;
  /** The default Lease when no other controller runs beside this one: a name, or false for no election. */
  electionAlone?(settings: Settings): string | false;
  addTo(manager: Manager, settings: Settings): Configure<Settings>;
}

/**
 * What code may write for the section whose parsed values are `Settings`. Every key is optional, and each value has
 * the form that its setting takes, such as `"10m"` or a number for a duration. `Settings` must be the `SettingsOf` of a
 * `section`, unaltered, since the section's fields are inferred from it. For any other type this is `never`.
 */
export type OptionsFor<Settings> = Settings extends values.ValuesOf<infer Fields> ? values.GivenOf<Fields> : never;

/** Makes the function that adds a controller to a manager of your own, with the keys of its section of the config file. */
export function adderOf<Settings>(
  { key, settings }: Declaration<Settings>,
  { addTo }: BuiltIn<Settings>,
): (manager: Manager, options?: OptionsFor<Settings>) => void {
  return (manager, options) => void addTo(manager, parseSection(settings, options, key));
}
