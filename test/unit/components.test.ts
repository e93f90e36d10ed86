import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { checkSupport } from '../../src/components/helm/chart.ts';
import { diffLines } from '../../src/components/helm/diff-text.ts';
import { Revision } from '../../src/components/helm/records.ts';
import { layersOf, settleValues } from '../../src/components/helm/values.ts';
import { parseObjects, readManifests, streamOf } from '../../src/components/manifests.ts';
import { componentsOf } from '../../src/components/resolve.ts';
import { withoutFields } from '../../src/kube/managed-fields.ts';
import { parseClusterFile } from '../../src/run/cluster-file.ts';
import { configMap, writeFiles } from '../support/charts.ts';
import { launchway } from '../support/cli.ts';

const HEAD = 'apiVersion: launchway/v1\nkind: Cluster\nname: qa\nplatform: { type: local }\n';
const specOf = (text) => parseClusterFile('cluster.yaml', HEAD + text, { checkPaths: false });

describe('the cluster file', () => {
  test.each([
    [
      '[{ use: httpbin, needs: [trafik] }, { use: traefik }]',
      /"trafik", and no component has that name.*did you mean traefik/,
    ],
    [
      '[{ use: httpbin, needs: [traefik] }, { use: traefik, needs: [httpbin] }]',
      /cycle between components: httpbin -> traefik -> httpbin/,
    ],
    ['[{ use: httpbin, needs: [httpbin] }]', /cycle between components: httpbin -> httpbin/],
    ['[{ use: httpbin }, { use: httpbin }]', /two components are named httpbin/],
    ['[{ use: httpbun }]', /did you mean httpbin/],
    ['[{ use: httpbin, settings: { replica: 2 } }]', /settings.replica is not a known key.*did you mean replicas/],
    ['[{ use: httpbin, values: { a: 1 } }]', /values has no effect/],
    ['[{ name: web }]', /has no source/],
    ['[{ chart: . }]', /has no name/],
    ['[{ name: web, chart: bitnami/nginx }]', /needs its `repository`/],
    ['[{ name: web, chart: ., version: 1.2.3 }]', /version has no effect/],
    ['[{ name: web, chart: bitnami/nginx, version: 1.2.3 }]', /version has no effect.*add the chart's `repository`/],
    ['[{ use: httpbin, needs: [traefik] }]', /add traefik to components, or remove it from needs/],
    ['[{ use: httpbin, patience: 300 }]', /is not a duration/],
  ])('%s exits with 2', async (components, message) => {
    const { status, result } = await launchway(writeFiles({ 'cluster.yaml': `${HEAD}components: ${components}\n` }), [
      'plan',
    ]);
    expect(result.findings.map(({ cause, fix }) => `${cause} ${fix}`).join()).toMatch(message);
    expect(status).toBe(2);
  });

  test('implies the pod network and the GitOps engine, and all else needs the network', () => {
    const spec = specOf(`gitops: { engine: flux, url: "https://git.example.com/a.git" }
components: [{ use: httpbin, needs: [metallb] }, { use: metallb, settings: { addresses: [192.0.2.64/28] } }]`);
    expect(componentsOf(spec, 'cilium').map(({ name, needs }) => `${name}<${needs.join()}`)).toEqual([
      'httpbin<metallb,metallb-config,cilium',
      'metallb<cilium',
      'metallb-config<metallb',
      'cilium<',
      'flux<cilium',
      'gitops<flux',
    ]);
  });

  test("in the manual's examples is valid", () => {
    const examples = [
      ...readFileSync('docs/components.md', 'utf8').matchAll(/```yaml\n((?:components|gitops)[^]*?)```/g),
    ];
    expect(componentsOf(specOf(examples.map(([, text]) => text).join('')), 'routed')).toHaveLength(8);
  });
});

test('an official image stays as it was pinned until `lock update`', async () => {
  const folder = writeFiles({ 'cluster.yaml': `${HEAD}components: [{ use: traefik }]\n` });
  await launchway(folder, ['lock', 'update']);
  const lock = readFileSync(join(folder, 'cluster.yaml.lock'), 'utf8');
  writeFiles({ 'cluster.yaml.lock': lock.replace(/traefik:v?\d\S+/, 'traefik:3.5.0') }, folder);
  expect((await launchway(folder, ['component', 'render'])).events.at(-2).yaml).toContain('traefik:3.5.0');
  expect((await launchway(folder, ['lock', 'update', 'helm'])).result.moved).toEqual([]);
  await launchway(folder, ['lock', 'update', 'traefik']);
  expect(readFileSync(join(folder, 'cluster.yaml.lock'), 'utf8')).toContain(/traefik:v?\d\S+/.exec(lock)[0]);
});

test("httpbin's image is multi-architecture, and a lock file that pins the earlier one keeps it", async () => {
  const folder = writeFiles({ 'cluster.yaml': `${HEAD}components: [{ use: httpbin }]\n` });
  const rendered = async () => (await launchway(folder, ['component', 'render'])).events.at(-2).yaml;
  await launchway(folder, ['lock', 'update']);
  const [fresh, image] = [await rendered(), /ghcr\.io\/mccutchen\/go-httpbin:[\d.]+/];
  expect(fresh).toMatch(image);
  const pinEarlier = (text) => text.replace(image, 'ghcr.io/psf/httpbin:0.10.2');
  writeFiles({ 'cluster.yaml.lock': pinEarlier(readFileSync(join(folder, 'cluster.yaml.lock'), 'utf8')) }, folder);
  expect(await rendered()).toBe(pinEarlier(fresh));
});

test('on arm64, source packages is refused before anything is fetched or made', async () => {
  const folder = writeFiles({
    'cluster.yaml': `${HEAD}artifacts: { source: packages }\n`,
    'arm64.cjs': "Object.defineProperty(process, 'arch', { value: 'arm64' });",
  });
  const env = { NODE_OPTIONS: '--require ./arm64.cjs', PATH: folder };
  expect((await launchway(folder, ['artifacts', 'fetch'], { env })).result.findings).toMatchObject([
    { code: 'architecture-unavailable', fix: expect.stringContaining('`upstream`') },
  ]);
});

describe('values', () => {
  const settled = async (text, defaults) => {
    const [component] = componentsOf(specOf(`components:\n- name: web\n  chart: .\n  ${text}`), 'routed');
    return settleValues(await layersOf(component, { reveal: () => 'the secret' }), defaults);
  };

  test.each([
    ['a: yes', {}, 'yes'],
    ['a: on', { a: 'off' }, 'on'],
    ['a: no', { a: true }, false],
    ['a: "no"', { a: true }, 'no'],
    ['enabled: Off', {}, false],
    ['a: 0644', {}, '0644'],
    ['a: 0644', { a: 256 }, 420],
    ['defaultMode: 0644', {}, 420],
    ['a: 1.10', { a: '' }, '1.10'],
    ['a: 1.10', { a: 0.5 }, 1.1],
    ['a: 1.5', {}, 1.5],
    ['a: 12345678901234567890', {}, '12345678901234567890'],
    ['a: 1234e56', {}, '1234e56'],
    ['a: 2026-01-01', {}, '2026-01-01'],
    ['a: null', { a: 1 }, null],
    ['a: { file: ./x, env: HOME }', {}, { file: './x', env: 'HOME' }],
  ])('%s over %o is %o, inline or from a file', async (line, defaults, expected) => {
    const file = join(writeFiles({ 'values.yaml': `\ufeff${line}\r\n` }), 'values.yaml');
    for (const text of [`values: { ${line} }`, `valuesFiles: ["${file}"]`]) {
      expect(Object.values(await settled(text, defaults))).toEqual([expected]);
    }
  });

  test('are merged from files, then inline, then secrets', async () => {
    const file = join(writeFiles({ 'values.yaml': 'a: { b: 1, c: 1, list: [1, 2] }' }), 'values.yaml');
    const text = `valuesFiles: ["${file}"]\n  values: { a: { c: 2, list: [3] } }\n  secretValues: { 'a.x\\.y': { env: X } }`;
    expect(await settled(text, {})).toEqual({ a: { b: 1, c: 2, list: [3], 'x.y': 'the secret' } });
  });
});

test('any text in an object survives being written and read', () => {
  const text = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.constantFrom('yes', 'n', '0644', '1:30', '2026-01-01', '1e3', '~', '0o7', '.', 'e2'),
  );
  fc.assert(
    fc.property(text, (value) => {
      const objects = [JSON.parse(JSON.stringify(configMap('a', { value })))];
      expect(parseObjects(streamOf(objects), 'test')).toEqual(objects);
    }),
    { seed: 5, numRuns: 300 },
  );
});

