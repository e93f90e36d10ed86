import prettyBytes from 'pretty-bytes';
import { hostsOf } from '../config/nodes.ts';
import { kubeProxyModeOf, type Pins } from '../config/pins.ts';
import type { ClusterSpec } from '../config/schema.ts';
import { isLater, minorOf } from '../config/versions.ts';
import { HOST_RULES } from '../diagnosis/catalogue.ts';
import { diagnose } from '../diagnosis/diagnose.ts';
import { blankEvidence } from '../diagnosis/evidence.ts';
import { counted } from '../engine/counted.ts';
import { type Finding, type FindingText, finding } from '../engine/finding.ts';
import type { Facts } from '../host/facts.ts';
import { kernelFault } from '../host/kernel.ts';
import { BRIDGE } from '../host/layout.ts';
import { intentOf } from '../kubeadm/intent.ts';
import { contains, overlaps } from '../net/address.ts';
import type { State } from '../state/state.ts';
import { foreignClusterOn } from './host.ts';
import { ESSENTIALS, type Inspection } from './inspection.ts';
import type { HostProbe, Server } from './server.ts';
import { SYSTEM_FILES } from './system-files.ts';
import { traitsOf } from './traits.ts';

interface Candidate {
  name: string;
  address: string;
  isControlPlane: boolean;
  /** Still a node, but no longer in the cluster file. */
  isLeaving?: boolean;
}

/** What a host is checked against. */
interface Requirements {
  all: Candidate[];
  kubernetes: string;
  network: Pins['network'];
  vip: string | undefined;
  kubeProxyMode: string;
}

/** kubeadm's own limits for a control plane. */
const LEAST_CPUS = 2;
const LEAST_MEMORY = 1700 * 1024 * 1024;
const LEAST_CONTAINERD = '1.7';
/** By Kubernetes minor, newest first: what containerd's RELEASES.md recommends. The kubelet does not enforce it. */
const TESTED_CONTAINERD: [string, string][] = [
  ['1.36', '2.2'],
  ['1.35', '1.7.28'],
];

/** Errors stop the run before anything is changed. */
export function checkHost(host: Candidate, { facts, rivals }: Inspection, requirements: Requirements): Finding[] {
  const coded = (code: string, faults: Fault[], severity?: 'warning'): Finding[] =>
    faults.map((fault) => finding({ code, subject: host.name, ...fault }, severity));
  const taken = rivals.map((path) => ({
    cause: `the host has another Kubernetes distribution, or files left by one: ${path}`,
    fix: "remove it with that distribution's own uninstaller",
  }));
  return [
    ...coded('host-taken', taken),
    ...coded('host-unsuitable', systemFaults(host, facts, requirements)),
    ...coded('network-unsuitable', facts.programs.has('ip') ? networkFaults(host, facts, requirements) : []),
    ...coded('host-caution', warningsFor(host, facts, requirements), 'warning'),
  ];
}

type Fault = Pick<FindingText, 'cause' | 'fix' | 'evidence'>;

const when = (holds: unknown, cause: string, fix: string, evidence?: string[]): Fault[] =>
  holds ? [{ cause, fix, evidence }] : [];

function systemFaults({ isControlPlane }: Candidate, facts: Facts, { kubeProxyMode }: Requirements): Fault[] {
  const { system, machine, kernel, containerd, cpus, memoryBytes } = facts;
  const lacking = ESSENTIALS.filter((name) => !facts.programs.has(name));
  const size = (count: number, bytes: number): string =>
    `${counted(count, 'CPU')} and ${prettyBytes(bytes, { binary: true })}`;
  return [
    when(!facts.hasSystemd, `${system.name} is not running systemd`, 'use an OS with systemd'),
    when(
      !['x86_64', 'aarch64'].includes(machine),
      `the CPU architecture ${machine} is not supported`,
      'use amd64 or arm64 hosts',
    ),
    when(lacking.length > 0, `the host lacks ${lacking.join(', ')}`, 'install iproute2, util-linux and coreutils'),
    kernelFault(kernel, kubeProxyMode) ?? [],
    when(
      containerd && isLater(LEAST_CONTAINERD, containerd),
      `the host has containerd ${containerd}, but Kubernetes needs ${LEAST_CONTAINERD} or later`,
      'upgrade containerd, or uninstall it so that Launchway installs its own',
    ),
    when(
      containerd && !(facts.hasContainerdUnit && facts.programs.has('ctr')),
      `the host has containerd ${containerd}, but no ${facts.hasContainerdUnit ? 'ctr' : 'containerd.service'}`,
      'install the missing part, or uninstall containerd so that Launchway installs its own',
    ),
    when(
      isControlPlane && (cpus < LEAST_CPUS || memoryBytes < LEAST_MEMORY),
      `the host has ${size(cpus, memoryBytes)}, but a control plane node needs ${size(LEAST_CPUS, LEAST_MEMORY)}`,
      'add CPUs or memory, or use the host as a worker',
    ),
  ].flat();
}

