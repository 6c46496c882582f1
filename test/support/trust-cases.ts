import { certificate, EXPIRED, NOT_YET_VALID } from "./servers.ts";

const DAMAGED = { cert: "-----BEGIN CERTIFICATE-----\naGk=\n-----END CERTIFICATE-----" };
const UNKNOWN = /unable to (get|verify)|self-signed|signature failure/;

const root = await certificate("root");
const authority = (name, options) => certificate(name, { ca: root, isCa: true, ...options });
const middle = await authority("middle");
const sibling = await authority("sibling");
const namesake = await authority("middle");
const lower = await authority("lower", { ca: middle });
const expired = await authority("middle", { sameKeyAs: middle, days: EXPIRED });
const early = await authority("middle", { sameKeyAs: middle, days: NOT_YET_VALID });
const forClients = await authority("for clients", { onlyFor: "clientAuth" });
const otherServer = await certificate("other", { ca: middle, altNames: ["other.test"] });

/** In `trusts`, the certificate that is made for the server. */
const ITS_OWN = Symbol("the server's own certificate");

/**
 * `trusts` is the client's CA bundle. The server's certificate is issued by `middle` unless `issued` says otherwise,
 * and the server sends `sends` after it. `refusal` matches the client's error, if the client must refuse the server.
 * `apiServerOnly` marks the rules that drain hooks do not follow.
 */
const CASES = [
  { what: "a root", trusts: [root], sends: [middle] },
  { what: "an intermediate", trusts: [middle] },
  { what: "an intermediate, and the server sends its whole chain", trusts: [middle], sends: [middle, root] },
  { what: "an intermediate two steps up", trusts: [middle], issued: { ca: lower }, sends: [lower] },
  { what: "the server's own certificate", trusts: [ITS_OWN], sends: [middle] },
  { what: "a bundle with comments and a key", trusts: [{ cert: `# old\n${sibling.key}` }, sibling, middle] },
  { what: "a bundle with an expired intermediate and its renewal", trusts: [expired, middle] },
  { what: "a bundle that starts with a damaged certificate", trusts: [DAMAGED, middle], apiServerOnly: true },
  {
    what: "a root and an expired intermediate, whose renewal the server sends",
    trusts: [expired, root],
    sends: [middle],
    apiServerOnly: true,
  },
  { what: "a sibling of the server's intermediate", trusts: [sibling], sends: [middle, root], refusal: UNKNOWN },
  { what: "a sibling with the same name", trusts: [namesake], sends: [middle, root], refusal: UNKNOWN },
  { what: "an intermediate below the server's", trusts: [lower], sends: [middle, root], refusal: UNKNOWN },
  { what: "another server's certificate", trusts: [otherServer], sends: [middle], refusal: UNKNOWN },
  { what: "a damaged certificate alone", trusts: [DAMAGED], sends: [middle, root], refusal: UNKNOWN },
  {
    what: "another server's certificate, which signed this server's",
    trusts: [otherServer],
    issued: { ca: otherServer },
    refusal: /invalid CA|unsupported certificate purpose|unsuitable certificate purpose/,
  },
  { what: "an expired intermediate", trusts: [expired], refusal: /has expired/ },
  { what: "an intermediate that is not valid yet", trusts: [early], refusal: /not yet valid/ },
  { what: "an intermediate for clients only", trusts: [forClients], issued: { ca: forClients }, refusal: /purpose/ },
  {
    what: "an intermediate, and the server's certificate has expired",
    trusts: [middle],
    issued: { days: EXPIRED },
    refusal: /has expired/,
  },
  { what: "the server's own, expired", trusts: [ITS_OWN], issued: { days: EXPIRED }, refusal: /has expired/ },
  {
    what: "an intermediate, and the server has another name",
    trusts: [middle],
    issued: { altNames: ["other.test"] },
    refusal: /does not match/,
  },
  {
    what: "an intermediate, and the server's name is only its common name",
    trusts: [middle],
    issued: { altNames: ["192.0.2.1"] },
    refusal: /does not match/,
    apiServerOnly: true,
  },
];

/** Each case has a `serverName` of its own, so that one server can play them all. */
export const TRUST_CASES = await Promise.all(
  CASES.map(async ({ trusts, issued, sends = [], ...rest }, index) => {
    const serverName = `case-${index}.test`;
    const own = await certificate(serverName, { ca: middle, altNames: [serverName], ...issued });
    const pemOf = (list) => list.map((it) => `${(it === ITS_OWN ? own : it).cert}\n`).join("");
    return { ...rest, serverName, ca: pemOf(trusts), serving: { cert: pemOf([own, ...sends]), key: own.key } };
  }),
);

/** Rows for `test.for`. Its `$what` would cut the words short. */
export const titled = (cases) => cases.map((it) => [it.what, it]);

export const HOOK_TRUST_CASES = TRUST_CASES.filter(({ apiServerOnly }) => !apiServerOnly);
