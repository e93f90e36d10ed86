import type { X509Certificate } from 'node:crypto';
import { newestLog } from '../../diagnosis/collect/questions.ts';
import { NotYet } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { CERTIFICATE_QUESTION, readCertificates } from '../../host/certificates.ts';
import { gather } from '../../host/host.ts';
import {
  ARCHIVE_LABEL,
  CNI_BIN,
  CNI_NETWORKS,
  COMPONENTS,
  CONTAINERD,
  CONTAINERD_CONFIG,
  type Component,
  ETCD_DATA,
  INSTALLED,
  JOIN_TOKEN_UNIT,
  KUBELET_HOME,
  KUBELET_SERVING,
  KUBERNETES,
  MANIFESTS,
  manifestPath,
  NFT_TABLE,
  OPTIONAL_MARK,
  OWN,
  RECEIPTS,
  RESTART_DUE,
  ROUTES_UNIT,
  UNITS,
} from '../../host/layout.ts';
import { captures, firstCaptures, readChecksums } from '../../host/lines.ts';
import { sh } from '../../host/shell.ts';
import { CONTAINERD_PROCESS_QUESTIONS, type ContainerdProcess, readContainerdProcess } from './containerd-process.ts';
import type { Machine, MachineTraits } from './machine.ts';

/** The facts that no change to the node outdates. */
export interface NodeProfile {
  traits: MachineTraits;
  hasCgroupV1: boolean;
}

/** All that a plan needs to know of a node, taken in one round trip. */
export interface NodeFacts extends NodeProfile {
  /** By path. Empty files count as missing. */
  checksums: Map<string, string>;
  receipts: Map<string, string>;
  /** The installed binaries that are in use: for those that are linked to, where the links lead. */
  programs: Set<string>;
  activeUnits: Set<string>;
  enabledUnits: Set<string>;
  /** Their reconfiguration was interrupted, so they may run with old settings. */
  unitsToRestart: Set<string>;
  /** Image name to the archive label on it. `undefined` while containerd does not respond. */
  images: Map<string, string | undefined> | undefined;
  /** As "<CIDR> via <address>". */
  routes: Set<string>;
  hasNftTable: boolean;
  /** How many of Launchway's rules iptables has in its FORWARD chain. A firewall's reload may flush them. */
  forwardRules: number;
  /** The image's tag for each static pod, and the version of the kubelet that Launchway's unit starts. */
  versions: Map<string, string>;
  kubeletFlags: string;
  /** The files' text, or empty. */
  kubeletConfiguration: string;
  manifests: Record<Component, string>;
  /** The ports that Kubernetes itself listens on, as against a program that has taken one. */
  listening: Set<number>;
  /** How often the container of each static pod has been restarted. */
  restarts: Map<string, number | undefined>;
  hasEtcdData: boolean;
  /** By path. */
  certificates: Map<string, X509Certificate | undefined>;
  /** The configuration on disk and the one that the host came with, and the files marked OPTIONAL_MARK. */
  containerd: { live: string; hostsOwn: string; optionalFiles: string[] };
  containerdProcess: ContainerdProcess;
}

const WATCHED_PATHS = [
  [KUBERNETES, CONTAINERD, CNI_NETWORKS, OWN, UNITS, KUBELET_SERVING.cert, KUBELET_SERVING.key],
  ['config.yaml', 'instance-config.yaml', 'kubeadm-flags.env'].map((name) => `${KUBELET_HOME}/${name}`),
].flat();
const WATCHED_UNITS = ['containerd', 'kubelet', ROUTES_UNIT, JOIN_TOKEN_UNIT];

const QUESTIONS = {
  // While a node boots, its units would look stopped.
  boot: sh`timeout 10 systemctl is-system-running --wait || :`,
  jobs: sh`systemctl list-jobs --no-legend || :`,
  checksums: sh`find ${WATCHED_PATHS} -type f -size +0 -exec sha256sum {} + 2>/dev/null || :`,
  receipts: sh`grep -H . ${RECEIPTS}/* /dev/null || :`,
  programs: sh`
    for path in {/usr/local,/opt}/bin/{kube{adm,ctl},ctr} ${CNI_BIN}/bridge ${INSTALLED}/runc-*/runc; do
      [ ! -e "$path" ] || readlink "$path" || echo "$path"
    done
    printf '%s\\n' ${INSTALLED}/*/kubelet`,
  versions: sh`grep -sHE '^ +image: |^ExecStart=' ${MANIFESTS}/*.yaml ${UNITS}/kubelet.service || :`,
  kubeletFlags: sh`cat ${KUBELET_HOME}/kubeadm-flags.env 2>/dev/null || :`,
  kubeletConfiguration: sh`cat ${KUBELET_HOME}/config.yaml 2>/dev/null || :`,
  manifests: sh`for path in ${COMPONENTS.map(manifestPath)}; do base64 --wrap 0 "$path" 2>/dev/null || :; echo =; done`,
  active: sh`systemctl is-active ${WATCHED_UNITS} || :`,
  enabled: sh`printf '%s\\n' ${UNITS}/multi-user.target.wants/*`,
  unitsToRestart: sh`printf '%s\\n' ${RESTART_DUE}*`,
  images: sh`! systemctl is-active --quiet containerd || timeout 10 ctr --namespace k8s.io images list || :`,
  routes: sh`ip -4 route show`,
  tables: sh`nft list tables || :`,
  forwardRules: sh`iptables --wait 5 --list-rules FORWARD 2>/dev/null | grep -F -- ${`--comment ${NFT_TABLE} `} || :`,
  listening: sh`ss --listening --tcp --numeric --processes --no-header`,
  logs: sh`${COMPONENTS.map(newestLog)}`,
  etcdLogs: sh`printf '%s\\n' ${ETCD_DATA}/member/wal/*.wal`,
  certificates: CERTIFICATE_QUESTION,
  cgroups: sh`[ -e /sys/fs/cgroup/cgroup.controllers ] || echo v1`,
  liveContainerd: sh`cat ${CONTAINERD_CONFIG} 2>/dev/null || :`,
  ...CONTAINERD_PROCESS_QUESTIONS,
  optionalFiles: sh`grep -rlsxF ${OPTIONAL_MARK} ${[CONTAINERD, OWN, `${UNITS}/containerd.service.d`]} || :`,
};

