import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { nodesOf } from '../../src/config/nodes.ts';
import { Failure } from '../../src/engine/finding.ts';
import { overlaps, parseCidr } from '../../src/net/address.ts';
import { loadClusterFile, parseClusterFile } from '../../src/run/cluster-file.ts';
import { scratch } from '../support/cli.ts';

const HEAD = 'apiVersion: launchway/v1\nkind: Cluster\nname: qa\nplatform: { type: local }\n';
const FULL = `${HEAD}# für Zoë
kubernetes:
  version: 1.34.3
workers:
  - { name: a, count: 2, labels: { tier: "1" } }
  - { name: b, count: 2, labels: { tier: "1" } }
`;

const read = (text) => parseClusterFile('/w/cluster.yaml', text, { checkPaths: false });

function mistakes(text, checkPaths = false) {
  try {
    parseClusterFile('c.yaml', text, { checkPaths });
  } catch (error) {
    if (error instanceof Failure) return error.findings;
    throw error;
  }
  return [];
}

async function readBytes(bytes) {
  const path = join(scratch(), 'cluster.yaml');
  writeFileSync(path, bytes);
  return (await loadClusterFile(path, { checkPaths: true })).spec;
}

test('four lines are enough, and then the control plane runs workloads', () => {
  expect(nodesOf(read(HEAD))).toMatchObject([{ name: 'cp-1', taints: [] }]);
  expect(nodesOf(read(FULL)).map(({ name }) => name)).toEqual(['cp-1', 'a-1', 'a-2', 'b-1', 'b-2']);
});

test.each([
  ['a byte order mark', `\uFEFF${FULL}`],
  ['CRLF', FULL.replaceAll('\n', '\r\n')],
  ['CR', FULL.replaceAll('\n', '\r')],
  ['UTF-16 from PowerShell', Buffer.from(`\uFEFF${FULL}`, 'utf16le')],
  ['Latin-1 in a comment', Buffer.from(FULL, 'latin1')],
  ['document markers', `---\n${FULL}---\n# nothing more\n`],
  ['JSON with tabs', JSON.stringify(parse(FULL), null, '\t')],
  ['a v before the version', FULL.replace('1.34.3', 'v1.34.3')],
  ['quotes in the wrong places', FULL.replaceAll('count: 2', 'count: "2"').replaceAll('"1"', '1')],
  ['keys with nothing under them', `${FULL}network:\nartifacts:\n  images:\nprotect:\n`],
  [
    'anchors and merge keys',
    FULL.replace(
      /workers:[^]*/,
      'x-pool: &pool { count: 2, labels: { tier: 1 } }\nworkers:\n  - { <<: *pool, name: a }\n  - <<: [*pool]\n    name: b\n',
    ),
  ],
])('a file with %s means the same', async (_, content) => {
  expect(await readBytes(content)).toEqual(read(FULL));
});

test('an unquoted version is taken as it was typed', () => {
  expect(read(`${HEAD}kubernetes: { version: 1.34 }`).kubernetes.version).toBe('1.34');
  expect(mistakes(`${HEAD}kubernetes: { version: 1.30 }`)).toMatchObject([
    { code: 'version-unsupported', subject: 'c.yaml:5:24', cause: expect.stringContaining('is 1.30,') },
  ]);
});

test('paths are relative to the file, and ~ expands', () => {
  const { images } = read(`${HEAD}artifacts: { images: [./a.tar, ~/b.tar, ~c.tar, a.tar] }`).artifacts;
  expect(images).toEqual(['/w/a.tar', join(homedir(), 'b.tar'), '/w/~c.tar']);
});

test('every mistake is listed at once, each with its place and a suggestion', () => {
  const text = `apiVersion: launchway/v1
kind: cluster
nmae: qa
platform:
  type: local
count: 3
controlPlane: { count: 2 }
workers:
  - { name: a, cuont: 1 }
  - { name: a, labels: { "bad key": x } }
network:
  podCidr: 10.96.0.0/16
  plugin: routed
  plugin: routed
artifacts: { images: [./absent.tar] }
`;
  expect(mistakes(text, true).map(({ subject, code, fix }) => `${subject} ${code} ${fix.slice(0, 45)}`)).toEqual([
    'c.yaml:2:7 value-invalid did you mean Cluster?',
    'c.yaml:3:1 key-unknown did you mean name?',
    'c.yaml:6:1 key-unknown check its indentation: it belongs under contr',
    'c.yaml:7:24 control-plane-count use 1, 3 or 5 control plane nodes',
    'c.yaml:9:16 key-unknown did you mean count?',
    'c.yaml:10:13 name-duplicate change or remove one of them',
    'c.yaml:10:26 value-invalid write up to 63 letters, digits and inner "-",',
    'c.yaml:12:12 cidr-overlap use separate CIDRs, such as 10.244.0.0/16 and',
    'c.yaml:14:3 key-duplicate keep one of the two',
    'c.yaml:15:23 path-missing correct the path, which is relative to this f',
  ]);
});

