// Ports and paths on a node. All but the proxy's port and /etc/launchway are kubeadm's own.

export const PORTS = {
  apiProxy: 7445,
  'kube-apiserver': 6443,
  'kube-controller-manager': 10257,
  'kube-scheduler': 10259,
  etcd: 2379,
  etcdPeer: 2380,
} as const;

/** Every node's way to the API, and kubeadm's `controlPlaneEndpoint`. */
export const NODE_ENDPOINT = `127.0.0.1:${PORTS.apiProxy}`;

export const PKI = '/etc/kubernetes/pki';
export const MANIFESTS = '/etc/kubernetes/manifests';
export const ENCRYPTION = '/etc/kubernetes/encryption';
export const ETCD_DATA = '/var/lib/etcd';
export const KUBELET_HOME = '/var/lib/kubelet';
export const KUBELET_CERTIFICATE = `${KUBELET_HOME}/pki/kubelet-client-current.pem`;
export const CRI_SOCKET = 'unix:///run/containerd/containerd.sock';
export const UNITS = '/etc/systemd/system';
export const BIN = '/usr/local/bin';

export const OWN = '/etc/launchway';
/** For each manifest that kubeadm wrote: the checksums of what went in and what came out. */
export const RECEIPTS = `${OWN}/receipts`;
export const ROUTES_UNIT = 'launchway-routes';
export const NFT_TABLE = 'launchway';
/** On an image, the checksum of the archive that it came from. */
export const ARCHIVE_LABEL = 'launchway/archive';

export function manifestPath(component: string): string {
  return `${MANIFESTS}/${component}.yaml`;
}

export function programPath(program: string, version: string): string {
  return `/opt/launchway/${version}/${program}`;
}