test('manifests are read as Kubernetes reads YAML', () => {
  const [{ data }] = parseObjects(
    '{ apiVersion: v1, kind: A, metadata: { name: a }, data: [., e2, 1:30, 2026-01-01, no, 0644, .5] }',
    'test',
  );
  expect(data).toEqual(['.', 'e2', '1:30', '2026-01-01', false, 420, 0.5]);
  expect(streamOf([configMap('a', { mode: '0o17' })])).toContain('"0o17"');
});

test('manifests are read as people save them, and a folder without any is refused', async () => {
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [configMap('b', {})] });
  const folder = writeFiles({
    'a.yaml': `\ufeff# note\r\n---\r\n${streamOf([configMap('a', {})]).replaceAll('\n', '\r\n')}---\r\n`,
    'sub/b.json': list,
    '.git/c.yaml': '}{',
    'README.md': '',
  });
  expect((await readManifests(folder)).map(({ metadata }) => metadata.name)).toEqual(['a', 'b']);
  await expect(readManifests(writeFiles({ 'a.yaml': '# nothing' }))).rejects.toThrow('has no Kubernetes objects');
  await expect(readManifests(writeFiles({ 'a.yaml': 'replicas: 2' }))).rejects.toThrow(/a\.yaml: document 1 lacks/);
});

