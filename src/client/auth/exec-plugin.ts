import * as z from "zod";
import { TrimtabError } from "../../api/errors.ts";
import { formatJson } from "../../documents/json.ts";
import type { Environment, ExecPlugin } from "./cluster-access.ts";
import { runPluginProcess } from "./plugin-process.ts";

export interface Issued {
  token?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
  /** Epoch milliseconds. */
  expires: number;
}

const ExecCredential = z.object({
  apiVersion: z.string(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

/** Runs a kubeconfig's credential plugin. No error quotes its standard output, which holds the secret. */
export async function runExecPlugin(plugin: ExecPlugin, env: Environment, signal: AbortSignal): Promise<Issued> {
  const { apiVersion, command, args, cluster, installHint = "" } = plugin;
  const refuse = (why: string): never => {
    throw new TrimtabError(`cannot get credentials from the exec plugin ${command}: ${why}`.trim());
  };
  const info = formatJson({ apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster } });
  const running = runPluginProcess(command, args, { ...env, ...plugin.env, KUBERNETES_EXEC_INFO: info }, signal);
  const { exit, stdout, stderr } = await running.catch(({ code, message }: NodeJS.ErrnoException) => {
    signal.throwIfAborted();
    if (code === "ENOENT") refuse(`it is not installed. ${installHint}`);
    // Only the code is given, because Node's message may quote an argument or a variable that holds a secret.
    return refuse(code ? `it could not be run (${code})` : message);
  });
  if (exit !== 0) refuse(`it ended with ${exit}. ${stderr}`);

  let printed: z.output<typeof ExecCredential>;
  try {
    printed = ExecCredential.parse(JSON.parse(stdout));
  } catch {
    return refuse("it did not print an ExecCredential");
  }
  if (printed.apiVersion !== apiVersion) refuse(`it answered with ${printed.apiVersion}, not ${apiVersion}`);
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp: expiry } = printed.status;
  if (!cert !== !key) refuse("it gave only one of a certificate and its key");
  if (!token && !cert) refuse("it gave neither a token nor a certificate");
  return {
    token: token || undefined,
    cert: cert || undefined,
    key: key || undefined,
    expires: expiry ? Date.parse(expiry) : Infinity,
  };
}
