import { type SettingsOf, section, setting, values } from "../../declaring.ts";

const { custom, integer, list, namespaceName, text } = values;

export const processSettings = {
  namespaces: setting(list(namespaceName), {
    flag: "process-namespaces",
    default: [],
    help: "The namespaces whose pods may run as processes. Whoever can create a pod there can run any command on the host.",
  }),
  user: setting(
    custom("a user's name or number", (input) =>
      typeof input !== "object" && /^\w[\w.@-]*\$?$/.test(String(input)) ? String(input) : undefined,
    ),
    { flag: "process-user", default: "nobody", help: "The user that they run as." },
  ),
  stateDir: setting(text("a folder's path"), {
    flag: "process-state-dir",
    help: "Holds their logs, working folders and records. Without it: the node's name under /var/lib/trimtab, or ~/.local/state/trimtab.",
  }),
  logMiB: setting(integer({ min: 1, max: 256 }), {
    default: 10,
    help: "The output that is kept of a container's run.",
  }),
};

export const standaloneSettings = section(processSettings, ({ namespaces }) =>
  namespaces.length === 0
    ? [{ key: "namespaces", message: "name the namespaces whose pods may run on this host" }]
    : [],
);

export type ProcessSettings = SettingsOf<typeof standaloneSettings>;
