import { tagOf } from '../../artifacts/source.ts';
import { kubeProxyModeOf } from '../../config/pins.ts';
import { writeFiles } from '../../host/files.ts';
import {
  CLUSTER_DOMAIN,
  type Component,
  CRI_SOCKET,
  ETCD_DATA,
  KUBELET_HOME,
  MANIFESTS,
  NODE_ENDPOINT,
} from '../../host/layout.ts';
import { type Script, sh } from '../../host/shell.ts';
import { addressAt } from '../../net/address.ts';
import type { Desired, Recorded } from '../cluster.ts';
import { partPath } from '../node/delivery/paths.ts';
import type { NodeProfile } from '../node/facts.ts';
import type { MachineTraits } from '../node/machine.ts';
import type { Node } from '../node/node.ts';
import { overlapFlags, trustFile } from '../pki/trust.ts';
import { apiServerFlags, apiServerVolumes } from './api-server.ts';

// The documents that kubeadm reads. They are written as JSON, which no YAML version misreads.

const KUBEADM_API = 'kubeadm.k8s.io/v1beta4';

/** Its usual place is under /usr, where the kubelet would try to make it. */
const VOLUME_PLUGINS = `${KUBELET_HOME}/volume-plugins`;

/** From this minor on, a kubelet refuses cgroup v1 unless it is told not to. */
const FIRST_TO_REFUSE_CGROUP_V1 = 35;

export function dnsAddress({ pins }: Desired): string {
  return addressAt(pins.network.serviceCidr, 10);
}

type Flags = Record<string, string | undefined>;

/** Kubernetes expands $(NAME) in a container's arguments, and $$ to a dollar sign. */
export function extraArgs(flags: Flags): { name: string; value: string }[] {
  return Object.entries(flags).flatMap(([name, value]) =>
    value === undefined ? [] : { name, value: value.replaceAll('$', () => '$$') },
  );
}

/** At its defaults the controller manager takes seconds to win its lease, and seconds more to start its controllers. */
const QUICK_START = { 'kube-api-qps': '100', 'kube-api-burst': '200', 'leader-elect-retry-period': '1s' };

function extraFlags({ stateHandle, settings }: Desired & Recorded, traits: MachineTraits): Record<Component, Flags> {
  const { controllerManager, scheduler, etcd } = settings.flags;
  const overlap = overlapFlags(stateHandle.state);
  return {
    etcd: { ...etcd, ...overlap.etcd },
    'kube-apiserver': { ...apiServerFlags(settings), ...overlap.apiServer },
    'kube-controller-manager': {
      // Where it can be, pod CIDRs are assigned before the API exists, so that routes need not wait for it.
      'allocate-node-cidrs': String(settings.features.allocatesPodCidrs ?? false),
      ...(settings.features.cloudController && { 'cloud-provider': 'external' }),
      ...(traits.readOnlyUsr && { 'flex-volume-plugin-dir': VOLUME_PLUGINS }),
      ...QUICK_START,
      ...controllerManager,
      ...overlap.controllerManager,
    },
    'kube-scheduler': scheduler,
  };
}

/** What a component's manifest is to have besides kubeadm's own flags, as it is written there. */
export function wantedFlags(
  cluster: Desired & Recorded,
  traits: MachineTraits,
  component: Component,
): Record<string, string> {
  const all = extraArgs(extraFlags(cluster, traits)[component]);
  return Object.fromEntries(all.map(({ name, value }) => [name, value]));
}

/** `render` gives a component's `extraArgs`. */
export function clusterConfiguration(
  cluster: Desired & Recorded,
  traits: MachineTraits,
  render: (flags: Flags, component: Component) => unknown,
): object {
  const { pins, source, stateHandle, settings } = cluster;
  const flags = extraFlags(cluster, traits);
  const argsOf = (component: Component): unknown => render(flags[component], component);
  return {
    apiVersion: KUBEADM_API,
    kind: 'ClusterConfiguration',
    clusterName: stateHandle.state.name,
    kubernetesVersion: `v${pins.kubernetes}`,
    controlPlaneEndpoint: NODE_ENDPOINT,
    imageRepository: source.repository,
    encryptionAlgorithm: 'ECDSA-P256',
    networking: {
      dnsDomain: CLUSTER_DOMAIN,
      podSubnet: pins.network.podCidr,
      serviceSubnet: pins.network.serviceCidr,
    },
    apiServer: {
      certSANs: ['localhost', '127.0.0.1', ...settings.apiNames],
      extraArgs: argsOf('kube-apiserver'),
      extraVolumes: apiServerVolumes(settings),
    },
    controllerManager: { extraArgs: argsOf('kube-controller-manager') },
    ...(Object.keys(flags['kube-scheduler']).length > 0 && { scheduler: { extraArgs: argsOf('kube-scheduler') } }),
    etcd: { local: { dataDir: ETCD_DATA, imageTag: tagOf(source.imageNames.etcd), extraArgs: argsOf('etcd') } },
    dns: { imageTag: tagOf(source.imageNames.coredns) },
  };
}

