import { execFile } from "node:child_process";
import { userInfo } from "node:os";
import { promisify } from "node:util";
import { InputError } from "../../index.ts";

export interface User {
  name: string;
  uid: number;
  gid: number;
}

/**
 * Never falls back to the manager's own user, since pods could then read the manager's credentials. The config must ask
 * for that.
 */
export async function findUser(wanted: string): Promise<User> {
  const id = (option: string): Promise<string> =>
    promisify(execFile)("id", [option, "--", wanted]).then(({ stdout }) => stdout.trim());
  const [name, uid, gid] = await Promise.all([id("-un"), id("-u"), id("-g")]).catch(() => {
    throw new InputError(`--process-user: this host has no user ${wanted}`);
  });
  const own = process.geteuid?.();
  if (own !== 0 && own !== Number(uid)) {
    throw new InputError(
      `--process-user: only root can run pods as ${wanted}. Give --process-user=${userInfo().username} to run them as yourself, with your files and credentials open to them`,
    );
  }
  return { name, uid: Number(uid), gid: Number(gid) };
}
