/** What an operator can rely on from the runtime. It runs on the sandbox, and on a real control plane. */
import { describe } from "vitest";
import { childrenContract } from "./children.ts";
import { ownObjectContract } from "./own-object.ts";
import { readsContract } from "./reads.ts";
import { restoreContract } from "./restore.ts";
import { operatorScene } from "./scene.ts";
import { valuesContract } from "./values.ts";

export function operatorContract(real) {
  describe("an operator", () => {
    const scene = operatorScene(real);
    describe("its children", () => childrenContract(scene));
    describe("its own object", () => ownObjectContract(scene));
    describe("its values", () => valuesContract(scene));
    describe("its reads", () => readsContract(scene));
  });
  describe("a restore of etcd", () => restoreContract(real));
}
