import { lstat, mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { InputError, messageOf } from "../api/errors.ts";

const MARK = "# A Trimtab sandbox wrote this file, and removes it when it stops.\n";

export interface KubeconfigFile {
  path: string;
  remove(): Promise<void>;
}

/** Writes to `wanted`, or to a temporary folder. Someone's real kubeconfig is never replaced. */
export async function writeKubeconfigFile(text: string, wanted?: string): Promise<KubeconfigFile> {
  const folder = wanted === undefined ? await mkdtemp(join(tmpdir(), "trimtab-sandbox-")) : undefined;
  const path = folder ? join(folder, "kubeconfig") : resolve(wanted as string);
  try {
    if (await isEmptyOrOurs(path)) await rm(path);
    await writeFile(path, MARK + text, { flag: "wx", mode: 0o600 });
  } catch (error) {
    const why =
      (error as NodeJS.ErrnoException).code === "EEXIST"
        ? "it exists, and a sandbox did not write it"
        : messageOf(error);
    throw new InputError(`cannot write the sandbox's kubeconfig to ${path}: ${why}`);
  }
  return { path, remove: () => rm(folder ?? path, { recursive: !!folder, force: true }) };
}

async function isEmptyOrOurs(path: string): Promise<boolean> {
  if (!(await lstat(path).catch(() => undefined))?.isFile()) return false;
  const file = await open(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(MARK.length)).finally(() => file.close());
  return bytesRead === 0 || buffer.toString() === MARK;
}
