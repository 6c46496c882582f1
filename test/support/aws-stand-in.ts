import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { eksStandIn } from "./eks-stand-in.ts";
import { folderWith } from "./helpers.ts";
import { certificate, tlsServer } from "./servers.ts";

/** Not "localhost" itself, for which no proxy is used. */
export const AWS_HOST = "aws.localhost";

const HOUR = 3_600_000;
const MOST_SKEW = 300_000;
const ROLE = "role_arn = arn:aws:iam::111122223333:role/made-up";

/** A module for `--import`, so that every name is on loopback and no name server is asked. */
const LOOPBACK_NAMES = `
import dns from "node:dns";
const { lookup } = dns;
dns.lookup = (_name, ...rest) => lookup("127.0.0.1", ...rest);`;

const configIn = (path) => `
[profile keys]
aws_access_key_id = made-up
aws_secret_access_key = made-up
[profile own-bundle]
aws_access_key_id = made-up
aws_secret_access_key = made-up
ca_bundle = ${path("ca.pem")}
[profile role]
${ROLE}
source_profile = keys
[profile mfa]
${ROLE}
source_profile = keys
mfa_serial = phone
[profile after-mfa]
${ROLE}
source_profile = mfa
[profile mfa-from-nothing]
${ROLE}
source_profile = missing
mfa_serial = phone
[profile web]
${ROLE}
web_identity_token_file = ${path("token")}
[profile sso]
sso_session = work
sso_account_id = 111122223333
sso_role_name = made-up
[sso-session work]
sso_region = us-west-2
sso_start_url = https://${AWS_HOST}/start
`;

/** A sign-in that has run out, so that the SDK renews it first. */
function writeSsoToken(home) {
  mkdirSync(`${home}/.aws/sso/cache`, { recursive: true });
  const token = { accessToken: "old", expiresAt: new Date(0), clientId: "a", clientSecret: "b", refreshToken: "c" };
  writeFileSync(
    `${home}/.aws/sso/cache/${createHash("sha1").update("work").digest("hex")}.json`,
    JSON.stringify(token),
  );
}

/**
 * EKS, STS and single sign-on on one loopback port, under a private authority, with a profile for each way to sign in.
 * Its clock is `skew` ahead. STS takes each of `codes` once, and first fails `stsFailures` times.
 */
export async function awsStandIn(options = {}) {
  const eks = Object.assign(await eksStandIn(), { polls: 1 });
  const aws = { eks, calls: [], expired: [], skew: 0, codes: [], stsFailures: 0, ...options };
  const now = () => Date.now() + aws.skew;
  let sessions = 0;

  function isOutOfTime({ headers }) {
    const signedAt = headers["x-amz-date"]?.replace(/(....)(..)(..T..)(..)(..)/, "$1-$2-$3:$4:$5");
    return Math.abs(Date.parse(signedAt) - now()) > MOST_SKEW;
  }

  async function sts(request, response) {
    const { Action, SerialNumber, TokenCode } = Object.fromEntries(new URLSearchParams(await text(request)));
    const refuse = (status, code, message) =>
      response
        .writeHead(status)
        .end(`<ErrorResponse><Error><Code>${code}</Code><Message>${message}</Message></Error></ErrorResponse>`);
    aws.calls.push(Action);
    if (aws.stsFailures-- > 0) return refuse(503, "ServiceUnavailable", "not now");
    if (isOutOfTime(request)) return refuse(403, "SignatureDoesNotMatch", "the signature is out of time");
    if (SerialNumber && TokenCode !== aws.codes[0]) return refuse(403, "AccessDenied", "that MFA code is wrong");
    if (SerialNumber) aws.codes.shift();
    response.end(`<${Action}Response><${Action}Result><Credentials>
      <AccessKeyId>session-${++sessions}</AccessKeyId><SecretAccessKey>made-up</SecretAccessKey>
      <SessionToken>made-up</SessionToken><Expiration>${new Date(now() + HOUR).toISOString()}</Expiration>
    </Credentials></${Action}Result></${Action}Response>`);
  }

  function answer(request, response) {
    const [path] = request.url.split("?");
    const reply = (body) => response.end(JSON.stringify(body));
    const refuse = (type) => response.writeHead(403, { "x-amzn-errortype": type }).end('{"message":"refused"}');
    response.setHeader("date", new Date(now()).toUTCString());
    if (path === "/") return sts(request, response);
    aws.calls.push(path);
    if (path === "/token") return reply({ accessToken: "new", expiresIn: 3600 });
    if (path === "/federation/credentials") {
      const keys = { accessKeyId: "sso", secretAccessKey: "made-up", sessionToken: "made-up" };
      return reply({ roleCredentials: { ...keys, expiration: now() + HOUR } });
    }
    aws.signedBy = /Credential=([^/]+)/.exec(request.headers.authorization)[1];
    if (isOutOfTime(request)) return refuse("InvalidSignatureException");
    if (aws.expired.includes(aws.signedBy)) return refuse("ExpiredTokenException");
    return eks.handle(request, response);
  }

  const ca = await certificate("a company's authority");
  aws.tls = await certificate(AWS_HOST, { ca, altNames: [AWS_HOST] });
  aws.server = await tlsServer("http/1.1", aws.tls, answer);
  const path = folderWith({ "ca.pem": ca.cert, token: "made-up", "names.mjs": LOOPBACK_NAMES });
  writeFileSync(path("config"), configIn(path));
  writeSsoToken(path());
  aws.env = {
    NODE_OPTIONS: `--import=${path("names.mjs")}`,
    HOME: path(),
    AWS_ENDPOINT_URL: `https://${AWS_HOST}:${aws.server.port}`,
    AWS_CA_BUNDLE: path("ca.pem"),
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: path("config"),
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  };
  return aws;
}
