import { parseSelector, type Requirement } from "../../api/selectors.ts";

/** The objects that a manager reconciles. With no part given, that is all of them. */
export interface Coverage {
  namespaces?: readonly string[] | undefined;
  excludeNamespaces?: readonly string[] | undefined;
  selector?: string | undefined;
}

/** Whether an object could exist that both cover. */
export function mayOverlap(a: Coverage, b: Coverage): boolean {
  const covers = ({ namespaces, excludeNamespaces }: Coverage, namespace: string): boolean =>
    (namespaces?.includes(namespace) ?? true) && !excludeNamespaces?.includes(namespace);
  const sharesNamespace = (a.namespaces ?? b.namespaces)?.some((it) => covers(a, it) && covers(b, it)) ?? true;
  const terms = [a, b].flatMap(({ selector = "" }) => parseSelector(selector));
  return sharesNamespace && terms.every(({ key }) => canAllHold(terms.filter((it) => it.key === key)));
}

/** For terms about one label. */
function canAllHold(terms: Requirement[]): boolean {
  const having = (operator: Requirement["operator"]): Requirement[] => terms.filter((it) => it.operator === operator);
  const [lists, exclusions] = [having("In"), having("NotIn")];
  if (having("DoesNotExist").length > 0) return lists.length === 0 && having("Exists").length === 0;
  const isAllowed = (value: string): boolean =>
    lists.every(({ values }) => values.includes(value)) && !exclusions.some(({ values }) => values.includes(value));
  return lists[0]?.values.some(isAllowed) ?? true;
}
