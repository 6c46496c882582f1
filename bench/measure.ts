import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** Runs a script on the built package, in a fresh process, and gives the JSON that it prints. */
export async function measure<Result>(script: string, ...args: (string | number)[]): Promise<Result> {
  const { KUBEBUILDER_ASSETS, PATH } = process.env;
  const path = fileURLToPath(new URL(script, import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ["--expose-gc", path, ...args.map(String)], {
    env: { KUBEBUILDER_ASSETS, PATH },
  });
  return JSON.parse(stdout);
}
