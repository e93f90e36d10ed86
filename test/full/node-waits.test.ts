import { afterAll, expect, test } from 'vitest';
import { chartOf, claim, deployment } from '../support/charts.ts';
import { start } from '../support/cli.ts';
import { podman, TestCluster } from '../support/test-cluster.ts';
import { applyObjects } from '../support/traffic.ts';

// A wait for a component talks only to the API, and must still end with the cause when that lies with a node.

const cluster = new TestCluster('waits');
afterAll(() => cluster.run('destroy', '--yes'));
const listing = (...objects) => cluster.edit({ components: [{ name: 'db', chart: chartOf(objects) }] });

test('a kubelet that was stopped before it had written its key is repaired', async () => {
  await cluster.apply();
  await cluster.onNode('cp-1', 'rm /var/lib/kubelet/pki/kubelet.key && systemctl restart kubelet');
  const { changes } = (await cluster.succeed('plan')).plan;
  expect(changes).toMatchObject([{ id: 'kubelet/cp-1', reason: expect.stringContaining('kubelet.key is missing') }]);
  await cluster.apply();
  expect(await cluster.plannedIds()).toEqual([]);
});

test('a component whose volume is tied to a removed node ends the run with that', async () => {
  const onIt = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['n3'] }] };
  const spec = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    storageClassName: 'disk',
    local: { path: '/var/tmp' },
    nodeAffinity: { required: { nodeSelectorTerms: [onIt] } },
  };
  const volume = { apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'db' }, spec };
  await applyObjects(cluster, await cluster.kubectl(), volume);
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  listing(claim('data', 'disk'), deployment('db', 'sleep 9999', {}, { volumes }));
  const { result, codes } = await cluster.run('apply', '--yes', '--timeout', '90s');
  expect(codes).not.toContain('timed-out');
  expect(result.findings[0]).toMatchObject({ code: 'volume-stranded', cause: expect.stringContaining('tied to n3') });
});

test('a control plane that is killed meanwhile is named as stopped', async () => {
  let killing: Promise<unknown> | undefined;
  const onEvent = ({ type, id }) => {
    if (type === 'waiting' && id === 'component/db') killing ??= podman('kill', 'waits-cp-1');
  };
  const { codes } = await start(cluster.folder, ['apply', '--yes', '--timeout', '60s'], { onEvent }).done;
  await killing;
  expect(codes).not.toContain('timed-out');
  expect(codes[0]).toBe('node-down');
});

test('so is a worker', async () => {
  cluster.edit({ workers: [{ name: 'general', count: 1 }], components: [] });
  await cluster.apply('--allow-data-loss', 'component/db');
  listing(deployment('slow', 'sleep 9999', { readinessProbe: { exec: { command: ['false'] } } }));
  let killing: Promise<unknown> | undefined;
  const onEvent = ({ type, id }) => {
    if (type === 'waiting' && id === 'component/db') killing ??= podman('kill', 'waits-general-1');
  };
  const { result } = await start(cluster.folder, ['apply', '--yes', '--timeout', '100s'], { onEvent }).done;
  await killing;
  expect(result.findings[0]).toMatchObject({ code: 'node-down', subject: 'general-1' });
});
