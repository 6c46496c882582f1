import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { isIP, type Socket } from "node:net";
import { checkServerIdentity, connect, type TLSSocket } from "node:tls";
import type { Endpoint } from "../auth/cluster-access.ts";
import type { Credential } from "../auth/credentials.ts";

/** Whose certificates to accept. With neither field, those of the system's authorities. */
export type Trust = Pick<Endpoint, "ca" | "insecureSkipTlsVerify">;

export interface HandshakeOptions {
  /** The host name or address that the peer's certificate must hold. */
  name: string;
  trust: Trust;
  credential: Credential;
  /** The protocols to offer by ALPN, best first. */
  protocols: string[];
  signal: AbortSignal;
}

/** The handshake finished, and the peer's certificate did not pass. */
export class CertificateRefusedError extends Error {}

/** Starts TLS on an open socket, and checks the peer's certificate as kubectl does. A failure closes the socket. */
export async function handshake(socket: Socket, options: HandshakeOptions): Promise<TLSSocket> {
  const { name, trust, credential, protocols, signal } = options;
  let secured: TLSSocket | undefined;
  try {
    secured = connect({
      socket,
      servername: isIP(name) ? undefined : name,
      // Node would match the common name of a certificate that lists no DNS names. kubectl does not.
      checkServerIdentity: (_host, peer) =>
        checkServerIdentity(name, { ...peer, subject: { ...peer.subject, CN: "" } }),
      rejectUnauthorized: !trust.insecureSkipTlsVerify,
      // kubectl trusts each certificate that it is given. By default, OpenSSL trusts only those that signed themselves.
      ...(trust.ca && { ca: usableCertificates(trust.ca), allowPartialTrustChain: true }),
      ALPNProtocols: protocols,
      cert: credential.cert,
      key: credential.key,
    });
    await once(secured, "secureConnect", { signal });
    return secured;
  } catch (error) {
    (secured ?? socket).destroy();
    throw secured?.authorizationError ? new CertificateRefusedError((error as Error).message) : error;
  }
}

/**
 * Leaves out of a bundle what would hide its good certificates. Node stops reading at the first damaged one, and
 * OpenSSL prefers an expired one in the bundle to the renewal that the server sends.
 */
function usableCertificates(bundle: string): string[] {
  const blocks = bundle.split(/^(?=-----BEGIN )/m);
  const usable = blocks.filter(isUsable);
  // If none is usable, OpenSSL gets them all, so that its error can say that the authority has expired.
  return usable.length > 0 ? usable : blocks;
}

function isUsable(pem: string): boolean {
  try {
    // OpenSSL goes by the real time, whatever the client's clock says.
    return Date.parse(new X509Certificate(pem).validTo) > Date.now();
  } catch {
    return false;
  }
}
