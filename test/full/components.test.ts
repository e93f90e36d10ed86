import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { helm, startChartRegistry, startChartRepository } from '../support/chart-servers.ts';
import {
  BUSYBOX,
  chartOf,
  claim,
  configMap,
  deployment,
  hook,
  secretOf,
  service,
  WIDGETS,
  widget,
  writeFiles,
} from '../support/charts.ts';
import { launchway, scratch } from '../support/cli.ts';
import { expectGoldenGraph } from '../support/golden.ts';
import { eventually, TestCluster } from '../support/test-cluster.ts';

const SECRET = 'correct horse battery';
const cluster = new TestCluster('parts');
let kubectl;
let kubeconfig;

beforeAll(async () => {
  cluster.options.env = { PART_PASSWORD: SECRET, KUBECONFIG: '/no/such/file', HELM_NAMESPACE: 'wrong' };
  await cluster.apply();
  [kubectl, kubeconfig] = await Promise.all([cluster.kubectl(), cluster.kubeconfig()]);
});
afterAll(() => cluster.run('destroy', '--yes'));

const install = (...args) => cluster.succeed('component', 'apply', '--yes', ...args);
const changesOf = async () => (await cluster.succeed('plan')).plan.changes;
const field = (namespace, object, path) => kubectl('-n', namespace, 'get', object, '-o', `jsonpath={${path}}`);
const releases = async () =>
  JSON.parse(await helm(scratch(), 'list', '-A', '-o', 'json', '--kubeconfig', kubeconfig)).map(
    ({ name, status, revision }) => `${name} ${status} ${revision}`,
  );

/** Lists them, and takes them out again when the test ends. */
function list(components, fields = {}) {
  cluster.edit({ components, ...fields });
  onTestFinished(async () => {
    cluster.edit({ components: [] });
    await install('--allow-data-loss', components.map(({ name }) => `component/${name}`).join());
    expect(await releases()).toEqual([]);
    expect(await kubectl('get', 'namespaces', '-l', 'launchway/component', '-o', 'name')).toBe('');
  });
}

test('a chart is installed by Helm, stays put although it draws random values, and is mended and upgraded', async () => {
  const chart = chartOf([
    deployment('web'),
    secretOf('login', { drawn: '{{ randAlphaNum 16 }}', given: '{{ .Values.auth.password }}' }),
    configMap('page', { greeting: '{{ .Values.greeting }}' }),
  ]);
  const web = {
    name: 'web',
    chart,
    namespace: 'shop',
    values: { greeting: 'hello' },
    secretValues: { 'auth.password': { env: 'PART_PASSWORD' } },
  };
  list([web]);
  const { plan } = await cluster.succeed('plan');
  expect(plan.changes.at(-1).details).toContain('+ Deployment web');
  await cluster.apply('--expect', plan.digest);
  expect(await releases()).toEqual(['web deployed 1']);
  expect(atob(await field('shop', 'secret/login', '.data.given'))).toBe(SECRET);
  expect(await changesOf()).toEqual([]);

  const drawn = await field('shop', 'secret/login', '.data.drawn');
  await kubectl('-n', 'shop', 'patch', 'secret/login', '-p', '{"stringData":{"given":"typed by hand"}}');
  await kubectl('-n', 'shop', 'set', 'env', 'deployment/web', 'DEBUG=1');
  await kubectl('-n', 'shop', 'delete', 'configmap/page');
  const [drift] = await changesOf();
  expect(drift.details.join('\n')).toMatch(/given: \(changed\)[^]*\+ ConfigMap page[^]*\n- +- name: DEBUG/);
  await install('--allow-data-loss', 'component/web');
  expect(await field('shop', 'deployment/web', '..env')).toBe('');
  expect(await field('shop', 'secret/login', '.data.drawn')).toBe(drawn);
  expect(await releases()).toEqual(['web deployed 1']);

  await kubectl(
    '-n',
    'shop',
    'patch',
    'configmap/page',
    '--field-manager=some-operator',
    '-p',
    '{"data":{"greeting":"hi"}}',
  );
  expect(await changesOf()).toEqual([]);

  cluster.edit({ components: [{ ...web, values: { greeting: 'good day' } }] });
  const edited = await cluster.succeed('plan', '--verbose');
  expect(edited.plan.changes[0].details.join('\n')).toMatch(/- +greeting: hi\n\+ +greeting: good day/);
  const applied = await cluster.apply(
    '--verbose',
    '--expect',
    edited.plan.digest,
    '--allow-data-loss',
    'component/web',
  );
  expect(await releases()).toEqual(['web deployed 2']);
  expect(await changesOf()).toEqual([]);
  const shown = JSON.stringify([drift, edited.events, applied.events]);
  for (const secret of [SECRET, btoa(SECRET), drawn, btoa('typed by hand')]) expect(shown).not.toContain(secret);
});

