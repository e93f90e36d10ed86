import { CERTIFICATE_QUESTION } from '../../host/certificates.ts';
import {
  API_PROXY,
  BRIDGE,
  CNI_NETWORKS,
  COMPONENTS,
  ETCD_DATA,
  KUBELET_HOME,
  MANIFESTS,
  manifestPath,
  NODE_LOCK,
  OWN,
  PKI,
  RECEIPTS,
  VIRTUAL_IP,
} from '../../host/layout.ts';
import { type Script, sh } from '../../host/shell.ts';

// The read-only commands that collect evidence on a node. None of them needs the API server.

export const UNITS = ['containerd', 'kubelet'] as const;
const STATIC_PODS = [...COMPONENTS, API_PROXY, VIRTUAL_IP] as const;
export type StaticPod = (typeof STATIC_PODS)[number];

export const LONGEST_LINE = 2000;
const JOURNAL_LINES = 25;
const HEAD_LINES = 5;
const TAIL_LINES = 15;

/** Prints the newest log file of a static pod's container. It is named after the restart count. */
export function newestLog(container: string): Script {
  return sh`ls -t /var/log/pods/kube-system_*/${container}/*.log /dev/null | { grep -m1 'log$' || :; }`;
}

/** Both ends of the file in `$log`: a program that refuses a flag says so first, and then prints pages of usage. */
export const LOG_ENDS: Script = sh`{ head -n -${TAIL_LINES} "$log" | head -n ${HEAD_LINES}; tail -n ${TAIL_LINES} "$log"; } | cut -b ${`1-${LONGEST_LINE}`}`;

/** Prefixes a command that a failing disk or systemd could hang, which would block all the others. */
const WITH_TIMEOUT = sh`timeout 5`;

/** These apply to any machine, so preflight runs them too. */
export const HOST_QUESTIONS: Record<string, Script> = {
  clock: sh`date +%s`,
  identity: sh`
    echo machine-id "$(cat /etc/machine-id)"
    systemd-detect-virt --container --quiet || echo product_uuid "$(cat /sys/class/dmi/id/product_uuid)"`,
  disks: sh`${WITH_TIMEOUT} df -k --output=avail,itotal,iavail,target /etc /opt /var/log /var/lib /var/lib/containerd ${[KUBELET_HOME, ETCD_DATA]}`,
  links: sh`ip -oneline link show | grep -vE '^[0-9]+: veth[0-9a-f]{8}@'`,
  ownAddresses: sh`ip -4 -oneline address show`,
  listeners: sh`ss --listening --tcp --numeric --processes --no-header`,
  owner: sh`cat ${OWN}/cluster`,
};

export const NODE_QUESTIONS: Record<string, Script> = {
  ...HOST_QUESTIONS,
  lock: sh`[ ! -e ${NODE_LOCK} ] || flock --shared --nonblock ${NODE_LOCK} true || echo held`,
  routes: sh`ip -4 route show`,
  forwarding: sh`cat /proc/sys/net/ipv4/ip_forward`,
  tables: sh`${WITH_TIMEOUT} nft list tables`,
  bridgeFilter: sh`[ ! -e /sys/class/net/${BRIDGE} ] || cat /proc/sys/net/bridge/bridge-nf-call-iptables || echo 0`,
  // A user's pod may run an etcd too, but in a network of its own.
  processes: sh`ps -o etimes=,comm= -p "$(pgrep -d, --ns $$ --nslist net '^(kube|etcd$|containerd$|haproxy$|keepalived$)')"`,
  files: sh`find ${[MANIFESTS, RECEIPTS, CNI_NETWORKS, PKI]} -type f -size +0 -printf '%Ts %p\\n'`,
  certificates: CERTIFICATE_QUESTION,
  cri: sh`! ${WITH_TIMEOUT} systemctl is-active --quiet containerd || timeout 8 ctr plugins list | grep -E '^TYPE|\\bcri\\b' || echo no answer`,
  ...Object.fromEntries(UNITS.flatMap(unitQuestions)),
  ...Object.fromEntries(STATIC_PODS.flatMap(logQuestions)),
};

export function journalQuestion(unit: string): Script {
  return sh`${WITH_TIMEOUT} journalctl --unit ${unit} --lines ${JOURNAL_LINES} --output cat --quiet | cut -b ${`1-${LONGEST_LINE}`}`;
}

function unitQuestions(unit: string): [string, Script][] {
  return [
    [`unit ${unit}`, sh`${WITH_TIMEOUT} systemctl show --property LoadState,ActiveState,SubState,NRestarts ${unit}`],
    [`journal ${unit}`, journalQuestion(unit)],
  ];
}

/** The first line of each output is the log's time and path. */
function logQuestions(pod: StaticPod): [string, Script][] {
  const attempt = (rank: number): Script => sh`
    [ -e ${manifestPath(pod)} ] && log=$(${newestLog(pod)}) && [ -n "$log" ] &&
      log=$(ls -t "\${log%/*}"/*.log | sed -n ${`${rank}p`}) && stat -c '%Y %n' "$log" && ${LOG_ENDS}`;
  return [
    [`log ${pod}`, attempt(1)],
    [`earlier log ${pod}`, attempt(2)],
  ];
}

/** Lets each command fail on its own, keeping whatever it printed. */
export function tolerant(questions: Record<string, Script>): Record<string, Script> {
  return Object.fromEntries(
    Object.entries(questions).map(([name, script]) => [name, sh`{ ${script}\n} 2>/dev/null || :`]),
  );
}

const PATH_SECONDS = 3;

/** Tries all the "host:port" targets at once. Each line is a target, and then "open" or the error. */
export function pathQuestion(targets: string[]): Script {
  const connect = sh`if command -v socat >/dev/null; then socat /dev/null "TCP:$0"; else : <>"/dev/tcp/\${0%:*}/\${0##*:}"; fi`;
  return sh`
    for target in ${targets}; do
      if said=$(timeout ${PATH_SECONDS} bash -c ${connect.text} "$target" 2>&1); then echo "$target" open
      else said=\${said##*: }; echo "$target" "\${said:-no answer}"; fi &
    done; wait`;
}
