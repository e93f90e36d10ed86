import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { translate } from '../../src/aws-sdk/errors.ts';
import { NotYet } from '../../src/engine/finding.ts';
import { egress } from '../../src/kubeadm/node/egress.ts';
import { readSettings } from '../../src/kubeadm/settings.ts';
import { overlaps, parseCidr } from '../../src/net/address.ts';
import { ownerOf } from '../../src/providers/aws/common/inventory/tags.ts';
import { eighthOf, subnetPlans, tablePlans } from '../../src/providers/aws/common/layout.ts';
import { grantsFor, policyOf } from '../../src/providers/aws/common/operator-policy.ts';
import { scalingPools } from '../../src/providers/aws/common/pools.ts';
import { claimedRecords, claimOf } from '../../src/providers/aws/common/record-owners.ts';
import { parseConsole } from '../../src/providers/aws/ec2/boot/console.ts';
import { providerOf } from '../../src/providers/index.ts';
import { parseClusterFile } from '../../src/run/cluster-file.ts';
import { starter } from '../support/platforms.ts';

const UID = '0b7f3c1e-52d4-4a39-9c1b-7e2f6a8d4c05';
const SEEDED = { seed: 6, numRuns: 200 };

const parse = (text) => parseClusterFile('/w/cluster.yaml', text, { checkPaths: false });
function read({ platform = {}, ...fields } = {}) {
  const file = { apiVersion: 'launchway/v1', kind: 'Cluster', name: 'qa', ...fields };
  return parse(JSON.stringify({ ...file, platform: { type: 'aws', region: 'eu-west-2', ...platform } }));
}

describe('the cluster file', () => {
  test('the starter is valid', () => {
    expect(parse(starter('aws')).platform.type).toBe('aws');
  });

  test("nodes reach the API's managed name without the proxy", async () => {
    const spec = read({ platform: { dns: { zone: 'example.com' } }, proxy: { https: 'http://proxy.example:3128' } });
    const settings = await readSettings(spec, providerOf(spec));
    const { NO_PROXY } = egress(settings, { network: {} }, []).variables;
    expect(NO_PROXY.split(',')).toContain('api.qa.example.com');
  });

  test('a zone, an address and a tag are read as people type them', () => {
    const platform = { dns: { zone: 'Example.COM.' }, sshFrom: [' 203.0.113.7'], tags: { ConfigFile: 'a/b' } };
    expect(read({ platform }).platform).toMatchObject({
      dns: { zone: 'example.com' },
      sshFrom: ['203.0.113.7/32'],
      tags: { ConfigFile: 'a/b' },
    });
  });

  test.each([
    [{ platform: { region: undefined } }, 'region'],
    [{ platform: { region: 'eu-west-2a' } }, 'is not a region'],
    [{ platform: { zones: ['eu-west-1a'] } }, 'is not in eu-west-2'],
    [{ platform: { vpc: { cidr: '10.244.0.0/16' } } }, 'overlaps network.podCidr'],
    [{ platform: { vpc: { id: 'vpc-01234567' } } }, 'platform.vpc.subnets is missing'],
    [{ platform: { vpc: { nat: 'per-zone' } }, network: { plugin: 'routed' } }, 'a route table for each zone'],
    [{ platform: { tags: { 'launchway/uid': UID } } }, 'is a tag that'],
    [{ platform: { os: 'debian', access: 'ssm' } }, 'no SSM agent'],
    [{ workers: [{ name: 'mixed', instanceTypes: ['m6i.large', 'm7g.large'] }] }, 'a pool has only one AMI'],
    [{ workers: [{ name: 'few', min: 3, max: 2 }] }, 'min (3) is greater than max (2)'],
    [{ workers: [{ name: 'i' }] }, 'node names for instance IDs'],
  ])('%j is refused', (fields, words) => {
    expect(() => read(fields)).toThrow(words);
  });

  test("a pool's size always lies between its bounds", () => {
    const size = fc.option(fc.nat(9), { nil: undefined });
    const isInOrder = (count, min, max) => {
      fc.pre((min ?? 0) <= (max ?? 9));
      const [pool] = scalingPools(read({ workers: [{ name: 'general', count, min, max }] }));
      expect([pool.min, pool.max]).toEqual([min ?? pool.min, max ?? pool.max]);
      expect([pool.min, pool.count, pool.max]).toEqual([pool.min, pool.count, pool.max].sort((a, b) => a - b));
    };
    fc.assert(fc.property(size, size, size, isInOrder), SEEDED);
  });
});

