import fc from "fast-check";
import protobuf from "protobufjs/minimal.js";
import { expect, test } from "vitest";
import { ConfigMap, Pod } from "../../api/kinds.ts";
import { jsonFormat } from "./json.ts";
import { protobufFormat } from "./protobuf.ts";
import { KINDS } from "./protobuf-table.ts";

const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom('"', "\\", '\\"]}', "[{", "\n", "日本🚀", "x".repeat(300)),
);

function* split(bytes, sizes) {
  for (let at = 0, turn = 0; at < bytes.length; at += sizes[turn++ % sizes.length]) {
    yield bytes.subarray(at, at + sizes[turn % sizes.length]);
  }
}

function decodeList(format, bytes, sizes) {
  const decoder = format.list((item) => item);
  for (const chunk of split(bytes, sizes)) decoder.push(chunk);
  return decoder.end();
}

const decodeWatch = (format, bytes, sizes) => [...split(bytes, sizes)].flatMap(format.watch());

test("JSON lists and watches read the same wherever their chunks end", () => {
  const item = fc.record({
    apiVersion: fc.constant("v1"),
    kind: fc.constant("ConfigMap"),
    metadata: fc.record({ name: text }),
    data: fc.array(fc.array(text)),
  });
  fc.assert(
    fc.property(fc.array(item), cuts, fc.boolean(), fc.nat(2), (items, sizes, itemsFirst, indent) => {
      const metadata = { resourceVersion: "7", continue: "[x" };
      const list = JSON.stringify(itemsFirst ? { items, metadata } : { metadata, items }, null, indent);
      expect(decodeList(jsonFormat(ConfigMap), Buffer.from(list), sizes)).toEqual({ ...metadata, items });
      expect(decodeList(jsonFormat(ConfigMap), Buffer.from(list).subarray(0, -sizes[0]), sizes)).toBeUndefined();
      const events = items.map((object) => ({ type: "ADDED", object }));
      expect(
        decodeWatch(jsonFormat(ConfigMap), Buffer.from(events.map((it) => `${JSON.stringify(it)}\n`).join("")), sizes),
      ).toEqual(events);
    }),
  );
});

const message = (...fields) => {
  const writer = protobuf.Writer.create();
  for (const [number, value] of fields) {
    if (typeof value === "number") writer.uint32(number << 3).int64(value);
    else writer.uint32((number << 3) | 2).bytes(Buffer.from(value));
  }
  return writer.finish();
};
const envelope = (bytes) =>
  Buffer.concat([Buffer.from("k8s\0"), message([1, message([1, "v1"], [2, "Pod"])], [2, bytes], [3, ""], [4, ""])]);
const encodePod = ({ metadata, spec }) =>
  message(
    [1, message([1, metadata.name], [3, ""], [17, "unselected"])],
    [2, message([10, spec.nodeName], [25, spec.priority], [99, 1])],
    [3, "unselected"],
  );

test("protobuf lists and watches read the same wherever their chunks end", () => {
  const filled = text.filter(Boolean);
  const pod = fc.record({
    metadata: fc.record({ name: filled }),
    spec: fc.record({ nodeName: filled, priority: fc.integer() }),
  });
  const format = protobufFormat(KINDS["v1/Pod"], Pod.select({ spec: { nodeName: true, priority: true } }).fields);
  fc.assert(
    fc.property(fc.array(pod), cuts, (items, sizes) => {
      const list = envelope(message([1, message([2, "7"], [3, ""])], ...items.map((item) => [2, encodePod(item)])));
      expect(decodeList(format, list, sizes)).toEqual({ resourceVersion: "7", items });
      expect(decodeList(format, list.subarray(0, -4 - sizes[0]), sizes)).toBeUndefined();
      const frames = items.map((item) => message([1, "ADDED"], [2, message([1, envelope(encodePod(item))])]));
      const watch = Buffer.concat(
        frames.flatMap((frame) => [Buffer.from(frame.length.toString(16).padStart(8, "0"), "hex"), frame]),
      );
      expect(decodeWatch(format, watch, sizes)).toEqual(items.map((object) => ({ type: "ADDED", object })));
    }),
  );
});

test("a protobuf integer of any width reads exactly", () => {
  const format = protobufFormat(KINDS["v1/Pod"], Pod.select({}).fields);
  const integer = fc.tuple(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.bigInt(0n, 63n)).map(([bits, by]) => bits >> by);
  fc.assert(
    fc.property(integer.filter(Boolean), (generation) => {
      const metadata = protobuf.Writer.create()
        .uint32(7 << 3)
        .int64(String(generation))
        .finish();
      expect(String(format.object(envelope(message([1, metadata]))).metadata.generation)).toBe(String(generation));
    }),
    { numRuns: 1000 },
  );
});

test("the object's own managedFields are dropped unless selected, and no other field of that name", () => {
  const entries = fc.array(fc.record({ manager: text, fieldsV1: fc.dictionary(text, fc.constant({})) }));
  const decoy = fc.oneof(
    fc.constant(',"managedFields":['),
    fc.record({ name: text, managedFields: entries }),
    fc.record({ metadata: fc.record({ name: text, managedFields: entries }) }),
  );
  const own = fc.option(entries, { nil: undefined });
  fc.assert(
    fc.property(fc.constantFrom("data", "object"), decoy, own, fc.boolean(), (name, other, managedFields, isFirst) => {
      const metadata = { name: "a", managedFields, finalizers: ["b"] };
      const sent = isFirst ? { [name]: other, metadata } : { metadata, [name]: other };
      const readings = (view) => [
        jsonFormat(view).object(Buffer.from(JSON.stringify(sent))),
        decodeList(jsonFormat(view), Buffer.from(JSON.stringify({ metadata: {}, items: [sent] })), [7]).items[0],
        decodeWatch(jsonFormat(view), Buffer.from(`${JSON.stringify({ type: "ADDED", object: sent })}\n`), [7])[0]
          .object,
      ];
      const whole = { apiVersion: "v1", kind: "ConfigMap", [name]: other, metadata: { name: "a", finalizers: ["b"] } };
      expect(readings(ConfigMap)).toEqual([whole, whole, whole]);
      for (const selection of [true, { managedFields: true }]) {
        for (const read of readings(ConfigMap.select({ metadata: selection }))) {
          expect(read.metadata.managedFields).toEqual(managedFields);
        }
      }
    }),
  );
});
