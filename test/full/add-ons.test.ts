import { writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startDocker } from '../rig/docker.js';
import { scratch } from '../support/cli.ts';
import { KERNEL_OF_DOCKER_DESKTOP } from '../support/kernel.ts';
import { startMirrorForNodes } from '../support/mirror.ts';
import { eventually, TestCluster, workers } from '../support/test-cluster.ts';
import { applyObjects } from '../support/traffic.ts';

// The mirror's images of both add-ons are stand-ins, so this is all that Launchway does around them.
// test/upstream has them at work. The tests run in order, on one cluster.

const QUEUE = ['NFT_QUEUE', 'NETFILTER_NETLINK_QUEUE', 'NF_CONNTRACK_LABELS'].map((name) => `CONFIG_${name}=m\n`);
const policyNamed = (name) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { name },
  spec: { podSelector: {}, policyTypes: ['Ingress'] },
});
let docker, mirror, cluster, kubectl;

/** Resolves to the API server's warnings. */
async function createPolicy(name) {
  const file = `${scratch()}/policy.json`;
  writeFileSync(file, JSON.stringify(policyNamed(name)));
  return kubectl('create', '--warnings-as-errors', '--dry-run=server', '-f', file).then(
    () => '',
    (error) => error.message,
  );
}
const policyCheck = ({ result }) => result.checks.find(({ name }) => name.startsWith('NetworkPolicy')).outcome;
const noticesOf = ({ events }) => events.flatMap(({ type, lines }) => (type === 'notice' ? lines : []));

beforeAll(async () => {
  [docker, mirror] = await Promise.all([startDocker(), startMirrorForNodes({ nodeImage: true })]);
  docker.stageKernelConfiguration(gzipSync(KERNEL_OF_DOCKER_DESKTOP));
  cluster = new TestCluster('add-ons', {
    platform: { type: 'local', engine: 'docker' },
    ...mirror.fields,
    ...workers(1),
  });
  cluster.options = { env: { LAUNCHWAY_CACHE_DIR: scratch() }, prefix: ['setarch', '--uname-2.6'] };
});
afterAll(async () => {
  await cluster?.run('destroy', '--yes');
  await Promise.all([docker?.stop(), mirror?.stop()]);
});

test('a new cluster gets a default StorageClass, and is told once that its kernel cannot enforce policies', async () => {
  expect(noticesOf(await cluster.apply())).toEqual([expect.stringMatching(/^NetworkPolicy is not .*CONFIG_NFT_QUEUE/)]);
  kubectl = await cluster.kubectl();
  expect(await kubectl('get', 'storageclass')).toMatch(/standard \(default\) +launchway\/local-path/);
  const again = await cluster.apply();
  expect([again.result.changes, noticesOf(again)]).toEqual([0, []]);
});

test('the API warns whoever creates a policy, and so does doctor once there is one', async () => {
  await eventually(() => createPolicy('deny')).toContain('nothing in this cluster enforces NetworkPolicy');
  expect(policyCheck(await cluster.succeed('health'))).toBe('skipped');
  await applyObjects(cluster, kubectl, policyNamed('deny'));
  expect((await cluster.succeed('doctor')).result.findings).toMatchObject([
    { code: 'policy-not-enforced', severity: 'warning', evidence: ['NetworkPolicy default/deny'] },
  ]);
});

test('asked for, the controller is refused on that kernel, and runs on every node of a better one', async () => {
  cluster.edit({ network: { policyController: 'kube-network-policies' } });
  expect((await cluster.run('apply', '--yes')).codes).toEqual(['kernel-unsuitable']);
  docker.stageKernelConfiguration(gzipSync(KERNEL_OF_DOCKER_DESKTOP + QUEUE.join('')));
  await cluster.apply();
  const ready = ['get', 'daemonset', 'kube-network-policies', '-o', 'jsonpath={.status.numberReady}'];
  await eventually(() => kubectl('-n', 'kube-system', ...ready)).toBe('2');
  await eventually(() => createPolicy('other')).toBe('');
  cluster.edit({ network: undefined });
  expect(await cluster.plannedIds()).toEqual([]);
});

test('an add-on that was deleted is seen and restored', async () => {
  await kubectl('-n', 'kube-system', 'delete', 'daemonset/kube-network-policies', 'deployment/launchway-local-path');
  expect((await cluster.plannedIds()).sort()).toEqual(['default-storage', 'kube-network-policies']);
  await cluster.apply();
  expect(await cluster.plannedIds()).toEqual([]);
});

test('health fails while a deny rule stops nothing, and passes once it does', async () => {
  const failed = await cluster.run('health');
  expect(policyCheck(failed)).toBe('failed');
  expect(failed.result.findings).toMatchObject([
    { code: 'policy-not-enforced', severity: 'error', subjects: ['cp-1', 'general-1'] },
  ]);

  // In the controller's place: its table, and a rule that drops lookups for as long as the test's policy exists.
  const nft = (rules) => Promise.all(['cp-1', 'general-1'].map((node) => cluster.onNode(node, `nft '${rules}'`)));
  await nft('add table inet kube-network-policies');
  const checking = cluster.run('health');
  await eventually(() => kubectl('-n', 'kube-system', 'get', 'networkpolicies', '-o', 'name')).toContain('health');
  await nft(
    'table inet kube-network-policies { chain c { type filter hook forward priority 0; udp dport 53 drop; }; }',
  );
  const passed = await checking;
  await nft('delete table inet kube-network-policies');
  expect([passed.status, policyCheck(passed)]).toEqual([0, 'passed']);
  expect(await kubectl('-n', 'kube-system', 'get', 'networkpolicies', '-o', 'name')).toBe('');
});

test('health skips the deny rule where another policy would overrule it', async () => {
  const spec = { podSelector: {}, policyTypes: ['Egress'], egress: [{}] };
  await applyObjects(cluster, kubectl, {
    ...policyNamed('open'),
    metadata: { name: 'open', namespace: 'kube-system' },
    spec,
  });
  expect(policyCheck(await cluster.succeed('health'))).toBe('skipped');
  await kubectl('-n', 'kube-system', 'delete', 'networkpolicy', 'open');
});

test('another class can be made the default, and add-ons that are turned off leave nothing', async () => {
  await kubectl('annotate', 'storageclass', 'standard', 'storageclass.kubernetes.io/is-default-class-');
  expect(await cluster.plannedIds()).toEqual([]);
  cluster.edit({
    network: { policyController: 'external' },
    platform: { ...cluster.document.platform, defaultStorage: false },
  });
  await cluster.apply();
  const kinds =
    'storageclass,clusterrole,clusterrolebinding,role,rolebinding,sa,cm,deploy,ds,validatingadmissionpolicy';
  expect(await kubectl('get', '--all-namespaces', kinds, '-o', 'name')).not.toMatch(
    /local-path|network-polic|standard/,
  );
  expect(await cluster.plannedIds()).toEqual([]);
});
