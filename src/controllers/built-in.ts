import {
  type Conflict,
  type CustomKind,
  type FollowOptions,
  type Manager,
  parseSettings,
  type Span,
  type ValueType,
} from "../index.ts";

/** What our custom resources have in common. A controller waits for its own, so that it cannot stop the others. */
export const OUR_API = {
  apiVersion: "trimtab.dev/v1alpha1",
  optional: { hint: "Install it with: trimtab generate crds | kubectl apply -f -" },
};

/** A controller that `trimtab run` can start by name. */
export interface Declaration<Settings = unknown> {
  name: string;
  /** kube-controller-manager's older, short names for it. */
  aliases: string[];
  /** Its section of the config file. */
  key: string;
  settings: ValueType<Settings>;
  /** What it tells the runtime, so that `config check` can refuse a shard without loading it. */
  needsWhole?(settings: Settings): Span | undefined;
  /** Why it would do nothing with these settings, if so. */
  whyIdle?(settings: Settings): Conflict | undefined;
  /** The values that suit a test or a rehearsal, and would harm a real cluster. */
  hazards?(settings: Settings): Conflict[];
}

/** Takes new values of the settings declared live. */
export interface Configure<Settings> extends FollowOptions<Settings> {
  (settings: Settings): void;
}

/** What it does. */
export interface BuiltIn<Settings = unknown> {
  /** Its custom resources. */
  kinds?: Pick<CustomKind, "definition">[];
  /** Changes settings left at their defaults, so that it has something to show on the demo cluster. */
  forDemo?(settings: Settings): Settings;
  /** The default for its Lease when it runs with no other controller: a name, or false for no election. */
  electionAlone?(settings: Settings): string | false;
  addTo(manager: Manager, settings: Settings): Configure<Settings>;
}

/** A function that adds the controller to a manager of your own. It takes the keys of its section of the config file. */
export function adderOf<Settings>(
  { key, settings }: Declaration<Settings>,
  { addTo }: BuiltIn<Settings>,
): (manager: Manager, given?: Record<string, unknown>) => void {
  return (manager, given = {}) => void addTo(manager, parseSettings(settings, given, key));
}