describe('a release that cannot work fails early, with its reason', () => {
  const volume = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] };
  test.each([
    [
      'hook-failed',
      [hook('migrate', 'pre-install', 'echo no such table; exit 4')],
      /pre-install hook failed.*code 4/,
      'no such table',
    ],
    [
      'hook-failed',
      [hook('migrate', 'post-install', 'echo no such row; exit 5', { backoffLimit: 6 })],
      /code 5/,
      'no such row',
    ],
    ['kind-unknown', [widget('one')], /Widget/, 'no matches for kind'],
    [
      'image-missing',
      [deployment('web', ':', { image: 'absent.test/web:1', imagePullPolicy: 'Never' })],
      /absent\.test\/web:1/,
      'absent.test',
    ],
    [
      'claim-unbound',
      [claim('data', 'fast'), deployment('web', ':', {}, volume)],
      /StorageClass fast does not exist/,
      'fast',
    ],
  ])('%s', async (code, objects, cause, evidence) => {
    list([{ name: 'faulty', chart: chartOf(objects), namespace: 'faulty' }]);
    const { status, result, events } = await cluster.run('component', 'apply', '--yes');
    expect(result.findings[0], JSON.stringify(result.findings)).toMatchObject({
      code,
      cause: expect.stringMatching(cause),
    });
    expect(result.findings[0].evidence.join()).toContain(evidence);
    expect(status).toBe(1);
    const { ms } = events.findLast(({ outcome }) => outcome === 'failed');
    console.log(`${code} after ${ms} ms`);
    expect(ms).toBeLessThan(70_000);
  });

  test('and once it is mended, its install hook runs', async () => {
    const chart = chartOf([
      hook('migrate', 'pre-install', 'exit {{ .Values.code }}', { policy: 'hook-succeeded' }),
      configMap('page', {}),
    ]);
    list([{ name: 'faulty', chart, values: { code: 1 } }]);
    expect((await cluster.run('component', 'apply', '--yes')).codes[0]).toBe('hook-failed');
    cluster.edit({ components: [{ name: 'faulty', chart, values: { code: 0 } }] });
    await install();
    expect(await releases()).toEqual(['faulty deployed 2']);
    expect(await helm(scratch(), 'history', 'faulty', '--kubeconfig', kubeconfig)).toContain('Install complete');
  });
});

test('a pod that crashes while its database starts, and then recovers, is no failure', async () => {
  const readinessProbe = { tcpSocket: { port: 8080 }, periodSeconds: 1 };
  const database = deployment('db', 'sleep 40; cd /tmp; echo up >state; httpd -f -p 8080', { readinessProbe });
  const app = deployment('app', 'timeout 2 wget -qO- http://db:8080/state && sleep 9999');
  list([{ name: 'shop', chart: chartOf([database, service('db', 8080), app]) }]);
  await install();
  const restarts = await kubectl('get', 'pods', '-l', 'app=app', '-o', 'jsonpath={..restartCount}');
  expect(Number(restarts)).toBeGreaterThanOrEqual(2);
});

