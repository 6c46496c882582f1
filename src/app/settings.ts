import * as z from "zod";
import { LOG_FORMATS, LOG_LEVELS } from "../api/log.ts";
import { rateSettings } from "../client/rate-settings.ts";
import { BUILT_IN, type CatalogEntry } from "../controllers/catalog.ts";
import { checkElectionTiming, electionTimingSettings } from "../runtime/leadership/leader-election.ts";
import { refusalOf, shardSettings } from "../runtime/leadership/shard.ts";
import { type Conflict, type SettingsOf, section, setting } from "../settings/declare.ts";
import {
  address,
  boolean,
  custom,
  duration,
  list,
  namespaceName,
  objectName,
  oneOf,
  text,
  type ValueType,
} from "../settings/values.ts";
import { DEFAULT_STATUS_ADDRESS } from "./status-address.ts";

const NAMES = BUILT_IN.map(({ name }) => name);
const controllerName = oneOf(
  NAMES,
  Object.fromEntries(BUILT_IN.flatMap(({ name, aliases }) => aliases.map((it) => [it, name]))),
);

/** A name, `-name` to leave one out, or `*`. */
const controllerChoice: ValueType<string> = z
  .unknown()
  .transform((input, context) => {
    const [, minus, name] = /^(-?)(.*)$/s.exec(String(input).trim()) as string[];
    if (input === "*") return input;
    const result = controllerName.safeParse(name);
    for (const { message } of result.error?.issues ?? []) context.addIssue({ code: "custom", message, input });
    return `${minus}${result.data}`;
  })
  .meta({ description: controllerName.description, shape: { type: "string", examples: NAMES } });

export function chosenControllers({
  controllers,
  sandbox,
}: {
  controllers?: string[] | undefined;
  sandbox: boolean;
}): CatalogEntry[] {
  const choices = controllers ?? (sandbox ? ["*"] : []);
  return BUILT_IN.filter(
    ({ name }) => !choices.includes(`-${name}`) && (choices.includes(name) || choices.includes("*")),
  );
}

const shape = {
  controllers: setting(list(controllerChoice), {
    flag: "controllers",
    governsAll: true,
    help: `The controllers to run: ${NAMES.join(", ")}.`,
  }),
  dryRun: setting(boolean, {
    flag: "dry-run",
    governsAll: true,
    default: false,
    help: "Print what would be done, and why. Change nothing.",
  }),
  output: setting(oneOf(["text", "json"]), {
    flag: "output",
    short: "o",
    default: "text",
    help: "A dry run's format: text or json.",
  }),
  sandbox: setting(boolean, {
    flag: "sandbox",
    governsAll: true,
    default: false,
    help: "Run on a demo cluster inside this process.",
  }),
  writeKubeconfig: setting(text("a file's path"), {
    flag: "write-kubeconfig",
    help: "Where the sandbox's kubeconfig is kept while it runs. Without it: a temporary folder.",
  }),
  client: section({
    kubeconfig: setting(text("a file's path"), {
      flag: "kubeconfig",
      governsAll: true,
      help: "The kubeconfig. Without it: KUBECONFIG, the pod's service account, then ~/.kube/config.",
    }),
    context: setting(text("a context's name"), {
      flag: "context",
      governsAll: true,
      help: "The kubeconfig's context, if not its current one.",
    }),
    ...rateSettings,
  }),
  leaderElection: section(
    {
      enabled: setting(boolean, {
        flag: "leader-elect",
        help: "Work only while holding a Lease. On by default, except for a process node alone.",
      }),
      name: setting(objectName, {
        flag: "leader-elect-resource-name",
        help: "The Lease's name. Without it: trimtab, or for virtual nodes alone trimtab- and their name.",
      }),
      namespace: setting(namespaceName, {
        flag: "leader-elect-resource-namespace",
        default: "kube-system",
        help: "The Lease's namespace.",
      }),
      ...electionTimingSettings,
    },
    checkElectionTiming,
  ),
  shard: shardSettings,
  statusAddress: setting(
    custom(address.description as string, (input) => (address.safeParse(input).success ? String(input) : undefined)),
    {
      flag: "status-address",
      help: `Where /healthz, /readyz, /status and /metrics are served. Without it: ${DEFAULT_STATUS_ADDRESS.host}:${DEFAULT_STATUS_ADDRESS.port}, or a free port if that is taken.`,
    },
  ),
  publicStatus: setting(boolean, {
    flag: "public-status",
    default: false,
    help: "Answer / and /status, which name pods and nodes, beyond loopback too.",
  }),
  logLevel: setting(oneOf(LOG_LEVELS), {
    flag: "log-level",
    default: "info",
    help: `One of ${LOG_LEVELS.join(", ")}.`,
  }),
  logFormat: setting(oneOf(LOG_FORMATS), {
    flag: "log-format",
    help: "text or json. Without it: text on a terminal or the sandbox, and otherwise json.",
  }),
  syncTimeout: setting(duration({ min: 1000 }), {
    flag: "cache-sync-timeout",
    default: "2m",
    help: "How long start-up waits for the caches.",
  }),
  shutdownTimeout: setting(duration(), {
    flag: "shutdown-timeout",
    default: "30s",
    help: "How long a shutdown waits for work under way.",
  }),
};

