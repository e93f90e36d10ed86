// IP addresses, CIDRs and host:port, for IPv4 and IPv6 alike.
import ipaddr from 'ipaddr.js';

type Family = 4 | 6;

const BITS = { 4: 32, 6: 128 };
const NODE_PREFIX = 24;
const MAX_PORT = 65_535;

interface Address {
  family: Family;
  value: bigint;
}

interface Cidr {
  family: Family;
  first: bigint;
  size: bigint;
  prefix: number;
}

/** Strict: shorthand such as 10.1, leading zeros in IPv4, and IPv6 zones are refused. */
export function parseAddress(text: string): Address | undefined {
  const isIPv6 = ipaddr.IPv6.isValid(text) && !text.includes('%');
  if (!isIPv6 && !ipaddr.IPv4.isValidFourPartDecimal(text)) return undefined;
  // The library would read ::1.2.3.4 as ::ffff:1.2.3.4.
  const bytes = Buffer.from(ipaddr.parse(text.replace(/^::(?=\d+\.)/, '0::')).toByteArray());
  return { family: isIPv6 ? 6 : 4, value: BigInt(`0x${bytes.toString('hex')}`) };
}

/** IPv6 is written in the canonical form of RFC 5952. */
export function formatAddress({ family, value }: Address): string {
  const hex = value.toString(16).padStart(BITS[family] / 4, '0');
  return ipaddr.fromByteArray([...Buffer.from(hex, 'hex')]).toString();
}

/** Host bits are dropped. */
export function parseCidr(text: string): Cidr | undefined {
  const [, start = '', bits] = /^(.+)\/(0|[1-9]\d*)$/.exec(text) ?? [];
  const [address, prefix] = [parseAddress(start), Number(bits)];
  if (!address || prefix > BITS[address.family]) return undefined;
  const { family, value } = address;
  const size = sizeOf(family, prefix);
  return { family, first: value - (value % size), size, prefix };
}

export function formatCidr({ family, first, prefix }: Cidr): string {
  return `${formatAddress({ family, value: first })}/${prefix}`;
}

function sizeOf(family: Family, prefix: number): bigint {
  return 1n << BigInt(BITS[family] - prefix);
}

function requireCidr(text: string): Cidr {
  const cidr = parseCidr(text);
  if (!cidr) throw new Error(`${text} is not a CIDR`);
  return cidr;
}

/** False for a host name, and for an address of the other family. */
export function contains(cidr: string, host: string): boolean {
  const [{ family, first, size }, address] = [requireCidr(cidr), parseAddress(host)];
  return address?.family === family && first <= address.value && address.value < first + size;
}

export function overlaps(one: string, other: string): boolean {
  const [a, b] = [requireCidr(one), requireCidr(other)];
  return a.family === b.family && a.first < b.first + b.size && b.first < a.first + a.size;
}

export function addressAt(cidr: string, index: number | bigint): string {
  const { family, first, size } = requireCidr(cidr);
  if (index < 0 || index >= size) throw new Error(`${cidr} has no address number ${index}`);
  return formatAddress({ family, value: first + BigInt(index) });
}

/** How many subnets with that prefix length fit in the CIDR, such as node CIDRs in the pod CIDR. */
export function countSubnets(cidr: string, prefix: number): bigint {
  const { family, size } = requireCidr(cidr);
  return prefix > BITS[family] ? 0n : size / sizeOf(family, prefix);
}

export function subnetAt(cidr: string, prefix: number, index: number | bigint): string {
  if (index >= countSubnets(cidr, prefix)) throw new Error(`${cidr} has no /${prefix} number ${index}`);
  return `${addressAt(cidr, BigInt(index) * sizeOf(requireCidr(cidr).family, prefix))}/${prefix}`;
}

export function halvesOf(cidr: string): string[] {
  return [0, 1].map((index) => subnetAt(cidr, requireCidr(cidr).prefix + 1, index));
}

export const countNodeCidrs = (cidr: string): number => Number(countSubnets(cidr, NODE_PREFIX));
export const nodeCidrAt = (cidr: string, index: number): string => subnetAt(cidr, NODE_PREFIX, index);

export function hostPort(host: string, port: number): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** The port is optional. The host is returned without brackets. */
export function parseHostPort(text: string): { host: string; port?: number } | undefined {
  if (parseAddress(text)) return { host: text };
  const [, bracketed, host = bracketed, port] = /^(?:\[([^[\]]+)\]|([^:[\]]+))(?::(\d+))?$/.exec(text) ?? [];
  if (host === undefined) return undefined;
  if (port === undefined) return { host };
  return Number(port) > 0 && Number(port) <= MAX_PORT ? { host, port: Number(port) } : undefined;
}