test('a run that is killed during install, upgrade or uninstall is finished by the next', async () => {
  const chart = chartOf([
    hook('slow', 'pre-install,pre-upgrade,post-delete', 'sleep 4'),
    configMap('page-{{ .Values.page }}', {}),
    secretOf('kept', {}),
  ]);
  const killInHook = () => cluster.interrupt(['component', 'apply'], { type: 'waiting', id: 'component/slow' });
  const status = async () => (await cluster.succeed('component', 'list')).result.components[0].status;
  list([{ name: 'slow', chart, namespace: 'slow', values: { page: 1 } }]);
  await killInHook();
  expect(await status()).toMatch(/pending-install|failed/);
  // Helm marks a release failed when it is given the time, which a power cut does not give.
  await leavePending('slow', 1, 'pending-install');
  await install();
  const uid = await field('slow', 'secret/kept', '.metadata.uid');

  cluster.edit({ components: [{ name: 'slow', chart, namespace: 'slow', values: { page: 2 } }] });
  await killInHook();
  await leavePending('slow', 3, 'pending-upgrade');
  await install();
  expect(await releases()).toEqual(['slow deployed 4']);
  expect(await field('slow', 'secret/kept', '.metadata.uid')).toBe(uid);
  expect(await field('slow', 'configmaps', '..name')).toBe('kube-root-ca.crt page-2');

  cluster.edit({ components: [] });
  await killInHook();
  expect(await status()).toBe('uninstalling');
  await install();
  expect(await kubectl('get', 'namespace', 'slow', '--ignore-not-found')).toBe('');
  expect(cluster.state.components).toEqual([]);
  expect(readFileSync(`${cluster.file}.lock`, 'utf8')).not.toContain('components');
});

async function leavePending(name, revision, status) {
  const record = `secret/sh.helm.release.v1.${name}.v${revision}`;
  const content = JSON.parse(
    gunzipSync(Buffer.from(atob(await field(name, record, '.data.release')), 'base64')).toString(),
  );
  const release = btoa(gzipSync(JSON.stringify({ ...content, info: { ...content.info, status } })).toString('base64'));
  await kubectl(
    '-n',
    name,
    'patch',
    record,
    '-p',
    JSON.stringify({ metadata: { labels: { status } }, data: { release } }),
  );
}

test('a new version in a repository or a registry changes nothing until `lock update`', async () => {
  const servers = await Promise.all([startChartRepository({ auth: true }), startChartRegistry({ auth: true })]);
  onTestFinished(() => Promise.all(servers.map((each) => each.stop())));
  const [repository, registry] = servers;
  const chart = chartOf([configMap('{{ .Release.Name }}', { version: '{{ .Chart.Version }}' })]);
  const publish = (version) => Promise.all(servers.map((each) => each.publish(chart, version)));
  const caFile = join(writeFiles({ 'ca.pem': readFileSync(registry.caFile, 'utf8') }), 'ca.pem');
  const [digest] = await publish('1.0.0');
  list(
    [
      { name: 'one', chart: 'sample', repository: repository.url, ...repository.login },
      { name: 'two', chart: `${registry.url}/sample`, version: '^1', ...registry.login },
    ],
    { artifacts: { source: 'packages', caFile } },
  );
  await cluster.apply();
  expect(readFileSync(`${cluster.file}.lock`, 'utf8')).toContain(digest);
  await publish('1.1.0');
  expect(await changesOf()).toEqual([]);
  expect((await cluster.succeed('lock', 'update', 'two')).result.moved).toEqual(['two 1.0.0 -> 1.1.0']);
  await install();
  expect([
    await field('default', 'cm/one', '.data.version'),
    await field('default', 'cm/two', '.data.version'),
  ]).toEqual(['1.0.0', '1.1.0']);
});

