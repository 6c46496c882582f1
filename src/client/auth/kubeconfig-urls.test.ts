import { connect, InputError } from "trimtab";
import { expect, onTestFinished, test } from "vitest";
import { ADDRESS_CASES, serveAddressCase, TLS_WITHOUT_SCHEME } from "../../../test/support/address-cases.ts";

test.for([...ADDRESS_CASES.filter(({ arrives }) => arrives), ...TLS_WITHOUT_SCHEME])(
  "the server $server $what gets the right scheme, path and credentials",
  async (address) => {
    const { kubeconfig, arrived } = await serveAddressCase(address);
    const client = await connect({ kubeconfig });
    onTestFinished(() => client.close());
    await client.request("/version");
    expect(arrived).toEqual([address.arrives]);
  },
);

test.for(ADDRESS_CASES.filter(({ arrives }) => !arrives))(
  "the server $server is refused, with the forms that would do",
  async (address) => {
    const { kubeconfig } = await serveAddressCase(address);
    const error = await connect({ kubeconfig }).catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/server is .* a URL that starts with https:\/\/ or http:\/\/$/);
  },
);
