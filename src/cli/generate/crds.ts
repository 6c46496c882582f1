import { InputError, messageOf } from "../../api/errors.ts";
import { loadAll } from "../../controllers/catalog.ts";
import type { CustomKind } from "../../resources/custom-kind.ts";
import { asksForHelp } from "../command.ts";
import { formatManifests } from "./manifests.ts";
import { importModule, splitModule } from "./module.ts";

const USAGE = `Usage: trimtab generate crds [MODULE]

Prints definitions of custom resources, for kubectl apply -f -
They are Trimtab's own or, given your operator's file, each kind from defineResource that it exports.`;

export async function main(args: string[]): Promise<void> {
  if (asksForHelp(args)) return console.log(USAGE);
  const [file, rest] = splitModule(args);
  if (rest.length > 0) throw new InputError(`got ${JSON.stringify(rest[0])}, expected at most a file\n\n${USAGE}`);
  process.stdout.write(formatManifests(await (file === undefined ? ownDefinitions() : definitionsIn(file))));
}

export async function ownDefinitions(): Promise<object[]> {
  return (await loadAll()).flatMap(({ kinds = [] }) => kinds.map((kind) => kind.definition()));
}

async function definitionsIn(file: string): Promise<object[]> {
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
  const twin = names.find((name, at) => names.indexOf(name) < at);
  if (twin) throw new InputError(`${file} exports two kinds for ${twin}, and one definition would replace the other`);
  return definitions;
}
