/** JSON and the `yaml` library write these as they are. Kubernetes may refuse them in YAML, or take them for line ends. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

export const isUnsafeInYaml = (text: string): boolean => text.search(UNSAFE_IN_YAML) >= 0;

/** For a document in which all such characters are between double quotes. */
export function escapedForYaml(document: string): string {
  return document.replace(UNSAFE_IN_YAML, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
