import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { GATEWAY, Hosts, SPARE_ADDRESS } from '../rig/hosts.js';
import { MIRROR_NAME, PROXY_PASSWORD, startProxy } from '../rig/proxy.js';
import { contentsOf, expectToOutlive, HostsCluster, holdersOf } from '../support/hosts-cluster.ts';
import { startMirror } from '../support/mirror.ts';
import { eventually, readyNodes } from '../support/test-cluster.ts';

// Three control planes and two workers download from upstream's layout, with no DNS, and with an
// authenticating, TLS-inspecting proxy as their only way there. The tests run in order.

const CONTROL_PLANES = ['cp-1', 'cp-2', 'cp-3'];
let hosts, mirror, proxy, cluster, before;

beforeAll(async () => {
  hosts = await Hosts.start([...CONTROL_PLANES, 'w-1']);
  mirror = await startMirror({ address: GATEWAY, name: MIRROR_NAME, auth: true, keepalived: true });
  proxy = await startProxy(mirror.fields.artifacts.caFile);
  // The hosts never see the mirror's own certificate.
  const artifacts = { ...mirror.fields.artifacts, caFile: undefined };
  const fields = { ...mirror.fields, artifacts, proxy: proxy.fields, api: { vip: SPARE_ADDRESS } };
  cluster = new HostsCluster('ha', hosts, CONTROL_PLANES, ['w-1', 'w-2'], fields);
  cluster.options.env.PROXY_PASSWORD = PROXY_PASSWORD;
  before = await contentsOf(hosts, 'cp-1');
});
afterAll(() => Promise.all([proxy?.stop(), mirror?.stop()]).then(() => hosts?.stop()));

test('a worker that is off does not hold up the rest, and is named', async () => {
  const { status, result, events } = await cluster.run('apply', '--yes');
  expect([status, result.findings]).toMatchObject([1, [{ code: 'ssh-unreachable', subject: 'w-2' }]]);
  expect(events.findLast(({ id }) => id === 'proof')).toMatchObject({ type: 'finished', outcome: 'unchanged' });
  expect(await readyNodes(await cluster.kubectl())).toEqual([...CONTROL_PLANES, 'w-1']);
});

test('a file with a wrong checksum is refused by name, and the next run adds the worker', async () => {
  await hosts.add('w-2');
  const mend = mirror.corrupt('kubelet');
  const { result } = await cluster.run('apply', '--yes');
  expect(result.findings).toMatchObject([
    { code: 'checksum-mismatch', subject: 'w-2', cause: expect.stringMatching(/^kubelet /) },
  ]);
  expect(await hosts.on('w-2', 'find /opt/launchway -name "*kubelet*"')).toBe('');
  mend();
  await cluster.apply();
  await cluster.expectWhole();
});

test('everything came through the proxy, is pinned, and left no password in a log', () => {
  expect(proxy.log()).toMatch(/192\.0\.2\.15 .* GET https:\S+\/kubelet /);
  expect(proxy.log()).toMatch(/192\.0\.2\.15 .* GET https:\S+\/v2\/kube-proxy\/blobs/);
  const lock = readFileSync(`${cluster.file}.lock`, 'utf8');
  // Hosts get no local-path, and the policy controller only if this machine's kernel suits it.
  const used = Object.entries(mirror.digests).filter(([name]) => !/local-path|network-policies/.test(name));
  expect(used.filter(([, digest]) => !lock.includes(digest.replace('sha256:', '')))).toEqual([]);
  const logs = join(cluster.stateFolder, 'logs');
  const logged = readdirSync(logs)
    .map((name) => readFileSync(join(logs, name), 'utf8'))
    .join();
  expect(logged).not.toMatch(/p(@|%40)ss/);
});

test('routes to the other nodes come back with a link that went down', async () => {
  const routes = () => hosts.on('w-1', 'ip route show root 10.244.0.0/16');
  const whole = await routes();
  await hosts.on('w-1', 'ip link set eth0 down; sleep 0.5; ip link set eth0 up');
  await eventually(routes, 10).toBe(whole);
});

test("drift in a host's settings and in keepalived's is seen and repaired", async () => {
  await hosts.on('w-1', 'rm /etc/systemd/networkd.conf.d/90-launchway.conf');
  await hosts.on('cp-2', 'rm /etc/kubernetes/manifests/floating-address.yaml');
  expect((await cluster.plannedIds()).toSorted()).toEqual(['floating-address/cp-2', 'host/w-1']);
  await cluster.apply();
  expect(await cluster.plannedIds()).toEqual([]);
});

test('the control plane that holds the floating address can be lost, and comes back by itself', async () => {
  const [holder] = await holdersOf(SPARE_ADDRESS, hosts, CONTROL_PLANES);
  await expectToOutlive(cluster, holder);
  expect(await holdersOf(SPARE_ADDRESS, hosts, CONTROL_PLANES)).toHaveLength(1);
});

test('destroy leaves the hosts as they were', async () => {
  await cluster.destroy();
  expect(await contentsOf(hosts, 'cp-1')).toEqual(before);
  expect(await holdersOf(SPARE_ADDRESS, hosts, CONTROL_PLANES)).toEqual([]);
  expect(cluster.state).toBeUndefined();
});
