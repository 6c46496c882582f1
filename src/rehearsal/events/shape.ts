/** A scenario's `events`. */
import { type Conflict, required, type SettingsOf, section, setting } from "../../settings/declare.ts";
import { duration, integer, labelSelector, list, namespaceName, quantity, text } from "../../settings/values.ts";
import { capacity, latency, MOST_NODES } from "../cluster/shape.ts";

export const LONGEST_SCENARIO = 86_400_000;
export const MOST_JOBS = 100_000;

const span = duration({ min: 1000, max: LONGEST_SCENARIO });
const workloadName = text("a Deployment's or StatefulSet's name, or NAMESPACE/NAME");
const workload = required(workloadName, "A Deployment's or StatefulSet's name.");
const over = setting(duration({ max: LONGEST_SCENARIO }), { default: "0s", help: "Spread it evenly over this long." });
const lasting = setting(span, { help: "How long it lasts. Without it: to the end." });

const choice = {
  zone: setting(text(), { help: "The nodes of this zone." }),
  nodes: setting(list(text("a node's name"), { min: 1 }), { help: "The nodes with these names." }),
  selector: setting(labelSelector, { help: "The nodes with matching labels." }),
  count: setting(integer({ min: 1, max: MOST_NODES }), { help: "Only the first so many." }),
};

export type NodeChoice = { [Key in keyof typeof choice]: SettingsOf<(typeof choice)[Key]> };

const choosesNodes = ({ zone, nodes, selector, count }: NodeChoice): boolean =>
  (zone ?? nodes ?? selector ?? count) !== undefined;

const needsNodes = (given: NodeChoice): Conflict[] =>
  choosesNodes(given) ? [] : [{ key: "zone", message: "choose the nodes, by any of zone, nodes, selector and count" }];

const actions = {
  fail: setting(section({ ...choice, for: lasting }, needsNodes), { help: "Nodes die, with their pods." }),
  recover: setting(section(choice, needsNodes), { help: "Failed nodes return." }),
  flap: setting(
    section(
      {
        ...choice,
        down: required(span, "How long each failure lasts."),
        up: required(span, "The time between them."),
        times: required(integer({ min: 1, max: 1000 }), "How often."),
      },
      needsNodes,
    ),
    {
      help: "Nodes fail and return, again and again.",
    },
  ),
  cutOff: setting(section({ ...choice, for: lasting }), {
    help: "Nodes, by default all, cannot reach the control plane. Their pods run on.",
  }),
  cordon: setting(section(choice, needsNodes), { help: "Nodes take no new pods." }),
  uncordon: setting(section(choice, needsNodes), { help: "They take pods again." }),
  drain: setting(
    section(
      {
        ...choice,
        atOnce: setting(integer({ min: 1, max: MOST_NODES }), { default: 1, help: "Nodes drained together." }),
      },
      needsNodes,
    ),
    { help: "As kubectl drain does." },
  ),
  setImage: setting(section({ workload, image: required(text("an image", /^\S+$/), "The image.") }), {
    help: "A workload's first container gets a new image.",
  }),
  jobs: setting(
    section({
      count: required(integer({ min: 1, max: MOST_JOBS }), "How many."),
      runFor: setting(span, { default: "10s", help: "How long each one's pod runs." }),
      over,
    }),
    { help: "Jobs of one pod each are created in namespace default." },
  ),
  delete: setting(
    section(
      {
        ...choice,
        namespace: setting(namespaceName, { help: "A namespace, with all that is in it." }),
        workload: setting(workloadName, { help: "A workload, with its pods." }),
      },
      (given) =>
        [choosesNodes(given), given.namespace, given.workload].filter(Boolean).length === 1
          ? []
          : [{ key: "namespace", message: "delete one of: a namespace, a workload, or nodes" }],
    ),
    { help: "Nodes, a namespace or a workload are deleted." },
  ),
  load: setting(section({ workload, cpu: required(quantity, "The new total, in cores."), over }), {
    help: "The CPU that a workload's pods share moves to a new total.",
  }),
  restart: setting(section({ for: setting(span, { default: "5s", help: "How long it is down." }) }), {
    help: "The manager crashes, and starts again.",
  }),
  apiServer: setting(
    section(
      {
        latency: setting(latency, { help: "How long a request takes." }),
        capacity: setting(capacity, { help: "Requests served each second." }),
      },
      (given) =>
        (given.latency ?? given.capacity) ? [] : [{ key: "latency", message: "give latency, capacity or both" }],
    ),
    { help: "The API server's speed changes." },
  ),
};

export type ActionName = keyof typeof actions;
export type Action<Name extends ActionName> = NonNullable<SettingsOf<(typeof actions)[Name]>>;
const ACTION_NAMES = Object.keys(actions) as ActionName[];

export const actionsOf = (event: Partial<Record<ActionName, unknown>>): ActionName[] =>
  ACTION_NAMES.filter((name) => event[name] !== undefined);

export const eventShape = section(
  { at: setting(duration({ max: LONGEST_SCENARIO }), { default: "0s", help: "When it happens." }), ...actions },
  (event) => {
    const [first, second] = actionsOf(event);
    if (second)
      return [{ key: second, message: `an event does one thing, and this has ${first} too: start another with "- "` }];
    return first ? [] : [{ key: "at", message: `an event needs one of ${ACTION_NAMES.join(", ")}` }];
  },
);