function initConfiguration(node: Node): object {
  return {
    apiVersion: KUBEADM_API,
    kind: 'InitConfiguration',
    localAPIEndpoint: { advertiseAddress: node.machine.address },
    nodeRegistration: { name: node.name, criSocket: CRI_SOCKET },
    // kubeadm insists on making a join token, which no node needs.
    bootstrapTokens: [{ ttl: '1s' }],
  };
}

export function kubeletConfiguration(
  cluster: Desired & Recorded,
  { traits, hasCgroupV1 }: NodeProfile,
  version = cluster.pins.kubernetes,
): object {
  const refusesCgroupV1 = Number(version.split('.')[1]) >= FIRST_TO_REFUSE_CGROUP_V1;
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: { clientCAFile: trustFile(cluster.stateHandle.state, 'cluster') },
    },
    authorization: { mode: 'Webhook' },
    cgroupDriver: 'systemd',
    clusterDNS: [dnsAddress(cluster)],
    clusterDomain: CLUSTER_DOMAIN,
    containerRuntimeEndpoint: CRI_SOCKET,
    resolvConf: traits.podResolvConf,
    rotateCertificates: true,
    staticPodPath: MANIFESTS,
    // The host keeps its swap. By default the kubelet gives pods none of it.
    ...((traits.sharesKernel || traits.hasSwap) && { failSwapOn: false }),
    ...(traits.sharesKernel && {
      imageGCHighThresholdPercent: 100,
      evictionHard: { 'nodefs.available': '0%', 'nodefs.inodesFree': '0%', 'imagefs.available': '0%' },
    }),
    ...(traits.readOnlyUsr && { volumePluginDir: VOLUME_PLUGINS }),
    ...(hasCgroupV1 && refusesCgroupV1 && { failCgroupV1: false }),
  };
}

function kubeProxyConfiguration({ settings, pins }: Desired, traits: MachineTraits): object {
  const { conntrack, ...fields } = settings.kubeProxy;
  const mode = kubeProxyModeOf(fields, pins);
  const defaults = {
    ...(traits.sharesKernel && { maxPerCore: 0 }),
    // Before Linux 6.1, long connections to Services can be reset. Only the iptables mode has a rule against that.
    ...(mode === 'nftables' && { tcpBeLiberal: true }),
  };
  return {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    mode,
    conntrack: Object.assign(defaults, conntrack),
    ...fields,
  };
}

/** Runs phases of `kubeadm init`. `bootstrapFlags` are for this node's etcd manifest alone and are never uploaded. */
export function kubeadmPhases(
  cluster: Desired & Recorded,
  node: Node,
  profile: NodeProfile,
  phases: string[],
  bootstrapFlags: Record<string, string> = {},
): Script {
  const path = '/run/launchway-kubeadm.yaml';
  const documents = [
    initConfiguration(node),
    clusterConfiguration(cluster, profile.traits, (flags, name) =>
      extraArgs({ ...flags, ...(name === 'etcd' && bootstrapFlags) }),
    ),
    kubeletConfiguration(cluster, profile),
    kubeProxyConfiguration(cluster, profile.traits),
  ];
  const content = documents.map((document) => `---\n${JSON.stringify(document, null, 2)}\n`).join('');
  const kubeadm = partPath('kubeadm', cluster.pins.kubernetes);
  return sh`
    # kubeadm would copy these into the control plane, whose traffic stays inside the cluster.
    unset {http,https,all,no,ftp}_proxy {HTTP,HTTPS,ALL,NO,FTP}_PROXY
    ${writeFiles([{ path, content }])}
    ${phases.map((phase) => sh`${kubeadm} init phase ${phase.split(' ')} --config ${path}`)}`;
}
