import { ConnectionError, messageOf, type Status, TrimtabError } from "../../api/errors.ts";
import type { KubeObject } from "../../api/objects.ts";
import type { View } from "../../api/view.ts";
import { readBody, type WireResponse } from "../transport.ts";
import type { Format, Keep, Page, WireEvent } from "./format.ts";
import { jsonFormat } from "./json.ts";
import { decodeProtobufStatus, protobufFormat } from "./protobuf.ts";
import { canDecode } from "./protobuf-message.ts";
import { KINDS } from "./protobuf-table.ts";

const PROTOBUF = "application/vnd.kubernetes.protobuf";
const JSON_TYPE = "application/json";

/** Asks for the cheapest form that holds a view's fields, and reads whichever form comes back. */
export class Decoder {
  static readonly #made = new WeakMap<object, Map<object, Decoder>>();

  /** Compiling a selection is not free, so views that differ only in their filter share a decoder. */
  static for(view: View): Decoder {
    const byResource = Decoder.#made.get(view.fields === true ? view.resource : view.fields) ?? new Map();
    Decoder.#made.set(view.fields === true ? view.resource : view.fields, byResource);
    if (!byResource.has(view.resource)) byResource.set(view.resource, new Decoder(view));
    return byResource.get(view.resource);
  }

  readonly #json: Format;
  readonly #protobuf: Format | undefined;
  readonly #isMetadataOnly: boolean;

  private constructor(view: View) {
    const { resource, fields } = view;
    const message = KINDS[`${resource.apiVersion}/${resource.kind}`];
    this.#json = jsonFormat(view);
    this.#protobuf =
      fields !== true && message && canDecode(message, fields) ? protobufFormat(message, fields) : undefined;
    this.#isMetadataOnly = fields !== true && Object.keys(fields).length === 1;
  }

  /** The Accept header. A watch's events count as objects. */
  accept(reply: "object" | "list"): string {
    const partial = `as=PartialObjectMetadata${reply === "list" ? "List" : ""};g=meta.k8s.io;v=v1`;
    if (this.#protobuf) return `${PROTOBUF},${JSON_TYPE}`;
    return this.#isMetadataOnly ? `${JSON_TYPE};${partial},${JSON_TYPE}` : JSON_TYPE;
  }

  async object(response: WireResponse): Promise<KubeObject | undefined> {
    const body = await readBody(response);
    return readable(() => this.#formatOf(response).object(body));
  }

  async list(response: WireResponse, keep: Keep): Promise<Page> {
    const decoder = this.#formatOf(response).list(keep);
    for await (const chunk of response.body) readable(() => decoder.push(chunk));
    const page = readable(decoder.end);
    if (!page) throw new ConnectionError("the list was cut short");
    return page;
  }

  watch(response: WireResponse): AsyncIterable<WireEvent[]> {
    return response.events ?? this.#decodeWatch(response);
  }

  async *#decodeWatch(response: WireResponse): AsyncGenerator<WireEvent[]> {
    const decode = this.#formatOf(response).watch();
    for await (const chunk of response.body) {
      const events = readable(() => decode(chunk));
      if (events.length > 0) yield events;
    }
  }

  #formatOf(response: WireResponse): Format {
    const type = contentTypeOf(response);
    const format = type === PROTOBUF ? this.#protobuf : type === JSON_TYPE ? this.#json : undefined;
    if (!format) throw new TrimtabError(`the server answered with "${type}": is its address that of an API server?`);
    return format;
  }
}

function contentTypeOf({ headers }: Pick<WireResponse, "headers">): string {
  return String(headers["content-type"] ?? "").replace(/\s*;.*/, "");
}

/** A parser's own message can quote the reply, which may be a Secret. */
export function readable<T>(decode: () => T): T {
  try {
    return decode();
  } catch (error) {
    if (error instanceof TrimtabError) throw error;
    throw new TrimtabError(
      `the server's reply is ${error instanceof SyntaxError ? "not JSON" : `malformed: ${messageOf(error)}`}`,
    );
  }
}

/** The server's Status. A proxy sends plain text instead, as does the server when it sheds load or lacks an API group. */
export function decodeRefusal(response: Omit<WireResponse, "body">, body: Buffer): Status {
  const code = response.status;
  try {
    if (contentTypeOf(response) === PROTOBUF) return { ...decodeProtobufStatus(body), code };
    const { kind, reason, message, details } = JSON.parse(body.toString());
    if (kind === "Status") return { code, reason, message, details };
  } catch {
    // The body is not a Status, so its text becomes the message.
  }
  const message = body.toString("utf8", 0, 300).replace(/\s+/g, " ").trim();
  // The API server marks each of its own replies with an audit ID, which tells its 404 from a proxy's.
  if (message === "404 page not found" && response.headers["audit-id"]) {
    return { code, reason: "NotFound", message: "the server could not find the requested resource" };
  }
  return { code, message };
}
