import { Secret } from "trimtab";
import { expect, test } from "vitest";
import { sandbox } from "../../../../test/support/helpers.ts";
import { tlsServer } from "../../../../test/support/servers.ts";
import { HOOK_TRUST_CASES, titled } from "../../../../test/support/trust-cases.ts";
import { Endpoint } from "./endpoint.ts";

test.for(titled(HOOK_TRUST_CASES))(
  "a hook's server gets kubectl's verdict when ca.crt is %s",
  async ([, { ca, serving, serverName, refusal }]) => {
    const { client } = await sandbox();
    await client.create(Secret, { metadata: { name: "tls" }, stringData: { "ca.crt": ca } });
    const { port } = await tlsServer("http/1.1", serving, (_request, response) => response.end("drained"));
    const options = { scheme: "HTTPS", secret: "tls", serverName, requestTimeout: 10_000 };
    const endpoint = new Endpoint(options, { client, clock: client.clock, namespace: "default" });
    const outcome = await endpoint.send({ host: "127.0.0.1", port }, "POST", "/drain").then(
      (status) => `answered ${status}`,
      ({ message }) => message,
    );
    expect(outcome).toMatch(refusal ?? /^answered 200$/);
  },
);
