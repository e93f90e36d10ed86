import { afterEach, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { readSettings } from '../../src/kubeadm/settings.ts';
import { checkProxy } from '../../src/providers/local/preflight.ts';
import { hasLoadBalancer, localSettings } from '../../src/providers/local/settings.ts';
import { inspectClusterFile } from '../../src/run/cluster-file.ts';

const NEW = { subnet: '10.213.7.0/24', defaults: { loadBalancer: true, inheritProxy: true } };
const RELEASED = { subnet: NEW.subnet };
afterEach(() => vi.unstubAllEnvs());

function inspected(platform, fields = {}) {
  const file = {
    apiVersion: 'launchway/v1',
    kind: 'Cluster',
    name: 'qa',
    platform: { type: 'local', ...platform },
    ...fields,
  };
  return inspectClusterFile('/project/cluster.yaml', stringify(file), { checkPaths: false });
}
const specOf = (platform, fields?) => inspected(platform, fields).spec;
const settingsOf = async (spec, record = NEW) => localSettings(await readSettings(spec, {}), spec, record);

function stubProxy(https, no = '') {
  for (const name of ['http_proxy', 'HTTP_PROXY', 'https_proxy', 'no_proxy']) vi.stubEnv(name, '');
  vi.stubEnv('HTTPS_PROXY', https);
  vi.stubEnv('NO_PROXY', no);
}

test.each(['/', '/etc', '/var/lib', '/var/lib/etcd/x', '/src/../usr/bin', '/opt/', '/usr/local/lib', 'src', '/a\nb'])(
  'a mount at %j is refused',
  (node) => expect(inspected({ mounts: [{ host: '.', node }] }).findings).toMatchObject([{ code: 'value-invalid' }]),
);

test('a mount is relative to the file, and two spellings of one path are one path', () => {
  expect(specOf({ mounts: [{ host: '../src', node: '/opt/local-path-provisioner/' }] }).platform.mounts).toEqual([
    { host: '/src', node: '/opt/local-path-provisioner', readOnly: false },
  ]);
  const mounts = ['/src', '//src/'].map((node) => ({ host: '.', node }));
  expect(inspected({ mounts }).findings).toMatchObject([{ code: 'name-duplicate' }]);
});

test('one port may be published for both protocols, but not also for the registry', () => {
  const ports = ['tcp', 'udp'].map((protocol) => ({ host: 5353, node: 30053, protocol }));
  expect(inspected({ ports }).findings).toEqual([]);
  expect(inspected({ ports, registry: { port: 5353 } }).findings).toMatchObject([{ code: 'name-duplicate' }]);
});

test("nodes inherit the machine's proxy, and reach the registry without it", async () => {
  stubProxy("me:it's@proxy.example.test:3128", '.corp.test, 192.0.2.0/24,');
  expect((await settingsOf(specOf({ registry: { port: 5001 } }))).proxy).toEqual({
    https: 'http://me:it%27s@proxy.example.test:3128/',
    noProxy: ['.corp.test', '192.0.2.0/24', '10.213.7.3'],
  });
});

test("the file's proxy wins, and a cluster from before keeps having none", async () => {
  stubProxy('http://proxy.example.test:3128');
  const httpsOf = async (spec, record?) => (await settingsOf(spec, record)).proxy.https;
  expect(await httpsOf(specOf({}, { proxy: { http: 'http://own.test:8080' } }))).toBe('http://own.test:8080');
  expect(await httpsOf(specOf({ inheritProxy: false }))).toBeUndefined();
  expect(await httpsOf(specOf({}), RELEASED)).toBeUndefined();
  expect(await httpsOf(specOf({ inheritProxy: true }), RELEASED)).toBe('http://proxy.example.test:3128/');
});

test('a proxy on loopback is left out, with a warning', async () => {
  stubProxy('http://localhost:3128');
  expect((await settingsOf(specOf({}))).proxy.https).toBeUndefined();
  expect(checkProxy(specOf({}), NEW)).toMatchObject([{ code: 'proxy-not-inherited', subject: 'HTTPS_PROXY' }]);
});

test('the load balancer is for new clusters without MetalLB, unless the file says otherwise', () => {
  const metallb = { components: [{ use: 'metallb', settings: { addresses: ['192.0.2.64/28'] } }] };
  const cases = [
    [specOf({}), NEW],
    [specOf({}), RELEASED],
    [specOf({}, metallb), NEW],
    [specOf({ loadBalancer: true }), RELEASED],
  ];
  expect(cases.map(([spec, record]) => hasLoadBalancer(spec, record))).toEqual([true, false, false, true]);
});
