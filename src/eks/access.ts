/** How the SDK reaches AWS and signs in. */
import { readFile } from "node:fs/promises";
import type { EKSClientConfig } from "@aws-sdk/client-eks";
import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { getDefaultRoleAssumer } from "@aws-sdk/nested-clients/sts";
import { loadConfig } from "@smithy/core/config";
import { InputError, messageOf } from "../api/errors.ts";
import type { Environment } from "../client/auth/cluster-access.ts";
import type { Clock } from "../time/clock.ts";
import { AwsAgent } from "./agent.ts";

type RoleAssumer = ReturnType<typeof getDefaultRoleAssumer>;

export interface AccessOptions {
  region: string | undefined;
  profile: string | undefined;
  /** `device` is the profile's `mfa_serial`. */
  askForMfaCode(device: string): Promise<string>;
  env: Environment;
  clock: Clock;
}

/** The SDK's settings. The calls for credentials take the same proxy and authorities as those to EKS. */
export async function awsAccess(options: AccessOptions): Promise<EKSClientConfig> {
  const { region, profile, askForMfaCode, env, clock } = options;
  const requestHandler = {
    httpsAgent: new AwsAgent({ ca: await readCaBundle(profile, env), env, clock }),
    connectionTimeout: 10_000,
    requestTimeout: 30_000,
    throwOnRequestTimeout: true,
  };
  const credentials = defaultProvider({
    profile,
    clientConfig: { requestHandler },
    // The SDK calls this while the source profile is still being resolved, and crashes if that fails meanwhile.
    // So the code is asked for later, as the role is assumed.
    mfaCodeProvider: async () => "",
    roleAssumer: withMfa(getDefaultRoleAssumer({ region, profile, requestHandler }), askForMfaCode),
  });
  // A key that is undefined would hide the SDK's own search for a region.
  return { ...(region && { region }), profile, requestHandler, credentials };
}

/** Asks for one code for each session. A retry sends the same code, since STS has not accepted it yet. */
function withMfa(assume: RoleAssumer, askForMfaCode: AccessOptions["askForMfaCode"]): RoleAssumer {
  let unusedCode: string | undefined;
  let needsMfa = false;
  return async (source, request) => {
    const device = request.SerialNumber;
    if (device) unusedCode ??= await askForMfaCode(device);
    const session = await assume(source, { ...request, TokenCode: device && unusedCode });
    unusedCode = undefined;
    needsMfa ||= device !== undefined;
    // The SDK renews a session early, and by our clock. A session with no expiration is renewed only when AWS says that it has expired.
    return needsMfa ? { ...session, expiration: undefined } : session;
  };
}

async function readCaBundle(profile: string | undefined, env: Environment): Promise<string | undefined> {
  const path = await loadConfig<string | undefined>(
    {
      environmentVariableSelector: () => env.AWS_CA_BUNDLE || undefined,
      configFileSelector: (settings) => settings.ca_bundle,
      default: undefined,
    },
    { profile },
  )();
  if (!path) return undefined;
  const setting = `${env.AWS_CA_BUNDLE ? "AWS_CA_BUNDLE" : "the AWS profile's ca_bundle"} is "${path}"`;
  const bundle = await readFile(path, "utf8").catch((error) => {
    throw new InputError(`${setting}, which cannot be read: ${messageOf(error)}`);
  });
  if (!bundle.includes("-----BEGIN CERTIFICATE-----")) {
    throw new InputError(`${setting}: expected a file of certificates in PEM format`);
  }
  return bundle;
}
