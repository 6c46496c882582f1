import fc from "fast-check";
import { expect, test } from "vitest";
import { reply, scripted } from "../../test/support/scripted.ts";
import { itemsIn } from "./wire/items.ts";

test.for([200, 500])(
  "a reply with code %i is not read past maxReplyBytes, and is not asked for again",
  async (status) => {
    let sent = 0;
    async function* endless() {
      for (; ; sent += 100) yield Buffer.alloc(100);
    }
    const { client, requests } = await scripted(() => ({ status, headers: {}, body: endless() }));
    await expect(client.request("/x", { maxReplyBytes: 1000 })).rejects.toThrow(
      "cannot GET /x: the reply is longer than the limit of 1000 bytes",
    );
    expect({ sent, requests: requests.length }).toEqual({ sent: 1000, requests: 1 });
  },
);

test("requestItems parses an item only when it is reached, and throws for a list that is cut short", async () => {
  const { client } = await scripted(({ path }) => reply(200, `{"items":[{"a":1},${path === "/bad" ? "{a}]}" : ""}`));
  for (const [path, message] of [
    ["/bad", "not JSON"],
    ["/cut", "cut short"],
  ]) {
    const items = await client.requestItems(path);
    expect(items.next().value).toEqual({ a: 1 });
    expect(() => items.next()).toThrow(message);
  }
});

test("the items of a list are those that JSON.parse finds", () => {
  const object = fc.dictionary(fc.string(), fc.jsonValue());
  fc.assert(
    fc.property(object, fc.array(object), (metadata, items) => {
      const text = JSON.stringify({ metadata, items, after: metadata }, (_, it) => (typeof it === "number" ? 1 : it));
      expect([...itemsIn(Buffer.from(text))]).toEqual(JSON.parse(text).items);
    }),
  );
});
