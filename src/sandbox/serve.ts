import type { ApiServer } from "./server/api-server.ts";

export interface ServedSandbox {
  /** The path of a kubeconfig that reaches the sandbox. */
  kubeconfig: string;
  /** Stops serving, and removes the kubeconfig. */
  close(): Promise<void>;
}

/** Lets other processes reach the sandbox: serves it on loopback, and writes a kubeconfig to `path` or a temporary folder. */
export async function serveSandbox(server: ApiServer, path?: string): Promise<ServedSandbox> {
  // Most tests never serve the sandbox, so HTTPS and the making of certificates are loaded only here.
  const [{ serveOverHttps }, { writeKubeconfigFile }] = await Promise.all([
    import("./front.ts"),
    import("./kubeconfig-file.ts"),
  ]);
  const front = await serveOverHttps(server);
  try {
    const file = await writeKubeconfigFile(front.kubeconfig, path);
    return { kubeconfig: file.path, close: () => file.remove().finally(front.close) };
  } catch (error) {
    front.close();
    throw error;
  }
}
