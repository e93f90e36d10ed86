import { newestLog, restartsFrom } from '../diagnosis/node-evidence.ts';
import { NotYet } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import { gather, type Host } from '../host/host.ts';
import { sh } from '../host/shell.ts';
import {
  ARCHIVE_LABEL,
  BIN,
  ETCD_DATA,
  KUBELET_CERTIFICATE,
  KUBELET_HOME,
  NFT_TABLE,
  OWN,
  RECEIPTS,
  ROUTES_UNIT,
  UNITS,
} from './layout.ts';

/** All that a plan needs to know of a node, taken in one round trip. */
export interface Survey {
  /** By path. Empty files count as missing. */
  checksums: Map<string, string>;
  receipts: Map<string, string>;
  /** Where the links in BIN lead. */
  programs: Set<string>;
  activeUnits: Set<string>;
  enabledUnits: Set<string>;
  /** Image name to the archive label on it. `undefined` while containerd does not answer. */
  images: Map<string, string | undefined> | undefined;
  /** As "<range> via <address>". */
  routes: Set<string>;
  hasNftTable: boolean;
  /** The ports that Kubernetes itself listens on, as against a program that has taken one. */
  listening: Set<number>;
  /** How often the container of each static pod has been restarted. */
  restarts: Map<string, number | undefined>;
  hasEtcdData: boolean;
  kubeletCertificate: string;
}

const WATCHED_PATHS = [
  ['/etc/kubernetes', '/etc/containerd', '/etc/cni/net.d', OWN, UNITS],
  ['config.yaml', 'instance-config.yaml', 'kubeadm-flags.env'].map((name) => `${KUBELET_HOME}/${name}`),
].flat();
const WATCHED_UNITS = ['containerd', 'kubelet', ROUTES_UNIT];
const STATIC_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

const QUESTIONS = {
  // While a node boots, its units would look stopped.
  boot: sh`timeout 10 systemctl is-system-running --wait || :`,
  checksums: sh`find ${WATCHED_PATHS} -type f -size +0 -exec sha256sum {} + 2>/dev/null || :`,
  receipts: sh`grep -H . ${RECEIPTS}/* /dev/null || :`,
  programs: sh`readlink -e ${BIN}/kube{adm,let,ctl} || :`,
  active: sh`systemctl is-active ${WATCHED_UNITS} || :`,
  enabled: sh`printf '%s\\n' ${UNITS}/multi-user.target.wants/*`,
  images: sh`! systemctl is-active --quiet containerd || timeout 10 ctr --namespace k8s.io images list || :`,
  routes: sh`ip -4 route show`,
  tables: sh`nft list tables`,
  listening: sh`ss --listening --tcp --numeric --processes --no-header`,
  logs: sh`${STATIC_PODS.map(newestLog)}`,
  etcdLogs: sh`printf '%s\\n' ${ETCD_DATA}/member/wal/*.wal`,
  kubeletCertificate: sh`sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' ${KUBELET_CERTIFICATE} 2>/dev/null || :`,
};

export async function takeSurvey(host: Host, step: Step): Promise<Survey> {
  const answers = await gather(host, 'survey the node', QUESTIONS, step);
  const [boot = 'starting'] = answers.boot;
  if (boot !== 'running' && boot !== 'degraded') throw new NotYet(`systemd on ${host.name} is ${boot}`);

  const captures = (lines: string[], pattern: RegExp): string[][] =>
    lines.flatMap((line) => [pattern.exec(line)?.slice(1)].filter((groups) => groups !== undefined));
  const firsts = (lines: string[], pattern: RegExp): string[] => captures(lines, pattern).flat();
  const [imageHeading, ...imageRows] = answers.images;
  const archiveLabel = new RegExp(`${ARCHIVE_LABEL}=(\\w+)`);

  return {
    checksums: new Map(captures(answers.checksums, /^(\w+) {2}(.*)$/).map(([sum = '', path = '']) => [path, sum])),
    receipts: new Map(captures(answers.receipts, /([^/]+):(.*)$/).map(([name = '', text = '']) => [name, text])),
    programs: new Set(answers.programs),
    activeUnits: new Set(WATCHED_UNITS.filter((_, index) => answers.active[index] === 'active')),
    enabledUnits: new Set(firsts(answers.enabled, /([^/]+)\.service$/)),
    images: imageHeading
      ? new Map(imageRows.map((row) => [row.split(' ', 1)[0] ?? '', archiveLabel.exec(row)?.[1]]))
      : undefined,
    routes: new Set(firsts(answers.routes, /^(\S+ via \S+)/)),
    hasNftTable: answers.tables.includes(`table ip ${NFT_TABLE}`),
    listening: new Set(firsts(answers.listening, /:(\d+)\s.*"(?:etcd|kube-.*?)"/).map(Number)),
    restarts: new Map(
      STATIC_PODS.map((name) => [name, restartsFrom(answers.logs.find((path) => path.includes(`/${name}/`)))]),
    ),
    hasEtcdData: answers.etcdLogs.length > 0,
    kubeletCertificate: answers.kubeletCertificate.join('\n'),
  };
}

export function unitDrift(survey: Survey, unit: string): string | undefined {
  if (!survey.activeUnits.has(unit)) return `${unit} is not running`;
  return survey.enabledUnits.has(unit) ? undefined : `${unit} would not start at boot`;
}
