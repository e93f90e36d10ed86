import { describe, expect, test } from 'vitest';
import { checksOf } from '../../src/diagnosis/checks.ts';
import { diagnose } from '../../src/diagnosis/diagnose.ts';
import { blankEvidence, NO_INTENT } from '../../src/diagnosis/evidence.ts';
import { chooseAddOns } from '../../src/kubeadm/add-ons/choose.ts';
import { policyControllerOf } from '../../src/kubeadm/add-ons/policy-controller.ts';
import { providerOf } from '../../src/providers/index.ts';
import { parseClusterFile } from '../../src/run/cluster-file.ts';

const [POLICIES, STORAGE] = ['kube-network-policies', 'local-path-provisioner'];
const BOTH = { [POLICIES]: 'a:1', [STORAGE]: 'b:1' };
const NO_QUEUE = { release: '6.1', options: ['NET', 'NETFILTER_NETLINK_QUEUE', 'NF_CONNTRACK_LABELS'] };
const HOSTS = { platform: { type: 'hosts' }, controlPlane: { hosts: [{ name: 'a', address: '192.0.2.1' }] } };

function specOf(fields) {
  const document = { apiVersion: 'launchway/v1', kind: 'Cluster', name: 'a', platform: { type: 'local' }, ...fields };
  return parseClusterFile('a.yaml', JSON.stringify(document), { checkPaths: false });
}
const pinsOf = (spec) => ({ source: 'bundle', network: { plugin: spec.network.plugin ?? 'routed' } });

function choose(fields, { imageNames = BOTH, running, kernels = [] } = {}) {
  const spec = specOf(fields);
  const stored = running && { etcdIdentity: 'x', addOns: running };
  const run = { file: { spec }, platform: providerOf(spec) };
  return chooseAddOns(run, { pins: pinsOf(spec), source: { imageNames } }, stored, async () => kernels);
}

describe('the add-ons of a cluster', () => {
  test.each([
    ['a new local cluster', {}, {}, [POLICIES, STORAGE]],
    ['a new cluster of hosts', HOSTS, {}, [POLICIES]],
    ['a CNI plugin that enforces policies', { network: { plugin: 'cilium' } }, {}, [STORAGE]],
    ['a controller of its own', { network: { policyController: 'external' } }, {}, [STORAGE]],
    ['the local-path component', { components: [{ use: 'local-path' }] }, {}, [POLICIES]],
    ['a kernel that does not say', {}, { kernels: [{ release: '6.1', options: [] }] }, [POLICIES, STORAGE]],
    ['a running cluster without any', {}, { running: [] }, undefined],
    ['a running cluster that asks', { network: { policyController: POLICIES } }, { running: [] }, [POLICIES]],
    ['a running cluster, whatever its kernel', {}, { running: [POLICIES], kernels: [NO_QUEUE] }, [POLICIES]],
    ['one turned off', { platform: { type: 'local', defaultStorage: false } }, { running: [STORAGE] }, undefined],
  ])('%s', async (_title, fields, world, addOns) => {
    expect(await choose(fields, world)).toEqual({ addOns, notices: [] });
  });

  test('a default that cannot be had is left out, with the reason', async () => {
    expect(await choose({}, { imageNames: { [POLICIES]: 'a:1' }, kernels: [NO_QUEUE] })).toEqual({
      addOns: undefined,
      notices: [
        `NetworkPolicy is not enforced, because the kernel 6.1 was built without CONFIG_NFT_QUEUE, which ${POLICIES} needs.`,
        `The cluster has no default StorageClass, because source \`bundle\` has no image of ${STORAGE}.`,
      ],
    });
  });

  test.each([
    ['asked for', { network: { policyController: POLICIES } }, { kernels: [NO_QUEUE] }, 'kernel-unsuitable'],
    ['in use', {}, { running: [POLICIES], imageNames: {} }, 'source-unavailable'],
  ])('one that is %s is never dropped silently', async (_title, fields, world, code) => {
    await expect(choose(fields, world)).rejects.toMatchObject({
      findings: [{ code, subject: 'network.policyController' }],
    });
  });
});

test.each([
  [{}, [POLICIES], POLICIES],
  [{}, undefined, 'none'],
  [{ network: { plugin: 'calico' } }, undefined, 'calico'],
  [{ network: { plugin: 'flannel' } }, undefined, 'none'],
  [
    { network: { plugin: 'flannel' }, components: [{ use: 'flannel', settings: { networkPolicy: true } }] },
    [],
    'flannel',
  ],
  [{ network: { plugin: 'none' } }, undefined, undefined],
])('with %j and the add-ons %j, policies are enforced by %s', (fields, addOns, controller) => {
  const spec = specOf(fields);
  expect(policyControllerOf(spec, { pins: pinsOf(spec), addOns })).toBe(controller);
});

describe('policies that are not enforced', () => {
  const FAILED = [{ kind: 'policy', from: 'cp-1', fault: 'DNS lookups still succeed' }];
  const evidenceOf = (policyController, networkPolicies, trials) => ({
    ...blankEvidence({ ...NO_INTENT, name: 'a', policyController }),
    api: { networkPolicies },
    trials,
  });

  test.each([
    ['none', [], [], [], 'skipped'],
    ['none', ['shop/deny'], FAILED, [['warning', 'a']], 'warning'],
    [undefined, ['shop/deny'], FAILED, [['warning', 'cp-1']], 'warning'],
    ['cilium', [], FAILED, [['error', 'cp-1']], 'failed'],
    ['cilium', ['shop/deny'], [{ kind: 'policy', from: 'cp-1' }], [], 'passed'],
  ])('by %s, with %j and the tests %j', (controller, policies, trials, findings, outcome) => {
    const evidence = evidenceOf(controller, policies, trials);
    expect(diagnose(evidence).map(({ code, severity, subject }) => [code, severity, subject])).toEqual(
      findings.map((each) => ['policy-not-enforced', ...each]),
    );
    expect(checksOf(evidence).at(-1)).toEqual({ name: 'NetworkPolicy enforcement', outcome });
  });
});
