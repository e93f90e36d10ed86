// A cluster by kubeadm's own manual: init, then join. What it would cost to reach the hosts, and to set up
// the kubelet's unit and the pod network, is left out of the time, which favours it.
import { setTimeout as sleep } from 'node:timers/promises';
import { startMeasuring } from '../../bench/measure.js';
import { writeFiles } from '../../dist/host/files.js';
import { sh } from '../../dist/host/shell.js';
import { addPodNetwork, installKubeletUnit } from './stock.js';

export const KUBECTL = 'kubectl --kubeconfig /etc/kubernetes/admin.conf';
// The hosts share this machine's kernel, whose configuration kubeadm cannot read.
export const IGNORED = '--ignore-preflight-errors SystemVerification';

/** This CoreDNS is older than kubeadm's Corefile. It must run before CoreDNS's pods start. */
export const USE_OLD_COREFILE = `${KUBECTL} -n kube-system get configmap coredns -o yaml | grep -v 'disable ' | ${KUBECTL} replace -f -`;

/** Waits until all nodes are Ready and a pod has resolved a Service. */
export async function resolveFromPod(onControlPlane, source) {
  const lookUp = 'until timeout 1 nslookup -type=a kubernetes.default.svc.cluster.local; do sleep 0.2; done';
  const pod = sh`run asker --restart Never --image ${source.imageNames.busybox} --command -- sh -c ${lookUp}`.text;
  while (!(await onControlPlane(`${KUBECTL} ${pod}`).catch(() => false))) await sleep(250);
  await onControlPlane(
    `${KUBECTL} wait --timeout 5m --for condition=Ready nodes --all
     ${KUBECTL} wait --timeout 5m --for jsonpath={.status.phase}=Succeeded pod/asker`,
  );
}

function configuration(hosts, first, source, version) {
  const tagOf = (image) => source.imageNames[image].split(':').at(-1);
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  return [
    { apiVersion, kind: 'InitConfiguration', nodeRegistration: { name: first } },
    {
      apiVersion,
      kind: 'ClusterConfiguration',
      kubernetesVersion: `v${version}`,
      controlPlaneEndpoint: `${hosts.addressOf(first)}:6443`,
      imageRepository: source.repository,
      networking: { podSubnet: '10.244.0.0/16' },
      etcd: { local: { imageTag: tagOf('etcd') } },
      dns: { imageTag: tagOf('coredns') },
    },
    {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      failSwapOn: false,
      resolvConf: '/etc/pods-resolv.conf',
      imageGCHighThresholdPercent: 100,
      evictionHard: { 'nodefs.available': '0%', 'nodefs.inodesFree': '0%', 'imagefs.available': '0%' },
    },
    {
      apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
      kind: 'KubeProxyConfiguration',
      mode: 'nftables',
      conntrack: { maxPerCore: 0 },
    },
  ]
    .map((document) => `---\n${JSON.stringify(document)}\n`)
    .join('');
}

/** Returns the measurement from `kubeadm init` until all nodes are Ready and a pod has resolved a Service. */
export async function buildStock(hosts, [first, ...controlPlanes], workers, source) {
  const names = [first, ...controlPlanes, ...workers];
  const content = configuration(hosts, first, source, source.versions.kubeadm);
  await hosts.on(first, writeFiles([{ path: '/root/kubeadm.yaml', content }]).text);
  await Promise.all(names.map((name) => installKubeletUnit(hosts, name)));
  await addPodNetwork(hosts, names);
  for (const name of names) await hosts.on(name, `echo nameserver ${hosts.addressOf(name)} >/etc/pods-resolv.conf`);

  const stop = startMeasuring();
  const upload = controlPlanes.length > 0 ? '--upload-certs' : '';
  const advice = await hosts.on(first, `kubeadm init --config /root/kubeadm.yaml ${upload} ${IGNORED}`);
  const join = /kubeadm join \S+ --token \S+[\s\\]+--discovery-token-ca-cert-hash \S+/.exec(advice)[0];
  const asControlPlane = /--control-plane --certificate-key \S+/.exec(advice)?.[0];
  await Promise.all([
    hosts.on(first, USE_OLD_COREFILE),
    ...workers.map((name) => hosts.on(name, `${join} --node-name ${name} ${IGNORED}`)),
    (async () => {
      for (const name of controlPlanes) {
        await hosts.on(name, `${join} ${asControlPlane} --node-name ${name} ${IGNORED}`);
      }
    })(),
  ]);
  await resolveFromPod((script) => hosts.on(first, script), source);
  return stop();
}
