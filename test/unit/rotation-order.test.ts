import { expect, test } from 'vitest';
import { restartApiClients } from '../../src/kubeadm/lifecycle/workloads.ts';
import { quietStep } from '../support/cli.ts';

test('a rotation restarts kube-proxy only once the other pods have been replaced', async () => {
  const workloads = ['kube-dns', 'kube-proxy'].map((name) => ({
    metadata: { name, uid: name, namespace: 'kube-system', labels: { 'k8s-app': name } },
    spec: { template: {} },
  }));
  let pods = workloads.map(({ metadata }) => ({
    metadata: { ...metadata, ownerReferences: [{ uid: metadata.uid }] },
    spec: { volumes: [{ name: 'kube-api-access-x' }] },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  }));
  const happened = [];
  const lists = { deployments: workloads.slice(0, 1), daemonsets: workloads.slice(1) };
  const kube = {
    async all(path) {
      if (!path.endsWith('/pods')) return lists[path.split('/').at(-1)] ?? [];
      // The controllers have done their work by the next look.
      const replaced = pods.filter(({ metadata }) => happened.includes(`restart ${metadata.name}`));
      happened.push(...replaced.map(({ metadata }) => `replaced ${metadata.name}`));
      return (pods = pods.filter((pod) => !replaced.includes(pod)));
    },
    async merge(path, { spec }) {
      const workload = workloads.find(({ metadata }) => path.endsWith(metadata.name));
      workload.spec = spec;
      happened.push(`restart ${workload.metadata.name}`);
    },
  };
  await restartApiClients({ access: { kube } }, 'new', quietStep());
  expect(happened).toEqual(['restart kube-dns', 'replaced kube-dns', 'restart kube-proxy', 'replaced kube-proxy']);
}, 30_000);
