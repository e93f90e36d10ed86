import { afterAll, expect, test } from 'vitest';
import { expectGoldenGraph } from '../support/golden.ts';
import { engineContents, NOTHING, readyNodes, TestCluster, workers } from '../support/test-cluster.ts';

// Three control planes through an upgrade, a node's removal, a backup and a restore. The tests run in order.

const cluster = new TestCluster('day-two', {
  kubernetes: { version: '1.33.4' },
  controlPlane: { count: 3 },
  ...workers(1),
});
afterAll(() => cluster.run('destroy', '--yes'));

let kubectl;
const secrets = () => kubectl('get', 'secrets', '-o', 'jsonpath={range .items[*]}{.metadata.name}={.data.word} {end}');
const keepSecret = (name) => kubectl('create', 'secret', 'generic', name, '--from-literal=word=kept');
const KEPT = `early=${btoa('kept')}`;

test('three control planes come up', async () => {
  await cluster.apply();
  kubectl = await cluster.kubectl();
  expect(await readyNodes(kubectl)).toEqual(['cp-1', 'cp-2', 'cp-3', 'general-1']);
  await keepSecret('early');
});

test('a worker leaves, with its container and its volume', async () => {
  cluster.edit({ workers: [] });
  await cluster.apply();
  expect(await kubectl('get', 'nodes', '-o', 'name')).toBe('node/cp-1\nnode/cp-2\nnode/cp-3');
  expect(JSON.stringify(await engineContents())).not.toContain('general');
});

test('an upgrade that would also recreate the containers is refused', async () => {
  const { platform } = cluster.document;
  cluster.edit({ kubernetes: { version: '1.34.3' }, platform: { ...platform, mounts: [{ host: '.', node: '/src' }] } });
  const { result } = await cluster.run('apply', '--yes');
  cluster.edit({ platform });
  expect(result).toMatchObject({ changed: [], findings: [{ code: 'change-unsupported', subject: 'platform.mounts' }] });
});

test('one edit upgrades every node', async () => {
  cluster.edit({ kubernetes: { version: '1.34.3' } });
  await expectGoldenGraph('local-upgrade', await cluster.apply());
  const versions = await kubectl('get', 'nodes', '-o', 'jsonpath={..kubeletVersion}');
  expect([versions, await secrets()]).toEqual(['v1.34.3 v1.34.3 v1.34.3', KEPT]);
});

test('a restore brings back what the backup held, and nothing later', async () => {
  await cluster.succeed('etcd', 'backup', 'monday');
  await kubectl('delete', 'secret', 'early');
  await keepSecret('late');
  await cluster.succeed('etcd', 'restore', 'monday', '--yes');
  expect(await secrets()).toBe(KEPT);
  await cluster.expectWhole();
});

test('destroy leaves nothing', async () => {
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
});