test.each([
  ['>=1.19.0-0', true],
  ['>= 1.25.0-0, < 1.34', false],
  ['^1.8.0-0', true],
  ['>=v1.35.0', false],
  ['1.33.x || 1.34.x', true],
])('kubeVersion %s admits 1.34.3: %s', async (kubeVersion, admits) => {
  const check = async () => checkSupport({ name: 'a', version: '1', kubeVersion }, '1.34.3', 'a');
  expect(
    await check().then(
      () => true,
      () => false,
    ),
  ).toBe(admits);
});

test("one manager's fields are taken out, but not those that another shares", () => {
  const pod = {
    labels: { a: '1' },
    containers: [{ name: 'app', image: 'x', env: [{ name: 'A' }] }, { name: 'extra' }],
  };
  const app = 'k:{"name":"app"}';
  const byHand = {
    'f:labels': { 'f:a': {} },
    'f:containers': {
      [app]: { 'f:env': { '.': {}, 'k:{"name":"A"}': { '.': {} } } },
      'k:{"name":"extra"}': { '.': {} },
    },
  };
  expect(withoutFields(pod, byHand, { 'f:labels': { 'f:a': {} } })).toEqual({
    labels: { a: '1' },
    containers: [{ name: 'app', image: 'x' }],
  });
});

describe("the time of a revision's hooks", () => {
  // Helm's clock is an hour behind the API server's, and the record was last written at 12:30.
  const started_at = '2026-01-01T11:00:01.2Z';
  test.each([
    ['finished', 'post-install', { started_at, completed_at: '2026-01-01T11:00:10.088Z' }, ['12:00:00', '12:00:10']],
    ['cut off', 'post-install', { started_at }, ['12:00:00', '12:00:10', '12:00:12']],
    ['never run', 'post-delete', { phase: '' }, []],
    ['a test', 'test', { started_at, completed_at: '2026-01-01T11:20:00Z' }, []],
  ])('%s', (_, event, last_run, within) => {
    const content = { info: { last_deployed: '2026-01-01T11:00:00.135Z' }, hooks: [{ events: [event], last_run }] };
    const managedFields = [{ manager: 'Helm', time: '2026-01-01T12:30:00Z' }];
    const revision = new Revision({
      metadata: { name: 'record', creationTimestamp: '2026-01-01T12:00:00Z', managedFields },
      data: { release: btoa(gzipSync(JSON.stringify(content)).toString('base64')) },
    });
    const times = ['11:59:59', '12:00:00', '12:00:10', '12:00:12', '12:30:01'];
    expect(times.filter((time) => revision.hadHooksAt(`2026-01-01T${time}Z`))).toEqual(within);
  });
});

test("no diff shows a Secret's value", () => {
  const data = fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.stringMatching(/^[A-Z]{12}$/));
  fc.assert(
    fc.property(data, data, data, (before, after, plain) => {
      const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' } };
      const lines = diffLines({
        live: { ...secret, data: before },
        after: { ...secret, data: after, stringData: plain },
      });
      expect(lines.join()).not.toMatch(/[A-Z]{12}/);
    }),
    { seed: 5 },
  );
});
