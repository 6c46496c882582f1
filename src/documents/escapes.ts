/** JSON and the `yaml` library write these characters as they are. Kubernetes may refuse them in YAML, or take them for line ends. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

export const isUnsafeInYaml = (text: string): boolean => text.search(UNSAFE_IN_YAML) >= 0;

/** Escapes those characters. All of them must be between double quotes in the document. */
export function escapedForYaml(document: string): string {
  return document.replace(UNSAFE_IN_YAML, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
