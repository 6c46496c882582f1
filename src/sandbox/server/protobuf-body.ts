import { messageOf } from "../../api/errors.ts";
import { decodeWholeObject } from "../../client/wire/protobuf.ts";
import { OutsideTableError } from "../../client/wire/protobuf-message.ts";
import { badRequest, Refusal } from "../refusal.ts";

/** `kubectl create deployment` and similar commands post protobuf. An unknown field is refused, and never dropped. */
export function decodeProtobufBody(body: Buffer): unknown {
  try {
    return decodeWholeObject(body);
  } catch (error) {
    if (!(error instanceof OutsideTableError)) throw badRequest(`the body is not valid protobuf: ${messageOf(error)}`);
    const advice =
      "Send JSON or YAML instead, as `kubectl apply` does: add `--dry-run=client -o yaml | kubectl apply -f -`";
    throw new Refusal(415, "UnsupportedMediaType", `the sandbox cannot read ${error.message} as protobuf. ${advice}`);
  }
}
