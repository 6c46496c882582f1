import { InputError } from "../../api/errors.ts";
import { MANIFEST_YAML, parseDocuments, readText, type SourceDocument } from "../../settings/document.ts";

const WHAT = "the cluster's file";
const MOST_JSON_MIB = 480;
/** The YAML parser is a hundred times slower than JSON's, and takes far more memory. */
const MOST_YAML_MIB = 32;

/** Reads manifests, or what `kubectl get` printed, which can be far larger than any other file of ours. */
export async function documentsIn(file: string): Promise<SourceDocument[]> {
  const text = await readText(file, WHAT, { mebibytes: MOST_JSON_MIB });
  try {
    return [{ value: JSON.parse(text), locate: () => file }];
  } catch {
    // As YAML, broken JSON gets a line number and is never quoted.
    if (text.length <= MOST_YAML_MIB * 2 ** 20) return parseDocuments(text, file, WHAT, MANIFEST_YAML);
    throw new InputError(
      `cannot read ${WHAT} ${file}: past ${MOST_YAML_MIB} MiB it must be one whole JSON document, as from kubectl get -o json`,
    );
  }
}