test("a subchart's switch, a rotated secret, and a hook's own edit", async () => {
  const files = {
    'charts/db/Chart.yaml': { apiVersion: 'v2', name: 'db', version: '1.0.0' },
    'charts/db/values.yaml': 'wipe: true',
    'charts/db/templates/all.yaml': configMap('db', {
      wipe: '{{ if .Values.wipe }}all{{ else }}none{{ end }}',
      login: '{{ .Values.login }}',
    }),
  };
  const shop = {
    name: 'shop',
    chart: chartOf([hook('pause', 'post-install', 'sleep 6')], { files }),
    secretValues: { 'db.login': { env: 'PART_PASSWORD' } },
  };
  list([{ ...shop, valuesFiles: [join(writeFiles({ 'values.yaml': 'db: { wipe: no }' }), 'values.yaml')] }]);
  const installing = install();
  await eventually(() => kubectl('patch', 'cm/db', '-p', '{"data":{"bundle":"as by the hook"}}'), 60).toContain(
    'patched',
  );
  await installing;
  expect(await field('default', 'cm/db', '.data.wipe')).toBe('none');
  expect(await changesOf()).toEqual([]);

  const { plan } = await launchway(cluster.folder, ['plan'], { env: { PART_PASSWORD: 'another secret' } });
  expect(plan.changes[0].details.join('\n')).toMatch(/- +login: \[redacted\]\n\+ +login: \[redacted\]/);

  await kubectl('patch', 'cm/db', '--field-manager=kubectl-edit', '-p', '{"data":{"extra":"by hand"}}');
  cluster.edit({ components: [shop] });
  await install();
  expect(JSON.parse(await field('default', 'cm/db', '.data'))).toEqual({
    wipe: 'all',
    login: SECRET,
    bundle: 'as by the hook',
  });
});

test('a Job that has failed runs again, and a StatefulSet that is stuck takes its correction', async () => {
  const job = { ...hook('load', '', 'exit {{ .Values.code }}'), metadata: { name: 'load' } };
  const set = deployment(
    'db',
    'sleep 9999',
    { resources: { requests: { cpu: '{{ .Values.cpu }}' } } },
    {},
    'StatefulSet',
  );
  const shop = { name: 'shop', chart: chartOf([{ ...job, spec: { ...job.spec, ttlSecondsAfterFinished: 600 } }, set]) };
  list([{ ...shop, values: { code: 1, cpu: 999 } }]);
  for (const _ of ['first', 'again']) {
    expect((await cluster.run('component', 'apply', '--yes')).codes[0]).toBe('job-failed');
  }
  cluster.edit({ components: [{ ...shop, values: { code: 0, cpu: '1m' } }] });
  await install();
});

test('manifests and kustomize follow their needs, and volumes and CRDs with objects go only with consent', async () => {
  const kinds = chartOf([configMap('operator', {})], { files: { 'crds/widgets.yaml': WIDGETS } });
  const overlay = writeFiles({
    'kustomization.yaml': { resources: ['widget.yaml'], namePrefix: 'my-' },
    'widget.yaml': widget('one'),
  });
  const local = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'late' },
    provisioner: 'none.test/x',
    volumeBindingMode: 'WaitForFirstConsumer',
  };
  const manifests = writeFiles({
    'a.yaml': [local, claim('data', 'late'), claim('dear', 'late')],
    'b/c.yml': configMap('text', { raw: '{{ not a template }}' }),
  });
  list([
    { name: 'uses', kustomize: overlay, needs: ['kinds'] },
    { name: 'kinds', chart: kinds },
    { name: 'store', manifests, namespace: 'store' },
  ]);
  await install();
  expect(await field('default', 'widget/my-one', '.spec.size')).toBe('1');
  expect(await field('store', 'cm/text', '.data.raw')).toBe('{{ not a template }}');
  expect(await changesOf()).toEqual([]);
  expect((await cluster.run('component', 'delete', 'kinds', '--yes')).status).toBe(2);

  const path = join(scratch(), 'mine.json');
  writeFileSync(
    path,
    JSON.stringify({ ...widget('mine'), metadata: { name: 'mine', finalizers: ['example.test/gone'] } }),
  );
  await kubectl('create', '-f', path);
  await kubectl('-n', 'store', 'annotate', 'pvc/dear', 'helm.sh/resource-policy=keep');
  cluster.edit({ components: [] });
  const refused = await cluster.run('apply', '--yes');
  expect(refused.result.findings.map(({ code, subject, cause }) => `${code} ${subject}: ${cause}`).sort()).toEqual([
    'data-loss-refused component/kinds: the change was refused because it would lose all widgets.example.test',
    'data-loss-refused component/store: the change was refused because it would lose the data in PersistentVolumeClaim data',
  ]);
  await install('--allow-data-loss', 'component/kinds,component/store');
  expect(await kubectl('get', 'crds', '-o', 'name')).toBe('');
  expect(await field('store', 'pvc', '..name')).toBe('dear');
  await kubectl('delete', 'namespace', 'store');
});

