import { InputError, messageOf } from "../../api/errors.ts";
import { loadAll } from "../../controllers/catalog.ts";
import type { CustomKind } from "../../resources/custom-kind.ts";
import { importModule } from "./operator-module.ts";

/** The CustomResourceDefinitions of the built-in controllers. */
export async function ownDefinitions(): Promise<object[]> {
  return (await loadAll()).flatMap(({ kinds = [] }) => kinds.map((kind) => kind.definition()));
}

/** The definition of each kind from `defineResource` that an operator's file exports. */
export async function definitionsIn(file: string): Promise<object[]> {
  const isKind = (it: unknown): it is CustomKind =>
    typeof Object(it).definition === "function" && !!Object(it).resource;
  const { exports } = await importModule(file);
  if (!exports) throw new InputError(`${file} runs its manager as it is imported. Give a file that exports your kinds`);
  const kinds = [...new Set(Object.values(exports).filter(isKind))];
  if (kinds.length === 0) throw new InputError(`${file} exports no kind from defineResource`);
  const definitions = kinds.map((kind) => {
    try {
      return kind.definition();
    } catch (error) {
      throw new InputError(`${file}: ${messageOf(error)}`);
    }
  });
  const names = definitions.map(({ metadata }) => metadata.name);
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  if (repeated)
    throw new InputError(`${file} exports two kinds for ${repeated}, and one definition would replace the other`);
  return definitions;
}
