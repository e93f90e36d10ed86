import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { Hosts } from '../rig/hosts.js';
import { HostsCluster } from '../support/hosts-cluster.ts';
import { eventually, podman, readyNodes, TestCluster, workers } from '../support/test-cluster.ts';
import { applyObjects, etcdMembers, workload } from '../support/traffic.ts';

// The tests of each group run in order.

const LONG = { timeout: 15 * 60_000 };

describe('on local', LONG, () => {
  const cluster = new TestCluster('sizes', workers(2));
  let kubectl;
  afterAll(() => cluster.run('destroy', '--yes'));
  const kept = () => kubectl('get', 'configmap', 'kept', '-o', 'jsonpath={.data.word}');

  test('a worker leaves, once nothing on it would be lost unasked', async () => {
    await cluster.apply();
    kubectl = await cluster.kubectl();
    await kubectl('create', 'configmap', 'kept', '--from-literal=word=still');
    const onIt = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['general-2'] }] };
    const spec = {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      local: { path: '/var/tmp' },
      nodeAffinity: { required: { nodeSelectorTerms: [onIt] } },
    };
    const { template } = workload(cluster, 'Deployment', 'bare', 'sleep 999').spec;
    await applyObjects(
      cluster,
      kubectl,
      { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'photos' }, spec },
      { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec: { ...template.spec, nodeName: 'general-2' } },
    );
    cluster.edit(workers(1));
    expect((await cluster.run('apply', '--yes')).result.findings).toMatchObject([
      {
        code: 'data-loss-refused',
        subject: 'node/general-2',
        cause: 'the change was refused because it would lose the volumes photos',
      },
    ]);
    expect((await cluster.run('apply', '--yes', '--allow-data-loss', 'node/general-2')).result.findings).toMatchObject([
      { code: 'drain-blocked', cause: expect.stringContaining('default/bare') },
    ]);
    await kubectl('delete', 'pod/bare', 'pv/photos');
    await cluster.apply();
    await cluster.expectWhole();
    expect(await cluster.onNode('cp-1', 'ip route')).not.toContain('10.244.2.0');
  });

  test('one control plane becomes three, though the first apply is killed', async () => {
    cluster.edit({ controlPlane: { count: 3 } });
    await cluster.interrupt('apply', { id: 'etcd-member/', delayMs: 1500 });
    await cluster.apply();
    expect(await etcdMembers(cluster)).toEqual(['cp-1', 'cp-2', 'cp-3']);
    await cluster.expectWhole();
  });

  test('with one of three dead, no other may go, and that one is replaced', async () => {
    await podman('kill', 'sizes-cp-1');
    for (const args of [
      ['replace', 'cp-2'],
      ['reboot', 'cp-3'],
    ]) {
      expect(await cluster.run('node', ...args, '--yes')).toMatchObject({ status: 1, codes: ['quorum-at-risk'] });
    }
    await cluster.succeed('node', 'replace', 'cp-1', '--yes');
    expect(await etcdMembers(cluster)).toEqual(['cp-1', 'cp-2', 'cp-3']);
    await cluster.expectWhole();
  });

  test('nodes reboot in turn', async () => {
    const marks = () => Promise.all(cluster.nodes.map((name) => cluster.onNode(name, 'ls /run | grep earlier || :')));
    for (const name of cluster.nodes) await cluster.onNode(name, 'touch /run/earlier');
    const { events } = await cluster.succeed('node', 'reboot', 'general-1', 'cp-2', '--yes');
    expect(
      events
        .filter(({ id, type }) => id?.startsWith('turn/') && type !== 'waiting')
        .map(({ id, type }) => `${type} ${id}`),
    ).toEqual([
      'queued turn/cp-2',
      'queued turn/general-1',
      'started turn/cp-2',
      'finished turn/cp-2',
      'started turn/general-1',
      'finished turn/general-1',
    ]);
    expect(await marks()).toEqual(['earlier', '', 'earlier', '']);
    await cluster.expectWhole();
  });

  test('three become one, though the first apply is killed, and the one cannot be replaced', async () => {
    cluster.edit({ controlPlane: { count: 1 } });
    await cluster.interrupt('apply', { type: 'finished', id: 'node/', delayMs: 1500 });
    await cluster.apply();
    expect(await etcdMembers(cluster)).toEqual(['cp-1']);
    expect(await kept()).toBe('still');
    await cluster.expectWhole();
    expect((await cluster.run('node', 'replace', 'cp-1', '--yes')).codes).toEqual(['quorum-at-risk']);
  });
});