test('the pins of the last component go with it, also when it was deleted by name', async () => {
  list([{ name: 'last', chart: chartOf([configMap('last', {})]) }]);
  await install();
  await cluster.succeed('component', 'delete', 'last', '--yes');
  cluster.edit({ components: [] });
  await cluster.apply();
  expect(readFileSync(`${cluster.file}.lock`, 'utf8')).not.toContain('components');
  expect(await changesOf()).toEqual([]);
});

test("another's release is refused, and what a GitOps repository has taken over is never reverted", async () => {
  const chart = chartOf([configMap('{{ .Release.Name }}', { size: '{{ .Values.size }}' })]);
  await helm(scratch(), 'install', 'theirs', chart, '--kubeconfig', kubeconfig);
  list([{ name: 'theirs', chart }]);
  expect((await cluster.run('plan')).codes).toEqual(['release-taken']);
  await helm(scratch(), 'uninstall', 'theirs', '--kubeconfig', kubeconfig);

  await install();
  await kubectl('label', 'cm/theirs', 'gitops.jenkins-x.io/pipeline=namespaces');
  await kubectl('patch', 'cm/theirs', '-p', '{"data":{"size":"9"}}');
  expect(await changesOf()).toEqual([]);
  cluster.edit({ components: [{ name: 'theirs', chart, values: { size: 2 } }] });
  expect((await cluster.run('plan')).codes).toEqual(['component-ceded']);
  cluster.edit({ components: [] });
  await install();
  expect(await field('default', 'cm/theirs', '.data.size')).toBe('9');
});

test('platform existing installs, diagnoses and removes with only a kubeconfig, and keeps no state', async () => {
  const platform = { type: 'existing', kubeconfig, context: 'launchway-parts', trialImage: BUSYBOX };
  const guest = new TestCluster('guest', {
    platform,
    components: [{ name: 'web', chart: chartOf([deployment('web')]), namespace: 'guest' }],
  });
  guest.options = cluster.options;
  await expectGoldenGraph('existing', await guest.apply());
  expect(await releases()).toEqual(['web deployed 1']);
  expect(await guest.plannedIds()).toEqual([]);
  expect(guest.state).toBeUndefined();
  expect((await guest.succeed('health')).result.checks).toContainEqual({ name: 'DNS lookups', outcome: 'passed' });

  await kubectl('-n', 'guest', 'run', 'crasher', '--image', BUSYBOX, '--', 'sh', '-c', 'echo bad luck; exit 7');
  await eventually(async () => (await guest.run('doctor')).result.findings[0], 60).toMatchObject({
    code: 'container-crashing',
    severity: 'error',
    evidence: expect.arrayContaining(['bad luck']),
  });
  await kubectl('-n', 'guest', 'delete', 'pod', 'crasher', '--force');
  guest.edit({ protect: true });
  await guest.apply();
  guest.edit({ protect: undefined });
  expect((await guest.run('destroy', '--yes')).codes).toEqual(['protected']);
  guest.edit({ protect: false });
  await guest.apply();
  await guest.destroy();
  expect(await kubectl('get', 'namespace', 'guest', '--ignore-not-found')).toBe('');

  guest.edit({ platform: { ...platform, context: 'absent' } });
  expect((await guest.run('plan')).result.findings).toMatchObject([
    {
      code: 'cluster-unreachable',
      cause: expect.stringContaining('has no context absent'),
      evidence: expect.arrayContaining([expect.stringContaining('absent')]),
    },
  ]);
});
