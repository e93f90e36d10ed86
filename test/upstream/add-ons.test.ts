import { expect, test } from 'vitest';
import { output } from '../support/cli.ts';
import { eventually, workers } from '../support/test-cluster.ts';
import { applyObjects } from '../support/traffic.ts';
import { applyAndCheck, IS_MIRRORED, useUpstream } from './world.ts';

const clusterOf = useUpstream();
const LACKING = "the mirror has only stand-ins for the add-ons' images";

/** A busybox that serves /data. The image is the one that the nodes already have. */
async function server(kubectl, name, node, volume = { emptyDir: {} }) {
  const helper = await kubectl(
    '-n',
    'kube-system',
    'get',
    'cm',
    'launchway-local-path',
    '-o',
    'jsonpath={.data.helperPod\\.yaml}',
  );
  const { image } = JSON.parse(helper).spec.containers[0];
  const command = ['sh', '-c', 'echo started >>/data/index.html; exec httpd -f -h /data'];
  const containers = [{ name, image, command, volumeMounts: [{ name: 'data', mountPath: '/data' }] }];
  const nodeSelector = { 'kubernetes.io/hostname': node };
  const spec = {
    containers,
    nodeSelector,
    tolerations: [{ operator: 'Exists' }],
    volumes: [{ name: 'data', ...volume }],
  };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels: { app: name } }, spec };
}

test('a NetworkPolicy admits one client and no other, on the same node and across nodes', async ({ skip }) => {
  skip(IS_MIRRORED, LACKING);
  const cluster = await clusterOf('policy', workers(1));
  await applyAndCheck(cluster);
  const kubectl = await cluster.kubectl();
  const placement = { web: 'general-1', friend: 'cp-1', near: 'general-1', far: 'cp-1' };
  const pods = await Promise.all(Object.entries(placement).map(([name, node]) => server(kubectl, name, node)));
  await applyObjects(cluster, kubectl, ...pods);
  await kubectl('wait', '--for=condition=Ready', 'pod', '--all', '--timeout=120s');
  const address = await kubectl('get', 'pod', 'web', '-o', 'jsonpath={.status.podIP}');
  const reaches = (pod) =>
    kubectl('exec', pod, '--', 'timeout', '3', 'wget', '-qO-', address).then(Boolean, () => false);
  const reached = () => Promise.all(['friend', 'near', 'far'].map(reaches));
  expect(await reached()).toEqual([true, true, true]);

  const only = (app) => ({ podSelector: { matchLabels: { app } } });
  const spec = { ...only('web'), ingress: [{ from: [only('friend')] }] };
  await applyObjects(cluster, kubectl, {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: 'web' },
    spec,
  });
  await eventually(reached).toEqual([true, false, false]);
  expect((await cluster.succeed('doctor')).codes).toEqual([]);
});

test('a PVC with no class binds, and its data survives a stop and a new container', async ({ skip }) => {
  skip(IS_MIRRORED, LACKING);
  const cluster = await clusterOf('storage');
  await applyAndCheck(cluster);
  const kubectl = await cluster.kubectl();
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } };
  const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec };
  await applyObjects(
    cluster,
    kubectl,
    claim,
    await server(kubectl, 'web', 'cp-1', { persistentVolumeClaim: { claimName: 'data' } }),
  );
  const starts = async () => (await kubectl('exec', 'web', '--', 'cat', '/data/index.html')).split('\n').length;
  await eventually(starts).toBe(1);
  await cluster.succeed('stop');
  await cluster.succeed('start');
  await eventually(starts).toBe(2);
  await output(['docker', 'rm', '--force', 'storage-cp-1']);
  await cluster.apply();
  await eventually(starts).toBe(3);
  await kubectl('delete', 'pod/web', 'pvc/data', '--now');
  await eventually(() => cluster.onNode('cp-1', 'ls /var/local-path-provisioner')).toBe('');
});
