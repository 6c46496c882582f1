/** The sorts of YAML that we read. */

export interface Dialect {
  /** `typed` reads `yes` and `0644` as kubectl does. With `text`, every scalar but null is text. */
  scalars: "typed" | "text";
  /** Scalars are typed under a key of this name, whatever they are elsewhere. */
  typedUnder?: string;
  /**
   * Which to follow where kubectl and the YAML standard disagree. For kubectl, a repeated key or a `<<` replaces what is above it, and three
   * more characters end a line. For the standard, a repeated key is a fault and a `<<` only fills gaps.
   */
  follows: "kubectl" | "the standard";
  /** Whether to cut the file into documents as `kubectl -f` does, and to refuse the parts of YAML 1.2 that it refuses. */
  isStrict: boolean;
  /** The most text to take as YAML, which is far slower to read than JSON and takes far more memory. */
  mostYamlMiB?: number;
  /** The most values that a file's aliases may stand for. Default: 2 million. */
  mostAliased?: number;
}

/** Gives what `kubectl apply -f` would send. */
export const MANIFEST_YAML: Dialect = { scalars: "typed", follows: "kubectl", isStrict: true };

/** For Kubernetes' files of which we need only text, so that a token or an argument such as `0123` stays as typed. */
export const KUBERNETES_TEXT_YAML: Dialect = { scalars: "text", follows: "kubectl", isStrict: false };

/** For our own files. A value is text, as in a flag, so that quoting changes nothing. */
export const SETTINGS_YAML: Dialect = { scalars: "text", follows: "the standard", isStrict: false };
