import { createPublicKey } from 'node:crypto';
import type { Resource } from '../../engine/resource.ts';
import { type File, firstDrift, writeFiles } from '../../host/files.ts';
import { sh } from '../../host/shell.ts';
import type { KeyPair, Keys } from '../../state/state.ts';
import type { Cluster } from '../cluster.ts';
import { ENCRYPTION_FILE, kubeadmPhases } from '../configuration.ts';
import { PKI } from '../layout.ts';
import type { Node } from '../node.ts';
import { createOrMend } from './drift.ts';

const CERTIFICATES = [
  ['apiserver', 'apiserver-kubelet-client', 'apiserver-etcd-client', 'front-proxy-client'],
  ['etcd/server', 'etcd/peer', 'etcd/healthcheck-client'],
].flat();
const KUBECONFIGS = ['admin', 'controller-manager', 'scheduler'];

/** What kubeadm makes from the authorities, in groups that it will only make whole. */
const ISSUED = [
  ...CERTIFICATES.map((name) => [`${PKI}/${name}.crt`, `${PKI}/${name}.key`]),
  ...KUBECONFIGS.map((name) => [`/etc/kubernetes/${name}.conf`]),
];

/** The cluster's keys come from state. kubeadm makes this node's own, which never leave it. */
export function certificates(cluster: Cluster, node: Node): Resource<Map<string, string>> {
  const shared = sharedFiles(cluster.ledger.state.keys);
  return {
    ...node.resource('certificates', 'programs'),
    async observe(step) {
      const { checksums } = await node.survey(step);
      return ISSUED.flat().some((path) => checksums.has(path)) ? checksums : undefined;
    },
    diff: createOrMend("issue the control plane's certificates", (checksums) => {
      const missing = ISSUED.flat().find((path) => !checksums.has(path));
      return missing ? `${missing} is missing` : firstDrift(shared, checksums);
    }),
    reconcile(checksums, step) {
      const broken = ISSUED.filter((group) => group.some((path) => !checksums?.has(path)));
      const script = sh`
        ${writeFiles(shared)}
        rm -f ${broken.flat()}
        ${kubeadmPhases(cluster, node, ['certs all', ...KUBECONFIGS.map((name) => `kubeconfig ${name}`)])}`;
      return node.change({ purpose: 'issue certificates', script }, step);
    },
  };
}

function sharedFiles(keys: Keys): File[] {
  const pair = (name: string, { cert, key }: KeyPair): File[] => [
    { path: `${PKI}/${name}.crt`, content: cert, mode: '644' },
    { path: `${PKI}/${name}.key`, content: key },
  ];
  const encryption = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [
      {
        resources: ['secrets'],
        providers: [{ secretbox: { keys: [{ name: 'key1', secret: keys.secretsAtRest }] } }],
      },
    ],
  };
  const publicKey = createPublicKey(keys.serviceAccount).export({ type: 'spki', format: 'pem' });
  return [
    ...pair('ca', keys.cluster),
    ...pair('front-proxy-ca', keys.frontProxy),
    ...pair('etcd/ca', keys.etcd),
    { path: `${PKI}/sa.key`, content: keys.serviceAccount },
    { path: `${PKI}/sa.pub`, content: publicKey.toString() },
    { path: ENCRYPTION_FILE, content: JSON.stringify(encryption) },
  ];
}
