import { messageOf } from "../../api/errors.ts";
import { matchesSelector, parseSelector, type Requirement } from "../../api/selectors.ts";
import { type ApiObject, own } from "../json.ts";
import { badRequest, unsupported } from "../refusal.ts";
import type { Call } from "./request.ts";

/** Whether an object is within a request's namespace and selectors. */
export function selectionOf({ kind, namespace, query }: Call): (object: ApiObject) => boolean {
  const labels = labelsOf(query.get("labelSelector") ?? "");
  const readers: Record<string, (object: ApiObject) => unknown> = {
    "metadata.name": ({ metadata }) => metadata.name,
    "metadata.namespace": ({ metadata }) => metadata.namespace,
    ...kind.fields,
  };
  const fields = Array.from(query.get("fieldSelector")?.match(/(?:\\.|[^,])+/g) ?? [], (term) => {
    const [, name = "", operator, value = ""] = /^(.*?)(!=|==|=)((?:\\[\\,=]|[^\\=])*)$/.exec(term) ?? [];
    if (!operator) throw badRequest(`invalid selector: can't understand '${term}'`);
    const read = own(readers, name);
    if (!read) throw badRequest(`field label not supported: ${name}`);
    const wanted = value.replace(/\\(.)/g, "$1");
    return (object: ApiObject): boolean => (String(read(object) ?? "") === wanted) === (operator !== "!=");
  });
  return (object) =>
    (namespace ?? object.metadata.namespace) === object.metadata.namespace &&
    matchesSelector(labels, object.metadata.labels) &&
    fields.every((matches) => matches(object));
}

function labelsOf(selector: string): Requirement[] {
  if (/\w\s*[<>]\s*\d/.test(selector)) throw unsupported("< and > in label selectors");
  try {
    return parseSelector(selector);
  } catch (error) {
    throw badRequest(`unable to parse requirement: ${messageOf(error)}`);
  }
}
