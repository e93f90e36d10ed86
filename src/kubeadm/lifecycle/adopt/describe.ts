import type { Document } from 'yaml';
import { hostsOf } from '../../../config/nodes.ts';
import type { ClusterSpec } from '../../../config/schema.ts';
import { CONTROL_PLANE_ROLE } from '../../../config/well-known.ts';
import { type Finding, finding } from '../../../engine/finding.ts';
import { CLUSTER_DOMAIN, ETCD_DATA, NODE_ENDPOINT, PORTS } from '../../../host/layout.ts';
import type { Member } from '../../../kube/etcd-client.ts';
import type { NodeObject } from '../../../kube/objects.ts';
import { addressAt, hostPort, parseCidr } from '../../../net/address.ts';
import { type InApi, unadoptable } from './discover.ts';

// Describes a running cluster as a cluster file. Nothing here contacts the cluster.

export function addressOf({ status }: NodeObject): string {
  return status.addresses?.find(({ type }) => type === 'InternalIP')?.address ?? '';
}

function isControlPlane({ metadata }: NodeObject): boolean {
  return metadata.labels?.[CONTROL_PLANE_ROLE] !== undefined;
}

/** Everything that a takeover would break. */
export function refusalsOf({ kubeadm, kubelet, kubeProxy, nodes }: InApi, members: Member[]): Finding[] {
  const { networking, etcd, apiServer, controllerManager, scheduler } = kubeadm;
  const volumes = [apiServer, controllerManager, scheduler].flatMap(({ extraVolumes }) =>
    extraVolumes.map(({ hostPath }) => hostPath),
  );
  const isDualStack = [networking.serviceSubnet, networking.podSubnet ?? '']
    .flatMap((list) => list.split(','))
    .some((cidr) => parseCidr(cidr.trim())?.family === 6);
  const foreign = nodes.filter(({ status }) => !status.nodeInfo?.containerRuntimeVersion.startsWith('containerd://'));
  const urls = nodes.map((node) => `https://${hostPort(addressOf(node), PORTS.etcdPeer)}`);
  const unknownPeer = members.flatMap(({ peerURLs }) => peerURLs).find((url) => !urls.includes(url));
  const causes: [unknown, string][] = [
    [etcd.local?.dataDir !== ETCD_DATA, `etcd's data is not on the control planes in ${ETCD_DATA}`],
    [networking.dnsDomain !== CLUSTER_DOMAIN, `the DNS domain is ${networking.dnsDomain}`],
    [isDualStack, 'the pod or Service CIDR is IPv6'],
    [
      !isDualStack && String(kubelet.clusterDNS) !== addressAt(networking.serviceSubnet, 10),
      `the kubelets' clusterDNS is ${String(kubelet.clusterDNS)}`,
    ],
    [kubelet.cgroupDriver !== 'systemd', 'the kubelets do not use the systemd cgroup driver'],
    [!kubeProxy, 'kube-proxy is not installed'],
    [apiServer.extraArgs['encryption-provider-config'], 'the API server has its own --encryption-provider-config'],
    [volumes.length > 0, `the control plane mounts ${[...new Set(volumes)].join(', ')}`],
    [unknownPeer, `an etcd member is at ${unknownPeer}, and no node has that as its InternalIP`],
    [foreign.length > 0, `${foreign.map(({ metadata }) => metadata.name).join(', ')} does not run containerd`],
  ];
  return causes.flatMap(([holds, cause]) =>
    holds ? unadoptable('the cluster', `${cause}, which Launchway does not support`).findings : [],
  );
}

/** What kubeadm sets in every cluster, and Launchway sets too. */
const USUAL_KUBELET =
  /^(apiVersion|kind|authentication|authorization|cgroupDriver|clusterDNS|clusterDomain|containerRuntimeEndpoint|healthz\w+|logging|resolvConf|rotateCertificates|staticPodPath|failSwapOn)$/;
const USUAL_KUBELET_FLAGS = /^--(container-runtime-endpoint|hostname-override|node-ip|pod-infra-container-image)=/;
const USUAL_KUBE_PROXY = /^(apiVersion|kind|bindAddress|clientConnection|clusterCIDR|logging)$/;

/** kubeadm stores every field, with Go's zero for those that nobody set. */
function withoutZeros(fields: object, usual?: RegExp): Record<string, unknown> {
  const entries = Object.entries(fields).flatMap(([key, value]: [string, unknown]): [string, unknown][] => {
    const kept = value && typeof value === 'object' && !Array.isArray(value) ? withoutZeros(value) : value;
    const isZero = !kept || kept === '0s' || (typeof kept === 'object' && Object.keys(kept).length === 0);
    return isZero || usual?.test(key) ? [] : [[key, kept]];
  });
  return Object.fromEntries(entries);
}

