import { Console } from "node:console";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError, messageOf } from "../../api/errors.ts";
import { goOffline } from "../../client/offline.ts";
import type { Transport } from "../../client/transport.ts";
import type { Manager } from "../../runtime/manager.ts";

/** A transport that refuses every request. Controllers declare their rights as they are added, so none is needed. */
export const NO_CLUSTER: Transport = {
  host: "nowhere",
  send() {
    throw new InputError("it sent a request, and generate has no cluster. Move that into a controller or manager.add");
  },
  close() {},
};

export interface OperatorFile {
  /** Undefined if the file waits for its manager, and so never finishes loading. */
  exports: Record<string, unknown> | undefined;
  /** Resolves if the file starts a manager of its own. */
  started: Promise<Manager>;
}

/** Imports an operator's own file. The file finds no cluster, and a manager that the file starts does nothing. */
export async function importModule(file: string, namespace = "default"): Promise<OperatorFile> {
  if (!existsSync(file)) throw new InputError(`there is no file ${file}`);
  // The file may read its own flags, and may print. It must not see our flags, and our output must hold only manifests.
  process.argv = process.argv.slice(0, 2);
  globalThis.console = new Console(process.stderr);
  const started = new Promise<Manager>((onStart) =>
    goOffline({ transport: NO_CLUSTER, namespace, onStart: (manager) => onStart(manager as Manager) }),
  );
  try {
    return {
      exports: await Promise.race([import(pathToFileURL(resolve(file)).href), started.then(() => {})]),
      started,
    };
  } catch (error) {
    const lacksTypeScript = /^ERR_(UNKNOWN_FILE_EXTENSION|UNSUPPORTED_TYPESCRIPT)/.test(Object(error).code);
    const advice =
      "\nThis Node cannot run that TypeScript. Put npx tsx node_modules/.bin/trimtab in the place of trimtab.";
    throw new InputError(`cannot import ${file}: ${messageOf(error)}${lacksTypeScript ? advice : ""}`);
  }
}
