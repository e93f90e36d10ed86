import { rmSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { start } from '../support/cli.ts';
import { engineContents, NOTHING, podman, TestCluster } from '../support/test-cluster.ts';

// What every kind of resource must do. A new kind fails here until it is given a way to drift.

const cluster = new TestCluster('contract', { platform: { type: 'local', registry: { port: 15002 } } });
afterAll(() => cluster.run('destroy', '--yes'));

const onNode = (script) => cluster.onNode('cp-1', script);
const kubectl = (args) => onNode(`kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system ${args}`);

/** In rounds, because a fault in one layer hides those above it. */
const DRIFTS = [
  {
    'lock-file': () => rmSync(`${cluster.file}.lock`),
    registration: () => kubectl('label node cp-1 node-role.kubernetes.io/control-plane-'),
    'kubeadm-settings': () => kubectl('delete configmap kubeadm-config'),
    'kube-proxy': () => kubectl('delete daemonset kube-proxy'),
    coredns: () => kubectl('scale deployment coredns --replicas 0'),
    'load-balancer-access': () => kubectl('delete clusterrolebinding launchway:load-balancer'),
    'local-registry-hosting': () => kubectl('-n kube-public delete configmap local-registry-hosting'),
    'network-policy-warning': () => kubectl('delete validatingadmissionpolicybinding launchway-network-policy'),
    'admin-access': () => kubectl('delete clusterrolebinding kubeadm:cluster-admins'),
    programs: () => onNode('rm /opt/launchway/*/kubectl'),
    images: () => onNode('ctr -n k8s.io images rm $(ctr -n k8s.io images ls -q | grep busybox:)'),
    'pod-network': () => onNode('nft delete table ip launchway'),
    'api-proxy': () => onNode('echo >>/etc/launchway/api-proxy/haproxy.cfg'),
    certificates: () => onNode('rm /etc/kubernetes/pki/etcd/healthcheck-client.key'),
    runtime: () => onNode('sed -i s/true/false/ /etc/containerd/config.toml'),
    kubelet: () => onNode('rm /var/lib/kubelet/pki/kubelet-client-current.pem'),
    'etcd-member': () => onNode('echo "# edited" >>/etc/kubernetes/manifests/etcd.yaml'),
    'control-plane': () => onNode('rm /etc/kubernetes/manifests/kube-scheduler.yaml'),
    container: () => podman('stop', 'contract_gateway'),
  },
  {
    state: () =>
      cluster.edit({
        platform: { ...cluster.document.platform, ports: [{ host: cluster.state.platform.apiPort, node: 80 }] },
      }),
    network: () => podman('network', 'rm', '--force', '--time', '0', 'contract_launchway'),
    volume: () => podman('volume', 'rm', 'contract-cp-1'),
    etcd: () => undefined,
  },
];

/** The kinds that need hosts, more nodes, a schedule or upstream's images, with the file that makes each drift. */
const ELSEWHERE = {
  'floating-address': 'hosts',
  'backup-schedule': 'backup',
  'stale-nodes': 'membership',
  'endpoint-chains': 'upgrade-kills',
  turns: 'upgrade',
  'default-storage': 'add-ons',
  'kube-network-policies': 'add-ons',
};
const KNOWN = Object.assign({}, ...DRIFTS, ELSEWHERE);

const kindOf = (id) => id.split('/')[0];
const idsOf = ({ events }, matches) => events.filter(matches).map(({ id }) => id);
const isChange = ({ type, outcome }) => type === 'finished' && outcome === 'changed';

test('an apply that is killed after each change never makes that change again', { timeout: 15 * 60_000 }, async () => {
  const done = [];
  for (let status; status !== 0; ) {
    const run = start(cluster.folder, ['apply', '--yes'], {
      onEvent: (event) => isChange(event) && kindOf(event.id) in KNOWN && run.child.kill('SIGKILL'),
    });
    const outcome = await run.done;
    status = outcome.status;
    expect([0, 'SIGKILL'], JSON.stringify(outcome.result)).toContain(status);
    expect(idsOf(outcome, ({ type, id }) => type === 'started' && done.includes(id))).toEqual([]);
    done.push(...idsOf(outcome, isChange).filter((id) => kindOf(id) in KNOWN));
  }
  expect(done.length).toBeGreaterThan(15);
  await cluster.expectWhole();
});

test('every kind has a way to drift', async () => {
  const kinds = idsOf(await cluster.apply(), ({ type }) => type === 'queued').map(kindOf);
  expect(new Set(kinds)).toEqual(new Set(Object.keys(KNOWN)));
});

test.each([1, 2])('drift of round %i is seen and repaired', async (round) => {
  const drifts = DRIFTS[round - 1];
  for (const drift of Object.values(drifts)) await drift();
  const seen = new Set((await cluster.plannedIds()).map(kindOf));
  expect([...seen]).toEqual(expect.arrayContaining(Object.keys(drifts)));
  await cluster.apply('--allow-data-loss', 'etcd');
  await cluster.expectWhole();
});

test('removing twice leaves nothing', async () => {
  expect((await cluster.destroy()).result.changes).toBeGreaterThan(3);
  expect((await cluster.destroy()).result.changes).toBe(0);
  expect(await engineContents()).toEqual(NOTHING);
});