const whole = { ...shape, ...Object.fromEntries(BUILT_IN.map(({ key, settings }) => [key, settings])) } as typeof shape;

export type RunSettings = { [Key in keyof typeof shape]: SettingsOf<(typeof shape)[Key]> } & Record<string, unknown>;

function conflictsIn(settings: RunSettings, needsControllers: boolean): Conflict[] {
  const { controllers, sandbox } = settings;
  if (sandbox && (settings.client.kubeconfig ?? settings.client.context) !== undefined) {
    return [{ key: "sandbox", message: "the sandbox is its own cluster, so it takes no kubeconfig or context" }];
  }
  if (!sandbox && settings.writeKubeconfig !== undefined)
    return [{ key: "writeKubeconfig", message: "it needs --sandbox" }];
  if (!controllers && !needsControllers) return [];
  // `*` is refused on a real cluster, since an upgrade must not start a new controller beside kube-controller-manager's own.
  const isUnnamed = chosenControllers(settings).length === 0 || (!sandbox && controllers?.includes("*"));
  if (isUnnamed) return [{ key: "controllers", message: `name each controller to run, out of: ${NAMES.join(", ")}` }];
  return chosenControllers(settings)
    .flatMap(({ name, key, needsWhole }) => refusalOf(settings.shard, name, needsWhole?.(settings[key])) ?? [])
    .map((message) => ({ key: "controllers", message }));
}

/**
 * Finds values that can run but are unlikely to be meant for a real cluster: those that leave a controller idle, and
 * those that would do harm. On the sandbox no controller counts as idle, since the demo gives each one work.
 */
export function mistakesIn(settings: RunSettings): Conflict[] {
  const chosen = settings.sandbox ? [] : chosenControllers(settings);
  return BUILT_IN.flatMap((controller) => {
    const { key: sectionKey, name, whyIdle, hazards } = controller;
    const idle = chosen.includes(controller) ? whyIdle?.(settings[sectionKey]) : undefined;
    return [
      ...(idle ? [{ key: idle.key, message: `${name} would do nothing: ${idle.message}` }] : []),
      ...(hazards?.(settings[sectionKey]) ?? []),
    ].map(({ key, message }) => ({ key: [sectionKey, key].flat(), message }));
  });
}

/** The one schema of Trimtab's config file and of the flags of `trimtab run`. */
export const runSettings = section(whole, (settings) => conflictsIn(settings, true));

/** As `runSettings`, for a file that is read alone, and so may leave the choice of controllers to a flag. */
export const fileSettings = section(whole, (settings) => conflictsIn(settings, false));

/** As `fileSettings`, and what `mistakesIn` finds is a fault too. `config check` uses this. */
export const checkedSettings = section(whole, (settings) => [...conflictsIn(settings, false), ...mistakesIn(settings)]);
