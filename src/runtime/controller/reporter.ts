import { type KubeObject, keyOf } from "../../api/objects.ts";
import type { View } from "../../api/view.ts";
import type { EventReport } from "../events/correlator.ts";

/** Something that a controller did to an object, or in a dry run would have done. */
export interface Decision {
  controller: string;
  /** One verb, such as `delete`. */
  action: string;
  /** What the verb acts on, if that is only a part or a child of the object, such as `pod db-2`. */
  part?: string | undefined;
  kind: string;
  namespace?: string | undefined;
  name: string;
  /** One word, for counting. */
  reason: string;
  /** Why, in words that name the setting behind it. */
  message: string;
  /** What to change for another outcome: a key of the config file, or a field of the object. */
  setting?: string | undefined;
}

/**
 * What a decision does to what, in words that follow "would" or "decided to".
 *
 * @example
 * manager.onDecision((decision) => console.log(describeAction(decision))); // delete pod demo/batch-1
 */
export function describeAction(decision: Pick<Decision, "action" | "part" | "kind" | "namespace" | "name">): string {
  const { action, part, kind } = decision;
  return `${action} ${part ? `${part} of ` : ""}${kind.toLowerCase()} ${keyOf(decision)}`;
}

/** Records Events and explains decisions about one object. */
export interface Reporter {
  /** Records an Event, in the background. Its source is the controller, unless you name another. */
  event(type: EventReport["type"], reason: string, message: string, options?: { source?: string }): void;
  /** Tells the log and the manager's listeners what was decided, and why. */
  explain(decision: Pick<Decision, "action" | "part" | "reason" | "message" | "setting">): void;
}

/** Where a controller's Events and decisions go. */
export interface ReportSink {
  record(report: EventReport): void;
  announce(decision: Decision): void;
}

export function reporterFor(controller: string, { resource }: View, object: KubeObject, sink: ReportSink): Reporter {
  const { namespace, name } = object.metadata;
  return {
    event: (type, reason, message, { source = controller } = {}) =>
      sink.record({ source, resource, object, type, reason, message }),
    explain: (decision) => sink.announce({ controller, kind: resource.kind, namespace, name, ...decision }),
  };
}
