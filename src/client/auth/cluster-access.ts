/** A value, or a file that holds it and may be replaced while we run. */
export type Secret = { value: string } | { file: string };

export interface Login {
  username: string;
  password: string;
}

export interface Endpoint {
  server: URL;
  /** PEM: roots, intermediates or the server's own certificate. Without it the system's authorities are trusted. */
  ca?: string | undefined;
  insecureSkipTlsVerify?: boolean | undefined;
  tlsServerName?: string | undefined;
  proxy?: URL | undefined;
}

export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: Record<string, string>;
  installHint?: string | undefined;
  /** What to tell the plugin about the cluster, if it asks. */
  cluster?: object | undefined;
}

export interface User {
  token?: Secret | undefined;
  /** Used until the token's file has been read. */
  fallbackToken?: string | undefined;
  basic?: Login | undefined;
  certificate?: { cert: Secret; key: Secret } | undefined;
  exec?: ExecPlugin | undefined;
  /** `Impersonate-*` headers. */
  impersonate?: Record<string, string[]> | undefined;
}

/** Where a cluster is, and the credentials to use there. */
export interface ClusterAccess {
  endpoint: Endpoint;
  user: User;
  namespace: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;