test.each([
  ['network: { podCidr: 10.0.0.300/24 }', 'cidr-invalid', 'not an IPv4 CIDR'],
  ['network: { podCidr: 10.1/16 }', 'cidr-invalid', 'not an IPv4 CIDR'],
  ['network: { podCidr: 10.0.0.0/33 }', 'cidr-invalid', 'not an IPv4 CIDR'],
  ['network: { podCidr: "fd00::/64" }', 'cidr-invalid', 'not an IPv4 CIDR'],
  ['network: { podCidr: 10.244.1.0/16 }', 'cidr-invalid', 'has host bits set'],
  ['network: { podCidr: 127.0.0.0/16 }', 'cidr-invalid', 'which is reserved'],
  ['network: { podCidr: 10.244.0.0/24 }\nworkers: [{ name: a }]', 'cidr-invalid', 'too small for 2 nodes'],
  ['workers: [{ name: cp }]', 'name-duplicate', 'same names as the control plane nodes'],
  ['workers: [{ name: "$(reboot)" }]', 'value-invalid', 'lower-case'],
  ['workers: [{ name: a, count: 1.5 }]', 'value-invalid', 'not a whole number'],
  ['workers: [{ name: a, count: 150 }, { name: b, count: 150 }]', 'value-invalid', 'the limit is 200'],
  ['workers: { name: a }', 'value-invalid', 'not a list'],
  ['workers: [{ count: 1 }]', 'key-missing', 'workers[0].name is missing'],
  ['workers:\n\t- name: a', 'yaml-invalid', 'Tabs'],
  ['network:\n\u00a0\u00a0plugin: routed', 'yaml-invalid', 'is a Unicode space'],
  ['protect:\u00a0true', 'yaml-invalid', 'is a Unicode space'],
  ['```\n', 'yaml-invalid', 'code fence'],
  ['  // note\n', 'yaml-invalid', 'no // comments'],
  ['workers: *pools', 'yaml-invalid', 'no anchor'],
  ['workers: &a [*a]', 'yaml-invalid', 'inside the value'],
  ['---\nname: other', 'yaml-invalid', 'second YAML document'],
])('%j is refused', (text, code, cause) => {
  expect(mistakes(HEAD + text)[0]).toMatchObject({ code, cause: expect.stringContaining(cause) });
});

test('a mistake that arrives by a merge is shown where it was written', () => {
  expect(mistakes(`${HEAD}x-a: &a { cout: 1 }\nworkers: [{ <<: *a, name: w }]`)).toMatchObject([
    { subject: 'c.yaml:5:11' },
  ]);
});

describe('limits', () => {
  test('a file over 1 MiB', async () => {
    await expect(readBytes(HEAD + '#'.repeat(1024 * 1024))).rejects.toThrow('limit of 1 MiB');
  });

  test.each([(name) => `[${`*${name},`.repeat(10)}]`, (name) => `{ <<: [${`*${name},`.repeat(10)}] }`])(
    'aliases that multiply',
    (tenOf) => {
      const levels = Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &l${n + 1} ${tenOf(`l${n}`)}\n`);
      expect(mistakes(`${HEAD}x-0: &l0 { a: b }\n${levels.join('')}`)).toMatchObject([{ code: 'file-too-large' }]);
    },
  );

  test('nesting without end', () => {
    expect(mistakes(`${HEAD}x-deep: ${'['.repeat(20_000)}${']'.repeat(20_000)}`)[0].code).toMatch(
      /yaml-invalid|file-too-large/,
    );
  });
});

test('whatever is typed into a file, the answer is a cluster or mistakes with places', () => {
  const fragment = fc.oneof(
    fc.string(),
    fc.constantFrom('\n', ': ', '- ', '&a ', '*a', '<<: ', '!!set ', '? ', 'null', '__proto__: '),
  );
  fc.assert(
    fc.property(fc.nat(FULL.length), fc.nat(8), fc.array(fragment, { maxLength: 3 }), (at, cut, typed) => {
      for (const { subject, fix } of mistakes(FULL.slice(0, at) + typed.join('') + FULL.slice(at + cut))) {
        expect(`${subject} ${fix}`).toMatch(/^c\.yaml:\d+:\d+ \S/);
      }
    }),
    { seed: 7, numRuns: 1500 },
  );
});

test('two ranges overlap exactly when they agree on the shorter prefix', () => {
  const range = fc.record({
    octets: fc.tuple(fc.constantFrom(10, 200), fc.nat(3), fc.nat(255), fc.nat(255)),
    prefix: fc.nat(32),
  });
  const text = ({ octets, prefix }) => `${octets.join('.')}/${prefix}`;
  const bits = ({ octets }, count) =>
    octets
      .map((octet) => octet.toString(2).padStart(8, '0'))
      .join('')
      .slice(0, count);
  fc.assert(
    fc.property(range, range, (a, b) => {
      const shorter = Math.min(a.prefix, b.prefix);
      expect(parseCidr(text(a)).prefix).toBe(a.prefix);
      expect(overlaps(text(a), text(b))).toBe(bits(a, shorter) === bits(b, shorter));
    }),
    { seed: 7, numRuns: 500 },
  );
});
