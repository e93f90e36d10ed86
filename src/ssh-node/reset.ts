import { posix } from 'node:path';
import {
  BRIDGE,
  CNI_FILE,
  CNI_NETWORKS,
  CONTAINERD_DROP_IN,
  CONTAINERD_LAST_DROP_IN,
  ETCD_DATA,
  INCOMING,
  INSTALLED,
  KEPT,
  KUBELET_HOME,
  KUBERNETES,
  NFT_TABLE,
  OWN,
  POLICY_TABLE,
  ROUTES_SCRIPT,
  ROUTES_UNIT,
  UNITS,
} from '../host/layout.ts';
import { type Script, sh, shellFile } from '../host/shell.ts';
import { RELEASE_VIRTUAL_IP } from '../kubeadm/network/virtual-ip.ts';
import {
  BACKED_UP_FILES,
  BACKED_UP_FOLDERS,
  CONTAINERD_DATA,
  CREATED_FOLDERS,
  CREATED_PARENTS,
  claimLine,
  NOTES,
} from './claim.ts';
import { CLAIM_FILE, FIREWALLS, type Inspection, otherNetworks } from './inspection.ts';
import { RELOAD_NETWORK_MANAGER, SYSTEM_FILES } from './system-files.ts';

/** Resets the host as it was inspected. Does nothing if its claim has changed since. */
export function resetScript(seen: Inspection): Script {
  const { claim, facts } = seen;
  return shellFile(new URL('reset.sh', import.meta.url), {
    claim: claim ? claimLine(claim) : '',
    claim_file: CLAIM_FILE,
    own_folder: OWN,
    kept: KEPT,
    kubelet_home: KUBELET_HOME,
    routes_unit: ROUTES_UNIT,
    host_has_containerd: Boolean(facts.containerd),
    images_note: NOTES.images,
    absent_folders_note: NOTES.absentFolders,
    containerd_note: NOTES.containerdState,
    data_folders: [KUBERNETES, KUBELET_HOME, ETCD_DATA, '/var/log/pods'],
    data_files: [CNI_FILE, `${ETCD_DATA}-discarded`, '/var/lib/launchway-fence'],
    borrowed_files: BACKED_UP_FILES,
    borrowed_folders: BACKED_UP_FOLDERS,
    installed: [
      [INSTALLED, INCOMING, `${UNITS}/${ROUTES_UNIT}.service`, CONTAINERD_DROP_IN, CONTAINERD_LAST_DROP_IN],
      [SYSTEM_FILES.modules, SYSTEM_FILES.sysctls, SYSTEM_FILES.networkd, SYSTEM_FILES.networkManager],
    ].flat(),
    // containerd may have been installed since the claim, for example with Docker.
    made_folders: CREATED_FOLDERS.filter((path) => !facts.containerd || !CONTAINERD_DATA.includes(path)),
    made_parents: CREATED_PARENTS,
    clear_network: clearNetwork(otherNetworks(seen)),
    close_firewalls: sh`${FIREWALLS.map(({ close }) => close())}`,
    reload_network_manager: seen.checksums.has(SYSTEM_FILES.networkManager) ? RELOAD_NETWORK_MANAGER : sh``,
  });
}

/** What a pod network leaves on a host, by name. */
interface Traces {
  links: string[];
  tables: string[];
  /** Matches its lines in the output of iptables-save. */
  rules: string;
  files?: string[];
}

const ROUTED: Traces = {
  links: [BRIDGE, 'kube-ipvs0'],
  tables: [`ip ${NFT_TABLE}`, 'ip kube-proxy', 'ip6 kube-proxy', 'ip cni_hostport', POLICY_TABLE],
  rules: `KUBE-|CNI-(HOSTPORT|DN|SN)|--comment ${NFT_TABLE}`,
};

/** Each is cleared only from a host that has its CNI file. */
const PLUGINS: (Traces & { file: RegExp })[] = [
  {
    file: /cilium/,
    links: ['cilium_host', 'cilium_vxlan', 'cilium_geneve', 'cilium_wg0', 'lxc_health'],
    tables: [],
    rules: 'CILIUM_',
  },
  {
    file: /calico|canal/,
    links: ['vxlan.calico', 'vxlan-v6.calico', 'wireguard.cali', 'wg-v6.cali'],
    tables: ['ip calico', 'ip6 calico'],
    rules: '^(:|-A )cali-|--comment "?cali:',
    files: [`${CNI_NETWORKS}/calico-kubeconfig`],
  },
  {
    file: /flannel|canal/,
    links: ['flannel.1', 'flannel-v6.1', 'flannel-wg', 'flannel-wg-v6'],
    tables: ['ip flannel-ipv4', 'ip6 flannel-ipv6'],
    rules: 'FLANNEL-',
    files: ['/run/flannel'],
  },
];

/** `networks` are other plugins' CNI files. A host had none when it was claimed, so they are the cluster's. */
function clearNetwork(networks: string[]): Script {
  const all = [ROUTED, ...PLUGINS.filter(({ file }) => networks.some((path) => file.test(posix.basename(path))))];
  return shellFile(new URL('clear-network.sh', import.meta.url), {
    routes_script: ROUTES_SCRIPT,
    rule_pattern: all.map(({ rules }) => rules).join('|'),
    tables_note: NOTES.tables,
    links: all.flatMap(({ links }) => links),
    tables: all.flatMap(({ tables }) => tables),
    network_files: [...all.flatMap(({ files = [] }) => files), ...networks],
    release_virtual_ip: RELEASE_VIRTUAL_IP,
  });
}