/** Warnings for what the file cannot say. `kubeletFlags` are those that the nodes' kubelets have, by node. */
export function lossesOf({ kubelet }: InApi, kubeletFlags: Record<string, string>): Finding[] {
  const fields = Object.entries(withoutZeros(kubelet, USUAL_KUBELET)).map(
    ([key, value]) => `${key}: ${JSON.stringify(value)}`,
  );
  const flags = Object.entries(kubeletFlags).flatMap(([node, text]) =>
    (text.match(/--[^\s"]+/g) ?? [])
      .filter((flag) => !USUAL_KUBELET_FLAGS.test(flag))
      .map((flag) => `${node}: ${flag}`),
  );
  const text = {
    code: 'setting-not-carried',
    subject: 'kubelet',
    cause: 'custom kubelet settings last until the first change to the cluster, and are then reset to their defaults',
    evidence: [...fields, ...flags],
    fix: 'to keep one, set its flag under kubernetes.flags.kubelet',
  };
  return text.evidence.length > 0 ? [finding(text, 'warning')] : [];
}

/** Adds the nodes that the file lacks, and gives those that it has the names that the cluster knows them by. */
export function describeNodes(document: Document, spec: ClusterSpec, nodes: NodeObject[]): void {
  const listed = hostsOf(spec);
  const pools = [['controlPlane'], ...spec.workers.map((_, index) => ['workers', index])];
  for (const [at, { hosts = [] }] of [spec.controlPlane, ...spec.workers].entries()) {
    for (const [index, { name, address }] of hosts.entries()) {
      const node = nodes.find((each) => addressOf(each) === address);
      if (!node) {
        const known = nodes.map((each) => `${each.metadata.name} has ${addressOf(each)}`).join(', ');
        const fix = "set address to the node's InternalIP, and ssh.host to the address for SSH";
        throw unadoptable(name, `no node has the address ${address}; ${known}`, fix);
      }
      document.setIn([...(pools[at] ?? []), 'hosts', index, 'name'], node.metadata.name);
    }
  }
  for (const node of nodes.filter((each) => !listed.some(({ address }) => address === addressOf(each)))) {
    if (!isControlPlane(node) && !document.hasIn(['workers', 0])) {
      document.set('workers', document.createNode([{ name: 'general', hosts: [] }]));
    }
    const entry = document.createNode({ name: node.metadata.name, address: addressOf(node) }, { flow: true });
    document.addIn(isControlPlane(node) ? ['controlPlane', 'hosts'] : ['workers', 0, 'hosts'], entry);
  }
}

/** Adds kubeadm's settings, wherever the file says nothing. */
export function describeSettings(
  document: Document,
  { kubeadm, kubeProxy = {}, nodes }: InApi,
  isStock: boolean,
): void {
  const { apiServer, controllerManager, scheduler, etcd, networking, controlPlaneEndpoint } = kubeadm;
  const offer = (path: string[], value: unknown): void => {
    const isEmpty =
      value === undefined || (typeof value === 'object' && value !== null && Object.keys(value).length === 0);
    if (!isEmpty && !document.hasIn(path)) document.setIn(path, document.createNode(value));
  };
  offer(['kubernetes', 'version'], kubeadm.kubernetesVersion.replace(/^v/, ''));
  offer(['network', 'podCidr'], networking.podSubnet);
  offer(['network', 'serviceCidr'], networking.serviceSubnet);
  if (!isStock && kubeProxy.mode !== 'nftables') offer(['kubernetes', 'kubeProxy', 'mode'], kubeProxy.mode);
  // The rest of what Launchway has uploaded is its own rendering of a file, and cannot be turned back into one.
  if (!isStock) return;
  offer(['network', 'plugin'], 'none');
  for (const [name, part] of Object.entries({ apiServer, controllerManager, scheduler, etcd: etcd.local })) {
    offer(['kubernetes', 'flags', name], part?.extraArgs);
  }
  offer(['kubernetes', 'kubeProxy'], { mode: 'iptables', ...withoutZeros(kubeProxy, USUAL_KUBE_PROXY) });
  offer(['api', 'endpoint'], controlPlaneEndpoint === NODE_ENDPOINT ? undefined : controlPlaneEndpoint);
  const extraNames = apiServer.certSANs.filter((name) => !['localhost', '127.0.0.1'].includes(name));
  offer(['api', 'extraNames'], extraNames);
  const runsWorkloads = nodes.some(
    (node) => isControlPlane(node) && !node.spec.taints?.some(({ key }) => key === CONTROL_PLANE_ROLE),
  );
  if (runsWorkloads && !document.hasIn(['controlPlane', 'taints'])) {
    document.setIn(['controlPlane', 'taints'], document.createNode([]));
  }
}
