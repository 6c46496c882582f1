/** The layers of `src`, and the rule for what each file may import. `npm run lint` applies it, by `lint-layers.ts`. */
import { posix } from "node:path";

interface Layer {
  /** A folder of `src`, or a file at its top. */
  name: string;
  /** If set, its files import nothing from other layers but these. */
  importsOnly?: string[];
  /** If set, later layers import nothing of it but these. */
  entries?: string[];
}

const PUBLIC_API = ["index.ts", "declaring.ts"];
const VIRTUAL_NODE_API = ["virtual-node/index.ts", "virtual-node/declaring.ts"];
/**
 * These files are not public. The conformance suite must call and check a provider exactly as the controller does, and
 * the sandbox's metrics API must report the usage that the simulated provider would.
 */
const VIRTUAL_NODE_FOR_TESTS = ["virtual-node/calls.ts", "virtual-node/reports.ts", "virtual-node/simulated/script.ts"];

/** A layer imports only from those before it. */
export const LAYERS: Layer[] = [
  { name: "time" },
  { name: "api" },
  { name: "documents" },
  { name: "settings" },
  { name: "resources" },
  { name: "queue" },
  { name: "client" },
  { name: "cache" },
  { name: "runtime" },
  { name: "declaring.ts" },
  { name: "index.ts" },
  { name: "charts" },
  { name: "virtual-node", importsOnly: PUBLIC_API, entries: [...VIRTUAL_NODE_API, ...VIRTUAL_NODE_FOR_TESTS] },
  { name: "controllers", importsOnly: [...PUBLIC_API, ...VIRTUAL_NODE_API] },
  { name: "app" },
  { name: "sandbox", entries: ["sandbox/index.ts"] },
  { name: "testing", entries: ["testing/index.ts", "testing/internal.ts"] },
  { name: "rehearsal" },
  { name: "eks" },
  { name: "cli", entries: [] },
  { name: "scripts" },
];

/** What the built-in controllers have in common. */
const SHARED_BY_CONTROLLERS = ["controllers/built-in.ts", "controllers/rivals/index.ts"];

const folderOf = (file: string, depth: number): string => file.split("/").slice(0, depth).join("/");

/** Why `file` may not import `imported`, if it may not. Both are paths from `src`, or start with `scripts/`. */
export function faultOf(file: string, imported: string): string | undefined {
  const [from, to] = [file, imported].map((it) => LAYERS.find(({ name }) => name === folderOf(it, 1)));
  if (!from || !to) return `${folderOf(from ? imported : file, 1)} is not in the list of layers`;
  if (from === to) return faultWithinLayer(file, imported);
  if (LAYERS.indexOf(to) > LAYERS.indexOf(from)) return `${from.name} comes before ${to.name}, so it cannot import it`;
  if (to.entries && !to.entries.includes(imported)) {
    return `other layers import ${to.entries.length > 0 ? `only ${to.entries.join(" and ")}` : "nothing"} from ${to.name}`;
  }
  const allowed = file.startsWith("sandbox/stand-ins/") ? [...PUBLIC_API, ...VIRTUAL_NODE_API] : from.importsOnly;
  if (allowed && !allowed.includes(imported)) return `it may use only the public API: ${allowed.join(", ")}`;
  return undefined;
}

function faultWithinLayer(file: string, imported: string): string | undefined {
  if (folderOf(file, 2) === folderOf(imported, 2)) return undefined;
  if (file.startsWith("sandbox/stand-ins/")) return "a stand-in is an ordinary controller, and cannot reach the server";
  const isInController = /^controllers\/[^/]+\//.test(file);
  if (isInController && !SHARED_BY_CONTROLLERS.includes(imported)) return "a controller imports no other controller";
  return undefined;
}

/** The files that a module imports by relative paths, each as a path from the project's root. */
export function importsOf(path: string, source: string): string[] {
  const found = source.matchAll(/\b(?:from |import |import\()"(\.\.?\/[^"]+)"/g);
  return Array.from(found, ([, relative = ""]) => posix.join(posix.dirname(path), relative));
}
