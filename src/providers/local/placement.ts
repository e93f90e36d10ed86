import { networkInterfaces } from 'node:os';
import { Failure } from '../../engine/finding.ts';
import { sha256 } from '../../host/files.ts';
import { countSubnets, overlaps, parseCidr, subnetAt } from '../../net/address.ts';
import { isFreePort } from './ports.ts';

// A cluster's name decides where the search for a subnet and a port starts. The same file then gives
// the same plan, and two clusters that are created at the same time rarely choose the same one.

const SUBNET_POOLS = ['10.213.0.0/16', '172.29.0.0/16', '192.168.128.0/17'];

/** Below the NodePort range, and below the ports that systems give to outgoing connections. */
const API_PORTS = { first: 16_443, count: 10_000 };

function* startingFrom(name: string, count: number): Iterable<number> {
  const start = Number.parseInt(sha256(name).slice(0, 8), 16);
  for (let tried = 0; tried < count; tried++) yield (start + tried) % count;
}

export function ownRanges(): string[] {
  return Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.flatMap(({ cidr }) => cidr ?? []));
}

export function isFreeSubnet(subnet: string, taken: string[]): boolean {
  return !taken.some((range) => parseCidr(range) && overlaps(range, subnet));
}

export function chooseSubnet(name: string, taken: string[]): string {
  for (const pool of SUBNET_POOLS) {
    for (const index of startingFrom(name, Number(countSubnets(pool, 24)))) {
      const subnet = subnetAt(pool, 24, index);
      if (isFreeSubnet(subnet, taken)) return subnet;
    }
  }
  throw new Failure({
    code: 'subnet-unavailable',
    subject: 'platform local',
    cause: `no /24 is free for the nodes in ${SUBNET_POOLS.join(', ')}`,
    evidence: [`in use: ${taken.join(', ')}`],
    fix: 'remove networks that you no longer use, or narrow network.podCidr',
  });
}

export async function chooseApiPort(name: string, taken: number[]): Promise<number> {
  for (const index of startingFrom(name, API_PORTS.count)) {
    const port = API_PORTS.first + index;
    if (!taken.includes(port) && (await isFreePort({ port, protocol: 'tcp' }))) return port;
  }
  throw new Error('no port is free for the API');
}
