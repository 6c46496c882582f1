import { DNS_LABEL, DNS_SUBDOMAIN } from "../../api/names.ts";
import type { ObjectMeta } from "../../api/objects.ts";
import { formatSelector, LABEL_KEY, LABEL_VALUE, parseSelector, type SelectorObject } from "../../api/selectors.ts";
import { fieldAt, same } from "../json.ts";
import { type Fault, fault, required } from "../refusal.ts";

const NAME_FORMS = {
  label: { pattern: DNS_LABEL, rule: "a lowercase RFC 1123 label of at most 63 characters" },
  subdomain: {
    pattern: DNS_SUBDOMAIN,
    rule: "a lowercase RFC 1123 subdomain of at most 253 characters",
  },
  path: { pattern: /^(?!\.\.?$)[^/%]+$/, rule: 'free of "/" and "%"' },
};
const MOST_ANNOTATION_BYTES = 256 * 1024;
const STANDARD_FINALIZERS = ["kubernetes", "orphan", "foregroundDeletion"];

export function checkName(field: string, name: string | undefined, form: keyof typeof NAME_FORMS): Fault[] {
  if (!name) return [required(field)];
  return NAME_FORMS[form].pattern.test(name) ? [] : [fault(field, name, `must be ${NAME_FORMS[form].rule}`)];
}

export function checkLabels(field: string, labels: Record<string, string> = {}): Fault[] {
  const faults: Fault[] = [];
  for (const [key, value] of Object.entries(labels)) {
    if (!LABEL_KEY.test(key)) faults.push(fault(field, key, "is not a label key"));
    if (!LABEL_VALUE.test(value)) faults.push(fault(field, value, "is not a label value"));
  }
  return faults;
}

export function checkMetadata(metadata: ObjectMeta, old: ObjectMeta | undefined, isCustom: boolean): Fault[] {
  const { labels, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  const faults = labels === old?.labels ? [] : checkLabels("metadata.labels", labels);
  let annotationBytes = 0;
  for (const [key, value] of Object.entries(annotations)) {
    annotationBytes += Buffer.byteLength(key + value);
    if (!LABEL_KEY.test(key.toLowerCase())) faults.push(fault("metadata.annotations", key, "is not an annotation key"));
  }
  if (annotationBytes > MOST_ANNOTATION_BYTES) {
    faults.push({
      field: "metadata.annotations",
      problem: "TooLong",
      detail: `may not be more than ${MOST_ANNOTATION_BYTES} bytes`,
    });
  }
  for (const [at, name] of finalizers.entries()) {
    if (!LABEL_KEY.test(name)) faults.push(fault("metadata.finalizers", name, "is not a qualified name"));
    else if (!isCustom && !name.includes("/") && !STANDARD_FINALIZERS.includes(name)) {
      faults.push(
        fault(
          `metadata.finalizers[${at}]`,
          name,
          "name is neither a standard finalizer name nor is it fully qualified",
        ),
      );
    }
  }
  if (finalizers.includes("orphan") && finalizers.includes("foregroundDeletion")) {
    faults.push(fault("metadata.finalizers", finalizers, "orphan and foregroundDeletion cannot both be set"));
  }
  if (old?.deletionTimestamp && finalizers.some((name) => !old.finalizers?.includes(name))) {
    const detail = "no new finalizers can be added if the object is being deleted";
    faults.push({ field: "metadata.finalizers", problem: "Forbidden", detail });
  }
  for (const owner of ownerReferences) {
    for (const key of ["apiVersion", "kind", "name", "uid"] as const) {
      if (!owner[key]) faults.push(fault(`metadata.ownerReferences.${key}`, "", "must not be empty"));
    }
  }
  if (ownerReferences.filter(({ controller }) => controller).length > 1) {
    faults.push(
      fault("metadata.ownerReferences", ownerReferences, "Only one reference can have Controller set to true"),
    );
  }
  return faults;
}

export function checkUnchanged(object: unknown, old: unknown, ...fields: string[]): Fault[] {
  return (old ? fields : [])
    .filter((field) => !same(fieldAt(object, field), fieldAt(old, field)))
    .map((field) => fault(field, fieldAt(object, field), "field is immutable"));
}

export function checkNotNegative(object: unknown, ...fields: string[]): Fault[] {
  return fields
    .filter((field) => Number(fieldAt(object, field)) < 0)
    .map((field) => fault(field, fieldAt(object, field), "must be greater than or equal to 0"));
}

/** A selector as kubectl shows it, or undefined if it is not valid. */
export function selectorText(selector: SelectorObject | undefined): string | undefined {
  try {
    return formatSelector(parseSelector(selector ?? {}));
  } catch {
    return undefined;
  }
}