test('subnets lie in the VPC, never overlap, are large enough for a load balancer, and each has one table', () => {
  const holds = (prefix, zoneCount, nat) => {
    const cidr = `172.16.0.0/${prefix}`;
    const zones = Array.from({ length: zoneCount }, (_, index) => ({ name: `z${index}`, cidr: eighthOf(cidr, index) }));
    const record = { vpc: { cidr, nat }, zones };
    const subnets = subnetPlans(record);
    for (const subnet of subnets) {
      expect(subnets.filter((other) => overlaps(other.cidr, subnet.cidr))).toEqual([subnet]);
      expect(overlaps(subnet.cidr, cidr) && parseCidr(subnet.cidr).prefix <= 27).toBe(true);
    }
    expect(
      tablePlans(record)
        .flatMap((table) => table.subnets)
        .sort(),
    ).toEqual(subnets.map(({ id }) => id).sort());
  };
  const [prefix, zoneCount] = [fc.integer({ min: 16, max: 20 }), fc.integer({ min: 1, max: 6 })];
  fc.assert(fc.property(prefix, zoneCount, fc.constantFrom('one', 'per-zone', 'none'), holds), SEEDED);
});

test.each([
  [{ 'launchway/uid': UID }, UID],
  [{ [`kubernetes.io/cluster/launchway-${UID}`]: 'owned' }, UID],
  [{ 'elbv2.k8s.aws/cluster': `launchway-${UID}` }, UID],
  [{ [`kubernetes.io/cluster/launchway-${UID}`]: 'shared' }, undefined],
  [{ 'kubernetes.io/cluster/launchway-prod': 'owned' }, undefined],
  [{ 'launchway/cluster': 'qa' }, undefined],
])('the owner of %j is %s', (tags, owner) => {
  expect(ownerOf(tags)).toBe(owner);
});

test('a claim covers the records of its own name, type and set, and no others', () => {
  const set = (Name, Type, more = {}) => ({ Name: `${Name}.example.com.`, Type, ...more });
  const txt = (name, owner, more = {}) =>
    set(name, 'TXT', { ResourceRecords: [{ Value: `"heritage=external-dns,external-dns/owner=${owner}"` }], ...more });
  const ofApi = [claimOf('api.example.com', UID), set('api', 'A')];
  const ofShop = [
    txt('cname-shop', `launchway-${UID}`),
    set('shop', 'A', { AliasTarget: {} }),
    // ExternalDNS 0.14 writes this one too.
    txt('shop', `launchway-${UID}`),
  ];
  const others = [
    set('api', 'MX'),
    set('shop', 'A', { SetIdentifier: 'green', AliasTarget: {} }),
    txt('a-www', 'qa'),
    set('www', 'A'),
  ];
  expect(claimedRecords('Z1', [...others, ...ofApi, ...ofShop])).toMatchObject([
    { awsId: 'api.example.com', uid: UID, raw: { sets: ofApi } },
    { awsId: 'shop.example.com', uid: UID, raw: { sets: ofShop } },
  ]);
});

test('only a whole key at the start of a line of the console counts', () => {
  const [own, other] = ['A', 'B'].map((letter) => `ssh-ed25519 ${letter.repeat(68)}`);
  const lines = [
    `\u001B[0mlaunchway-host-key: ${own}`,
    `[ 9.1] audit: comm="launchway-host-key: ${other}`,
    `launchway-host-key: ${other.slice(0, 40)}[ 9.2] eth0: up`,
  ];
  expect(parseConsole(lines.join('\r\n')).hostKey).toBe(own);
});

test.each([
  ['RequestLimitExceeded', 503, 'Request limit exceeded.', 'passing'],
  ['InvalidSubnetID.NotFound', 400, 'The subnet does not exist', 'passing'],
  ['InvalidParameterValue', 400, 'Invalid IAM Instance Profile name', 'passing'],
  ['InvalidParameterValue', 400, 'Invalid availability zone', 'aws-request-invalid'],
  ['InsufficientInstanceCapacity', 500, 'We currently do not have sufficient capacity', 'aws-capacity'],
  ['VcpuLimitExceeded', 400, 'You have requested more vCPU capacity', 'aws-quota'],
  ['UnauthorizedOperation', 403, 'You are not authorized', 'aws-denied'],
  ['RequestExpired', 400, 'Request has expired.', 'aws-credentials-refused'],
])('%s (%d, %s) is %s', (name, httpStatusCode, message, meaning) => {
  const answer = Object.assign(new Error(message), { name, $metadata: { httpStatusCode } });
  const error = translate(answer, { action: 'ec2:RunInstances', region: 'eu-west-2', subject: 'cp-1' });
  expect(error instanceof NotYet ? 'passing' : error.findings[0].code).toBe(meaning);
});

test('the policy fits into one managed policy, and has wildcards only for reads', () => {
  const platform = { region: 'cn-north-1', dns: { zone: 'example.com' }, access: 'ssm' };
  const policy = policyOf(grantsFor(read({ platform, state: { type: 's3', bucket: 'states' } })));
  expect(JSON.stringify(policy).length).toBeLessThanOrEqual(6144);
  expect(
    policy.Statement.flatMap(({ Action }) => Action).filter((action) => /^(?!.*:Describe).*\*/.test(action)),
  ).toEqual([]);
  expect(JSON.stringify(policy)).not.toContain('arn:aws:');
});
