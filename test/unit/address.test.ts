import { BlockList, SocketAddress } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  addressAt,
  contains,
  countSubnets,
  formatAddress,
  hostPort,
  overlaps,
  parseAddress,
  parseCidr,
  parseHostPort,
  subnetAt,
} from '../../src/net/address.ts';

const SEEDED = { seed: 17, numRuns: 300 };

describe.each([
  { family: 4, bits: 32 },
  { family: 6, bits: 128 },
] as const)('IPv$family', ({ family, bits }) => {
  const type = `ipv${family}` as const;
  const value = fc.bigInt(0n, (1n << BigInt(bits)) - 1n);
  const prefix = fc.nat(bits);
  const text = (number: bigint): string => formatAddress({ family, value: number });

  test('an address survives formatting, and Node reads the same address', () => {
    const property = fc.property(value, (number) => {
      expect(parseAddress(text(number))).toEqual({ family, value: number });
      const { address } = new SocketAddress({ address: text(number), family: type });
      expect(parseAddress(address)).toEqual({ family, value: number });
    });
    fc.assert(property, SEEDED);
  });

  test("contains and overlaps agree with Node's BlockList", () => {
    // One flipped bit gives addresses on both sides of the CIDR's edge.
    const property = fc.property(value, prefix, prefix, fc.nat(bits - 1), (number, length, otherLength, bit) => {
      const [one, other] = [text(number), text(number ^ (1n << BigInt(bit)))];
      const isWithin = (width: number): boolean => {
        const list = new BlockList();
        list.addSubnet(one, width, type);
        return list.check(other, type);
      };
      expect(contains(`${one}/${length}`, other)).toBe(isWithin(length));
      expect(overlaps(`${one}/${length}`, `${other}/${otherLength}`)).toBe(isWithin(Math.min(length, otherLength)));
    });
    fc.assert(property, SEEDED);
  });

  test('subnets tile their CIDR, and none lies beyond it', () => {
    const property = fc.property(value, prefix, prefix, value, (number, a, b, pick) => {
      const [wide, narrow] = [Math.min(a, b), Math.max(a, b)];
      const cidr = `${text(number)}/${wide}`;
      const count = countSubnets(cidr, narrow);
      expect(count).toBe(2n ** BigInt(narrow - wide));
      const index = pick % count;
      const subnet = subnetAt(cidr, narrow, index);
      expect(subnet).toBe(`${addressAt(cidr, index * parseCidr(subnet).size)}/${narrow}`);
      expect(contains(cidr, addressAt(subnet, parseCidr(subnet).size - 1n))).toBe(true);
      expect(overlaps(subnet, subnetAt(cidr, narrow, 0))).toBe(index === 0n);
      expect(() => subnetAt(cidr, narrow, count)).toThrow('has no');
      expect(() => addressAt(cidr, parseCidr(cidr).size)).toThrow('has no');
    });
    fc.assert(property, SEEDED);
  });

  test('host:port can be split again, and is valid in a URL', () => {
    const property = fc.property(value, fc.integer({ min: 1, max: 65_535 }), (number, port) => {
      const joined = hostPort(text(number), port);
      expect(parseHostPort(joined)).toEqual({ host: text(number), port });
      expect(new URL(`tcp://${joined}`).host).toBe(joined);
      expect(parseHostPort(text(number))).toEqual({ host: text(number) });
    });
    fc.assert(property, SEEDED);
  });
});

test('the families never mix', () => {
  expect(overlaps('0.0.0.0/0', '::/0')).toBe(false);
  expect(contains('::/0', '192.0.2.1')).toBe(false);
  expect(subnetAt('fd00:10::/56', 64, 255)).toBe('fd00:10:0:ff::/64');
});

test.each(['10.1/16', '010.0.0.0/8', '10.0.0.0/33', '10.0.0.0/08', '10.0.0.0', '::/129', 'fe80::%eth0/64', ':::/8'])(
  '%s is not a CIDR',
  (text) => expect(parseCidr(text)).toBeUndefined(),
);

test.each(['', ':22', 'host:', 'host:0', 'host:65536', '[::1', 'a:b:22'])('%j is not a host and port', (text) =>
  expect(parseHostPort(text)).toBeUndefined(),
);