function networkFaults(host: Candidate, { addresses, links }: Facts, { all, network, vip }: Requirements): Fault[] {
  const has = (address: string): boolean => addresses.some((each) => each.address === address);
  if (!has(host.address)) {
    const own = addresses
      .filter(({ device }) => device !== 'lo')
      .map(({ address, device }) => `${device} has ${address}`);
    const fix = 'set address to one that the host has; or correct ssh.host, if that points to the wrong machine';
    return [{ cause: `no network interface of the host has the address ${host.address}`, fix, evidence: own }];
  }
  const others = all.filter(({ name }) => name !== host.name);
  const isOnLink = (address: string): boolean => links.some(({ range }) => contains(range, address));
  const twin = others.find(({ address }) => has(address));
  const distant = others.filter(({ address }) => !isOnLink(address)).map(({ name, address }) => `${name} (${address})`);
  // Another plugin gives its own interfaces addresses from the pod CIDR.
  const isOfPods = (device: string, range: string): boolean =>
    device === BRIDGE ||
    (network.plugin !== 'routed' && /\/(2[4-9]|3\d)$/.test(range) && overlaps(network.podCidr, range));
  const clash = links.find(
    ({ range, device }) =>
      !isOfPods(device, range) && [network.podCidr, network.serviceCidr].some((cidr) => overlaps(cidr, range)),
  );
  return [
    twin && !host.isLeaving ? [sameMachine(host, twin)] : [],
    when(
      network.plugin === 'routed' && distant.length > 0,
      `the host is not on the same L2 segment as ${distant.slice(0, 3).join(', ')}, which network.plugin routed requires`,
      'use addresses on a subnet that all hosts share, or choose another network.plugin',
      [`directly connected networks: ${links.map(({ range }) => range).join(', ')}`],
    ),
    when(
      clash,
      `the host's network ${clash?.range} on ${clash?.device} overlaps the pod or Service CIDR`,
      'set network.podCidr and serviceCidr to CIDRs that your network does not use',
      [`pod CIDR ${network.podCidr}, Service CIDR ${network.serviceCidr}`],
    ),
    when(
      vip && host.isControlPlane && !isOnLink(vip),
      `api.vip ${vip} is not on any of the host's subnets`,
      "choose a free address on the control planes' subnet",
    ),
  ].flat();
}

function sameMachine({ name, address }: Candidate, twin: Candidate): Fault {
  if (!twin.isLeaving) return { cause: `the host is the same machine as ${twin.name}`, fix: 'list each host once' };
  const alone = twin.isControlPlane ? ' (as it is the only control plane node, add another first)' : '';
  return {
    cause: `the host at ${address} is in the cluster as node ${twin.name}, and Kubernetes cannot rename a node`,
    fix: `undo the edit; or remove the host from the cluster file and apply, which removes ${twin.name}${alone}, then list it as ${name} and apply again`,
  };
}

function warningsFor({ address }: Candidate, facts: Facts, { kubernetes }: Requirements): Fault[] {
  const { containerd } = facts;
  const [, tested] = TESTED_CONTAINERD.find(([minor]) => !isLater(minor, kubernetes)) ?? [];
  const hasOnlyLocalDns =
    traitsOf(facts, address).podResolvConf === SYSTEM_FILES.resolver &&
    (facts.resolvers.get('/etc/resolv.conf') ?? []).length > 0;
  return [
    when(
      containerd && tested && isLater(tested, containerd) && !isLater(LEAST_CONTAINERD, containerd),
      `the host's containerd is ${containerd}, but the containerd project tests Kubernetes ${minorOf(kubernetes)} with ${tested} or later`,
      'upgrade containerd, or uninstall it before the host joins so that Launchway installs its own',
    ),
    when(
      facts.guards.includes('selinux'),
      'SELinux is enforcing, and Launchway does not change that',
      "if SELinux denies pods, set it to permissive, as kubeadm's documentation does",
    ),
    when(
      hasOnlyLocalDns,
      "the host's only DNS server is on a loopback address, which pods cannot reach",
      `to resolve external names, make that server listen on ${address}, or set another in the Corefile`,
    ),
  ].flat();
}

export function checkRequirements(spec: ClusterSpec, state: State, probes: HostProbe[]): Finding[] {
  const candidateOf = ({ name, address }: Server): Candidate => ({
    name,
    address,
    isControlPlane: state.nodes[name]?.role === 'control-plane',
    isLeaving: !hostsOf(spec).some((host) => host.name === name),
  });
  const requirements = {
    all: probes.map(({ server }) => candidateOf(server)),
    kubernetes: spec.kubernetes.version ?? state.pins.kubernetes,
    network: state.pins.network,
    vip: spec.api.vip,
    kubeProxyMode: kubeProxyModeOf(spec.kubernetes.kubeProxy, state.pins),
  };
  return probes.flatMap(({ server, seen }) => (seen ? checkHost(candidateOf(server), seen, requirements) : []));
}

/** One unhealthy node must not block repairs to a cluster, so for an existing node this gives only warnings. */
export function checkHealth(state: State, probes: HostProbe[]): Finding[] {
  const probeOf = (name: string): HostProbe | undefined => probes.find(({ server }) => server.name === name);
  const nodes = Object.fromEntries(probes.flatMap(({ server, seen }) => (seen ? [[server.name, seen.record]] : [])));
  const evidence = { ...blankEvidence(intentOf(state, (name) => probeOf(name)?.server.address ?? '')), nodes };
  const isNewNode = (name: string): boolean => name in state.nodes && probeOf(name)?.seen?.claim?.uid !== state.uid;
  return diagnose(evidence, { rules: HOST_RULES }).map((found) =>
    state.etcdIdentity !== undefined && !isNewNode(found.subject)
      ? { ...found, severity: 'warning', symptomOf: undefined }
      : found,
  );
}

export function checkForeignClusters({ uid }: State, probes: HostProbe[]): Finding[] {
  return probes.flatMap(({ server, seen }) => {
    const cause = seen && seen.claim?.uid !== uid && foreignClusterOn(seen);
    const fix = `to keep that cluster, use \`launchway adopt\`; to wipe the host, run apply with --allow-data-loss ${server.id}`;
    return cause
      ? finding({ code: 'host-taken', subject: server.name, cause, evidence: seen.remains.slice(0, 5), fix })
      : [];
  });
}