export async function gatherFacts(machine: Machine, step: Step): Promise<NodeFacts> {
  const { host } = machine;
  const traits = await machine.traits(step);
  const answers = await gather(host, 'gather facts about the node', QUESTIONS, step);
  const [boot = 'starting'] = answers.boot;
  if (boot !== 'running' && boot !== 'degraded') {
    const units = firstCaptures(answers.jobs, /^\s*\d+ (\S+) +\S+ +running/).join(', ');
    throw new NotYet(`systemd on ${host.name} is ${boot}${units && `, and waits for ${units}`}`);
  }

  const [imageHeading, ...imageRows] = answers.images;
  const archiveLabel = new RegExp(`${ARCHIVE_LABEL}=(\\w+)`);

  return {
    traits,
    hasCgroupV1: answers.cgroups.length > 0,
    checksums: readChecksums(answers.checksums),
    receipts: new Map(captures(answers.receipts, /([^/]+):(.*)$/).map(([name = '', text = '']) => [name, text])),
    versions: new Map(
      [/([^/]+)\.yaml: +image: .*:(\S+)$/, new RegExp(`(kubelet)\\.service:ExecStart=${INSTALLED}/([\\d.]+)/`)]
        .flatMap((pattern) => captures(answers.versions, pattern))
        .map(([name = '', version = '']) => [name, version]),
    ),
    kubeletFlags: answers.kubeletFlags.join('\n'),
    kubeletConfiguration: answers.kubeletConfiguration.join('\n'),
    manifests: Object.fromEntries(
      COMPONENTS.map((name, at) => [name, Buffer.from(answers.manifests[at] ?? '', 'base64').toString()]),
    ) as NodeFacts['manifests'],
    programs: new Set(answers.programs),
    activeUnits: new Set(WATCHED_UNITS.filter((_, index) => answers.active[index] === 'active')),
    enabledUnits: new Set(firstCaptures(answers.enabled, /([^/]+)\.service$/)),
    unitsToRestart: new Set(answers.unitsToRestart.map((path) => path.slice(RESTART_DUE.length))),
    images: imageHeading
      ? new Map(imageRows.map((row) => [row.split(' ', 1)[0] ?? '', archiveLabel.exec(row)?.[1]]))
      : undefined,
    routes: new Set(firstCaptures(answers.routes, /^(\S+ via \S+)/)),
    hasNftTable: answers.tables.includes(`table ip ${NFT_TABLE}`),
    forwardRules: answers.forwardRules.length,
    listening: new Set(firstCaptures(answers.listening, /:(\d+)\s.*"(?:etcd|kubelet|kube-.*?)"/).map(Number)),
    restarts: new Map(COMPONENTS.map((name) => [name, restartsFrom(answers.logs, name)])),
    hasEtcdData: answers.etcdLogs.length > 0,
    certificates: readCertificates(answers.certificates),
    containerd: {
      live: answers.liveContainerd.join('\n'),
      hostsOwn: answers.hostsContainerd.join('\n'),
      optionalFiles: answers.optionalFiles,
    },
    containerdProcess: readContainerdProcess(answers),
  };
}

/** A log file is named after the restart count. */
function restartsFrom(logs: string[], component: Component): number | undefined {
  const count = /(\d+)\.log$/.exec(logs.find((path) => path.includes(`/${component}/`)) ?? '')?.[1];
  return count === undefined ? undefined : Number(count);
}

export function unitDrift(facts: NodeFacts, unit: string): string | undefined {
  if (!facts.activeUnits.has(unit)) return `${unit} is not running`;
  if (facts.unitsToRestart.has(unit)) return `${unit} has not been restarted since its settings changed`;
  return facts.enabledUnits.has(unit) ? undefined : `${unit} would not start at boot`;
}
