import { generate } from "selfsigned";

const DAY = 86_400_000;

/** A server's certificate for one address, and its key. */
export async function selfSigned(name: string, ip: string): Promise<{ cert: string; key: string }> {
  const { cert, private: key } = await generate([{ name: "commonName", value: name }], {
    keyType: "ec",
    algorithm: "sha256",
    // Real time, whatever the manager's clock says: callers check these against their own.
    notBeforeDate: new Date(Date.now() - DAY),
    notAfterDate: new Date(Date.now() + 3650 * DAY),
    extensions: [{ name: "subjectAltName", altNames: [{ type: 7, ip }] }],
  });
  return { cert, key };
}
