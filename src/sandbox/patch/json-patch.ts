import { applyPatch, type Operation } from "rfc6902";
import { isRecord } from "../../api/objects.ts";
import { formatJson } from "../../documents/json.ts";
import { badRequest, Refusal } from "../refusal.ts";

const MOST_OPERATIONS = 10_000;
/** Limits what `copy` operations may add, because each of them can double the object's size. */
const MOST_COPIED = 3 * 1024 * 1024;

/** RFC 6902. The target is not changed. */
export function jsonPatch(target: unknown, patch: unknown): unknown {
  if (!Array.isArray(patch) || !patch.every(isRecord)) throw badRequest("a JSON patch must be a list of operations");
  if (patch.length > MOST_OPERATIONS) {
    throw new Refusal(
      413,
      "RequestEntityTooLarge",
      `a JSON patch may have ${MOST_OPERATIONS} operations, and this has ${patch.length}`,
    );
  }
  const patched = structuredClone(target);
  for (const operation of patch as unknown as Operation[]) {
    const why = attempt(patched, operation);
    if (why) {
      throw new Refusal(
        422,
        "Invalid",
        `cannot apply the JSON patch's ${operation.op} at ${operation.path}: ${why}`,
        {},
      );
    }
  }
  return patched;
}

function attempt(target: unknown, operation: Operation): string | undefined {
  try {
    const [error] = applyPatch(target, [operation]);
    // The server's library reads the replacement of a missing field as an addition.
    const isMissingField = error && operation.op === "replace" && !/\/(\d+|-)$/.test(operation.path);
    if (isMissingField) return attempt(target, { ...operation, op: "add" });
    if (error) return error.name === "TestError" ? "the test failed" : "there is no such path";
    return operation.op === "copy" && formatJson(target).length > MOST_COPIED ? "it grows too large" : undefined;
  } catch {
    return "it is malformed";
  }
}
