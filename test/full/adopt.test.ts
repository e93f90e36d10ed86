import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Hosts } from '../rig/hosts.js';
import { asIfFromPackages } from '../rig/stock.js';
import { buildStock, KUBECTL } from '../rig/stock-cluster.js';
import { HostsCluster } from '../support/hosts-cluster.ts';
import { engineContents, eventually, NOTHING, TestCluster, workers } from '../support/test-cluster.ts';
import { startServiceCalls, storedSecret } from '../support/traffic.ts';

// The tests of each group run in order.

const LONG = { timeout: 20 * 60_000 };
const MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.yaml';
const PROCESSES = "ps -eo pid,comm | grep -E 'kube|etcd|containerd$|coredns'";

describe('a cluster that stock kubeadm made', LONG, () => {
  const names = ['cp-1', 'w-1', 'w-2'];
  let hosts, cluster, kubectl, tally;
  afterAll(() => hosts?.stop());
  const processes = () => Promise.all(names.map((name) => hosts.on(name, PROCESSES)));
  const password = () => kubectl('get', 'secret', 'password', '-o', 'jsonpath={.data.word}');

  test('is adopted from one address, with nothing restarted and an empty plan', async () => {
    hosts = await Hosts.start(names);
    const staging = new HostsCluster('staging', hosts, ['cp-1'], ['w-1', 'w-2'], { kubernetes: { version: '1.33.4' } });
    await staging.succeed('artifacts', 'push', '--yes');
    await Promise.all(names.map((name) => asIfFromPackages(hosts, name)));
    await buildStock(hosts, ['cp-1'], ['w-1', 'w-2'], staging.source);
    await hosts.on('cp-1', 'kubectl --kubeconfig /etc/kubernetes/admin.conf delete pod asker');

    cluster = new HostsCluster('legacy', hosts, ['cp-1'], [], { artifacts: undefined, workers: undefined });
    const seed = readFileSync(cluster.file, 'utf8').replace('name: cp-1', 'name: whichever');
    writeFileSync(cluster.file, `# Ours since the spring.\n${seed}`);
    expect((await cluster.run('plan')).plan.changes.find(({ id }) => id.startsWith('host/')).dataLoss).toBeDefined();

    const byHand = async (flag) => {
      await hosts.on('cp-1', `sed -i 's|^    - kube-apiserver$|&\\n    - --${flag}|' ${MANIFEST}`);
      await eventually(() =>
        hosts.on('cp-1', `pgrep -f 'kube-apiserver --${flag}' && ${KUBECTL} get --raw /readyz`).catch(String),
      ).toMatch(/ok$/);
    };
    const encryption = {
      apiVersion: 'apiserver.config.k8s.io/v1',
      kind: 'EncryptionConfiguration',
      resources: [{ resources: ['secrets'], providers: [{ identity: {} }] }],
    };
    await hosts.on('cp-1', `echo '${JSON.stringify(encryption)}' >/etc/kubernetes/pki/mine.json`);
    await byHand('encryption-provider-config=/etc/kubernetes/pki/mine.json');
    expect((await cluster.run('adopt')).result.findings).toMatchObject([
      { code: 'adoption-refused', cause: expect.stringContaining('its own --encryption-provider-config') },
    ]);
    await hosts.on('cp-1', `sed -i /encryption-provider/d ${MANIFEST}`);
    await byHand('event-ttl=2h');

    const before = await processes();
    const { result } = await cluster.succeed('adopt', '--source', 'packages');
    expect(result.nodes).toEqual(names);
    expect(result.findings).toMatchObject([
      { code: 'setting-not-carried', evidence: expect.arrayContaining(['imageGCHighThresholdPercent: 100']) },
    ]);
    const text = readFileSync(cluster.file, 'utf8');
    console.log(text);
    expect(text).toMatch(/^# Ours since the spring/);
    cluster.document = parse(text);
    expect(cluster.document).toMatchObject({ kubernetes: { version: '1.33.4' }, network: { plugin: 'none' } });
    expect(cluster.document.kubernetes.flags).toEqual({ apiServer: { 'event-ttl': '2h' } });
    expect(await cluster.plannedIds()).toEqual([]);
    expect((await cluster.apply()).result.changes).toBe(0);
    await cluster.succeed('status');
    await cluster.succeed('etcd', 'backup', 'as-found');
    expect(await processes()).toEqual(before);
  });

  test('shows a change that is made behind its back', async () => {
    await hosts.on('w-1', "echo '# mine' >>/var/lib/kubelet/config.yaml");
    expect((await cluster.run('plan')).result.findings).toMatchObject([
      { code: 'takeover', cause: expect.stringContaining('w-1') },
    ]);
    await hosts.on('w-1', "sed -i '$d' /var/lib/kubelet/config.yaml");
    expect(await cluster.plannedIds()).toEqual([]);
  });

  test('is then upgraded under a workload, though that is killed once', async () => {
    kubectl = await cluster.kubectl();
    await kubectl('create', 'secret', 'generic', 'password', '--from-literal=word=swordfish');
    tally = await startServiceCalls(cluster, kubectl);
    cluster.edit({ kubernetes: { ...cluster.document.kubernetes, version: '1.34.3' } });
    const { events } = await cluster.interrupt('apply', { type: 'finished', id: 'turn/cp-1', delayMs: 1000 });
    expect(events).toContainEqual(expect.objectContaining({ id: 'coredns', awaited: 'kube-proxy to be rolled out' }));
    const rest = (await cluster.apply()).events;
    const [first, second] = ['turn/w-1', 'turn/w-2'].map((id) => rest.findIndex((event) => event.id === id));
    expect(rest.slice(first, second)).toContainEqual(
      expect.objectContaining({ awaited: 'kube-proxy and CoreDNS to reconnect to the API server' }),
    );
    expect(await kubectl('get', 'nodes', '-o', 'jsonpath={..kubeletVersion}')).toBe('v1.34.3 v1.34.3 v1.34.3');
    expect(await password()).toBe(btoa('swordfish'));
    expect((await tally()).failures).toEqual([]);
    await cluster.expectWhole();
  });

  test('has its Secrets encrypted by the first rotation of all keys', async () => {
    expect(await storedSecret(cluster, 'password')).toContain('swordfish');
    await cluster.succeed('certs', 'rotate', '--all', '--yes');
    kubectl = await cluster.kubectl();
    expect(await storedSecret(cluster, 'password')).toMatch(/^k8s:enc:secretbox/);
    expect(await password()).toBe(btoa('swordfish'));
  });

  test('is adopted again when its state is lost, and leaves no key behind when it is destroyed', async () => {
    const { state } = cluster;
    rmSync(cluster.stateFolder, { recursive: true });
    await cluster.succeed('adopt');
    expect(cluster.state).toEqual({ ...state, lastBackup: undefined, lineage: expect.anything() });
    expect(await cluster.plannedIds()).toEqual([]);
    await cluster.destroy();
    expect(await hosts.on('cp-1', 'find /etc/kubernetes /var/lib/etcd -type f')).toBe('');
  });
});

test('a local cluster whose state and lock file are lost is adopted as it was', LONG, async () => {
  const cluster = new TestCluster('mislaid', workers(1));
  await cluster.apply();
  const [{ state }, before] = [cluster, await cluster.onNode('cp-1', PROCESSES)];
  for (const path of [cluster.stateFolder, join(cluster.folder, 'cluster.yaml.lock')]) {
    rmSync(path, { recursive: true });
  }
  expect((await cluster.run('apply', '--yes')).result.findings[0].fix).toContain('launchway adopt');
  await cluster.succeed('adopt');
  expect(cluster.state).toEqual({ ...state, lineage: expect.objectContaining({ serial: state.lineage.serial + 1 }) });
  expect(await cluster.plannedIds()).toEqual([]);
  expect(await cluster.onNode('cp-1', PROCESSES)).toBe(before);
  expect((await cluster.run('adopt')).codes).toEqual(['adoption-refused']);
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
});
