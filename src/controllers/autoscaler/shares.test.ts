import fc from "fast-check";
import { expect, test } from "vitest";
import { Shares } from "./shares.ts";

test("one namespace gets half, and the next gets half of the rest", () => {
  const shares = new Shares(() => 16);
  const granted = (namespace) =>
    Array.from({ length: 20 }, () => shares.ask(namespace, 1, () => {})).filter(({ isGranted }) => isGranted).length;
  expect([granted("a"), granted("b")]).toEqual([8, 4]);
});

test("a namespace is served in order, never waits with nothing, and stops growing at half", () => {
  const step = fc.oneof(fc.tuple(fc.constantFrom("a", "b", "c"), fc.integer({ min: 1, max: 12 })), fc.nat());
  fc.assert(
    fc.property(fc.array(step, { maxLength: 80, size: "max" }), (steps) => {
      const shares = new Shares(() => 20);
      const open = [];
      for (const step of steps) {
        if (Array.isArray(step))
          open.push({ namespace: step[0], amount: step[1], ticket: shares.ask(...step, () => {}) });
        else open.splice(step % open.length, 1)[0]?.ticket.release();
        for (const name of ["a", "b", "c"]) {
          const own = open.filter(({ namespace }) => namespace === name);
          const held = own.filter(({ ticket }) => ticket.isGranted);
          expect(held).toEqual(own.slice(0, Math.max(held.length, 1)));
          const beforeLast = held.slice(0, -1).reduce((total, { amount }) => total + amount, 0);
          expect(beforeLast).toBeLessThan(10);
        }
      }
    }),
  );
});