describe('on hosts', LONG, () => {
  let hosts, cluster, kubectl;
  afterAll(() => hosts?.stop());
  const nodes = () => kubectl('get', 'nodes', '-o', 'jsonpath={.items[*].metadata.name}');

  test('a host that is removed while it is off cannot join when it comes back, until it is cleared', async () => {
    hosts = await Hosts.start(['cp-1', 'w-1', 'cp-2']);
    cluster = new HostsCluster('roster', hosts, ['cp-1'], ['w-1']);
    await cluster.apply();
    kubectl = await cluster.kubectl();
    await hosts.podman('kill', 'w-1');
    cluster.edit(hosts.fields(['cp-1']));
    const refused = await cluster.run('apply', '--yes');
    expect(refused.result.findings).toMatchObject([
      {
        code: 'data-loss-refused',
        evidence: [expect.stringContaining('unreachable host from rejoining (ssh-unreachable)')],
      },
    ]);
    expect(refused.plan.changes.find(({ id }) => id === 'node/w-1').details[0]).toContain('SSH cannot reach');
    await cluster.apply('--allow-data-loss', 'node/w-1');

    await hosts.podman('start', 'w-1');
    await hosts.booted('w-1');
    // A container keeps its boot ID, and the first kubelet logged this too while it waited for the API.
    const log = 'journalctl --lines 200 _SYSTEMD_INVOCATION_ID=$(systemctl show -P InvocationID kubelet)';
    await eventually(() => hosts.on('w-1', log).catch(String)).toContain('Unable to register node');
    expect(await nodes()).toBe('cp-1');
    // The kubelet does not log why it is refused, so its request is made again in its name.
    const status = { nodeInfo: { machineID: await hosts.on('w-1', 'cat /etc/machine-id') } };
    const request = join(cluster.folder, 'node.json');
    writeFileSync(request, JSON.stringify({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'w-1' }, status }));
    await expect(
      kubectl('--as=system:node:w-1', '--as-group=system:nodes', 'create', '--raw', '/api/v1/nodes', '-f', request),
    ).rejects.toThrow('this machine was removed from the cluster');

    cluster.edit(hosts.fields(['cp-1'], ['w-1']));
    expect((await cluster.run('apply', '--yes')).result.findings).toMatchObject([
      { code: 'data-loss-refused', subject: 'host/w-1' },
    ]);
    await cluster.apply('--allow-data-loss', 'host/w-1');
    await cluster.expectWhole();
  });

  test('a host that is still booting is not given up for dead', async () => {
    const slow = '[Service]\\nType=oneshot\\nExecStart=sleep infinity\\n[Install]\\nWantedBy=multi-user.target\\n';
    await hosts.on('w-1', `printf '${slow}' >/etc/systemd/system/slow.service; systemctl enable slow`);
    await hosts.podman('kill', 'w-1');
    await hosts.podman('start', 'w-1');
    await eventually(() =>
      hosts.on('w-1', 'systemctl is-active ssh; systemctl is-system-running || :').catch(String),
    ).toBe('active\nstarting');
    cluster.edit(hosts.fields(['cp-1']));
    const { changes } = (await cluster.succeed('plan')).plan;
    expect(changes.find(({ id }) => id === 'node/w-1')).toEqual({
      id: 'node/w-1',
      action: 'delete',
      reason: 'drain the node, reset its machine, remove the routes to it',
    });
    cluster.edit(hosts.fields(['cp-1'], ['w-1']));
  });

  test('a dead host is replaced by one at another address', async () => {
    await hosts.remove('w-1');
    await hosts.add('spare');
    cluster.edit({ workers: [{ name: 'general', hosts: [{ name: 'w-1', address: hosts.addressOf('spare') }] }] });
    expect((await cluster.run('plan')).codes).toContain('change-unsupported');
    await cluster.succeed('node', 'replace', 'w-1', '--yes');
    expect(await kubectl('get', 'node', 'w-1', '-o', 'wide')).toContain(hosts.addressOf('spare'));
    expect(await cluster.plannedIds()).toEqual([]);
  });

  test('a worker stays while the one that is to take its place has not joined', async () => {
    const { workers: before } = cluster.document;
    await hosts.add('off');
    const successor = { name: 'w-2', address: hosts.addressOf('off') };
    await hosts.podman('kill', 'off');
    cluster.edit({ workers: [{ name: 'general', hosts: [successor] }] });
    expect((await cluster.run('apply', '--yes')).codes).toEqual(['ssh-unreachable', 'drain-blocked']);
    expect(await readyNodes(kubectl)).toEqual(['cp-1', 'w-1']);
    cluster.edit({ workers: before });
    await cluster.apply();
  });

  test('the only control plane moves to another host, which leaves the first clear', async () => {
    await kubectl('create', 'configmap', 'kept');
    cluster.edit({ controlPlane: hosts.fields(['cp-2']).controlPlane });
    await cluster.apply();
    kubectl = await cluster.kubectl();
    expect(await readyNodes(kubectl)).toEqual(['cp-2', 'w-1']);
    expect(await kubectl('get', 'configmap', 'kept', '-o', 'name')).toBe('configmap/kept');
    expect(await etcdMembers(cluster, 'cp-2')).toEqual(['cp-2']);
    expect(await hosts.on('cp-1', 'ls -d /etc/kubernetes /etc/launchway /var/lib/etcd 2>/dev/null || :')).toBe('');
    expect(await cluster.plannedIds()).toEqual([]);
  });
});
