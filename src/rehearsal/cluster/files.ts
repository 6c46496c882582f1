import { MANIFEST_YAML } from "../../documents/dialects.ts";
import { parseDocuments } from "../../documents/read.ts";
import type { SourceDocument } from "../../documents/source.ts";
import { readText } from "../../documents/text.ts";

const WHAT = "the cluster's file";
const MOST_JSON_MIB = 480;
const MOST_YAML_MIB = 32;

/** Reads manifests, or what `kubectl get` printed, which can be far larger than any other file of ours. */
export async function documentsIn(file: string): Promise<SourceDocument[]> {
  const text = await readText(file, WHAT, { mebibytes: MOST_JSON_MIB });
  return parseDocuments(text, file, WHAT, { ...MANIFEST_YAML, mostYamlMiB: MOST_YAML_MIB });
}
