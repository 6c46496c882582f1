import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

export interface Cidr {
  /** 32 for IPv4, and 128 for IPv6. */
  bits: 32 | 128;
  prefix: number;
  /** The first address. */
  base: bigint;
}

/** Host bits are cleared. Undefined for anything but a plain address, a slash and a length. */
export function parseCidr(text: string): Cidr | undefined {
  const [, address = "", length] = /^([^/%]+)\/(0|[1-9]\d{0,2})$/.exec(text) ?? [];
  const bits = isIP(address) === 4 ? 32 : 128;
  const prefix = Number(length);
  if (!isIP(address) || prefix > bits) return undefined;
  const value = BigInt(`0x${Buffer.from(ipaddr.parse(address).toByteArray()).toString("hex")}`);
  const hostBits = BigInt(bits - prefix);
  return { bits, prefix, base: (value >> hostBits) << hostBits };
}

export function formatCidr({ bits, prefix, base }: Cidr): string {
  const bytes = Buffer.from(base.toString(16).padStart(bits / 4, "0"), "hex");
  return `${ipaddr.fromByteArray([...bytes])}/${prefix}`;
}

export function lastAddress({ bits, prefix, base }: Cidr): bigint {
  return base + (1n << BigInt(bits - prefix)) - 1n;
}

export function contains(outer: Cidr, inner: Cidr): boolean {
  return outer.bits === inner.bits && outer.base <= inner.base && lastAddress(inner) <= lastAddress(outer);
}
