// Ports and paths on a node. All but the proxy's port and the folders named launchway are kubeadm's own.

export const COMPONENTS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export type Component = (typeof COMPONENTS)[number];
export const ABOVE_ETCD: Component[] = COMPONENTS.filter((name) => name !== 'etcd');

/** Launchway's own static pods. */
export const API_PROXY = 'api-proxy';
export const VIRTUAL_IP = 'floating-address';

export const PORTS = {
  apiProxy: 7445,
  'kube-apiserver': 6443,
  'kube-controller-manager': 10257,
  'kube-scheduler': 10259,
  kubelet: 10250,
  etcd: 2379,
  etcdPeer: 2380,
  etcdHealth: 2381,
} as const;

/** The API proxy on every node, and kubeadm's `controlPlaneEndpoint`. */
export const NODE_ENDPOINT = `127.0.0.1:${PORTS.apiProxy}`;

export const CLUSTER_DOMAIN = 'cluster.local';

export const KUBERNETES = '/etc/kubernetes';
export const PKI = `${KUBERNETES}/pki`;
export const MANIFESTS = `${KUBERNETES}/manifests`;
/** What kubeadm issues on a control plane: key pairs under PKI, and kubeconfigs. */
export const CERTIFICATES: string[] = [
  ['apiserver', 'apiserver-kubelet-client', 'apiserver-etcd-client', 'front-proxy-client'],
  ['etcd/server', 'etcd/peer', 'etcd/healthcheck-client'],
].flat();
export const KUBECONFIGS: string[] = ['admin', 'controller-manager', 'scheduler'];
export const ENCRYPTION = `${KUBERNETES}/encryption`;
export const API_FILES = `${KUBERNETES}/api`;
export const AUDIT_LOGS = '/var/log/kubernetes';
export const ETCD_DATA = '/var/lib/etcd';
export const KUBELET_HOME = '/var/lib/kubelet';
export const KUBELET_SERVING = { cert: `${KUBELET_HOME}/pki/kubelet.crt`, key: `${KUBELET_HOME}/pki/kubelet.key` };
export const KUBELET_CERTIFICATE = `${KUBELET_HOME}/pki/kubelet-client-current.pem`;
export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';
export const CRI_SOCKET = `unix://${CONTAINERD_SOCKET}`;
export const CONTAINERD = '/etc/containerd';
export const CONTAINERD_CONFIG = `${CONTAINERD}/config.toml`;
export const CNI_BIN = '/opt/cni/bin';
export const CNI_NETWORKS = '/etc/cni/net.d';
export const CNI_FILE = `${CNI_NETWORKS}/10-launchway.conflist`;
export const BRIDGE = 'cni0';
/** The nftables table of kube-network-policies. */
export const POLICY_TABLE = 'inet kube-network-policies';
export const UNITS = '/etc/systemd/system';
export const CONTAINERD_UNIT = `${UNITS}/containerd.service`;
export const CONTAINERD_DROP_IN = `${UNITS}/containerd.service.d/90-launchway.conf`;
/** Sorts after the user's own drop-ins, such as the override.conf of `systemctl edit`. */
export const CONTAINERD_LAST_DROP_IN = `${UNITS}/containerd.service.d/zz-launchway.conf`;

export const OWN = '/etc/launchway';
export const CONTAINERD_ENVIRONMENT = `${OWN}/containerd.env`;
export const CONTAINERD_AUTHORITIES = `${OWN}/authorities/private.pem`;
/** Held by every script that changes the node. */
export const NODE_LOCK = '/run/launchway.lock';
/** With a unit's name after it: exists from before that unit's files are rewritten until it has restarted. */
export const RESTART_DUE = '/run/launchway-restart-';
export const INSTALLED = '/opt/launchway';
export const INCOMING = '/var/lib/launchway';
/** For each manifest that kubeadm wrote: the checksums of what went in and what came out. */
export const RECEIPTS = `${OWN}/receipts`;
/** Copies, under their full paths, of what a host had before it became a node. */
export const KEPT = `${OWN}/kept`;
/** The first line of each file that is there only while the cluster file calls for it. */
export const OPTIONAL_MARK = '# Written by Launchway, which removes it when it is no longer needed.';
/** Each holds the certificate generation (the state's `issue`) at which those certificates were issued. */
export const ISSUE_MARKS = { controlPlane: `${OWN}/issue-control-plane`, kubelet: `${OWN}/issue-kubelet` };
export const ROUTES_UNIT = 'launchway-routes';
export const ROUTES_SCRIPT = `${OWN}/routes.sh`;
export const CNI_TEMPLATE = `${OWN}/cni.template`;
export const JOIN_TOKEN_UNIT = 'launchway-join-token';
export const KEEPALIVED_CONFIG = `${OWN}/floating-address/keepalived.conf`;
export const NFT_TABLE = 'launchway';
/** On an image, the checksum of the archive that it came from. */
export const ARCHIVE_LABEL = 'launchway/archive';

export function manifestPath(component: string): string {
  return `${MANIFESTS}/${component}.yaml`;
}
