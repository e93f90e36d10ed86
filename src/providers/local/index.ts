import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { THIS_ARCHITECTURE } from '../../artifacts/image-archive.ts';
import { repeats, uses } from '../../config/cross-checks.ts';
import { minorOf, minorsOf } from '../../config/versions.ts';
import { CLUSTER_GROUP, NETWORK_GROUP, SOFTWARE_GROUPS, workersGroup } from '../../driver/form.ts';
import { COUNT_QUESTIONS, kubeadmStarterText } from '../../driver/starter.ts';
import { kubeadmProvider } from '../../kubeadm/provider.ts';
import { localRecord, localSchema } from './schema.ts';
import { localSettings } from './settings.ts';

const MACHINES = `platform:
  type: local # each node is a container under Podman or Docker
  # ports:
  #   - { host: 8080, node: 30080 } # 127.0.0.1:8080 forwards to NodePort 30080
  # mounts: [{ host: ./src, node: /src }] # for hostPath volumes
  # registry: { port: 5001 } # push to localhost:5001, and use the same name in pods

controlPlane:
  count: 1 # or 3 for high availability

workers: # without workers, the control plane nodes run your workloads
  - name: general
    count: 2
    # labels: { tier: web }
    # taints: [{ key: dedicated, value: web, effect: NoSchedule }]`;

export const localProvider = kubeadmProvider({
  type: 'local',
  title: 'This machine',
  schema: localSchema,
  unusedKeys: ['api.endpoint', 'api.vip'],
  validate: ({ platform: { ports, mounts = [], registry } }) => [
    ...repeats([
      ...uses(['platform', 'ports'], 'host', ports, ({ host, protocol }) => host + (protocol === 'udp' ? '/udp' : '')),
      { value: registry && String(registry.port), path: ['platform', 'registry', 'port'] },
    ]),
    ...repeats(uses(['platform', 'mounts'], 'node', mounts, ({ node }) => node)),
  ],
  amendSettings: localSettings,
  list: async (step) => (await import('./list.ts')).listClusters(step),
  features: { isSingleMachine: true },
  nodes: {
    machines: ({ platform, components }) => ({
      architectures: [THIS_ARCHITECTURE],
      areContainers: true,
      defaultStorage: {
        asked: platform.defaultStorage,
        isDefault: !components.some(({ use }) => use === 'local-path'),
      },
    }),
  },
  record: { schema: localRecord, changeReason: 'switch to a free port or subnet' },
  connect: async (context, step) => (await import('./infrastructure.ts')).connectToEngine(context, step),
  starter: {
    text: (kubernetes) =>
      kubeadmStarterText(MACHINES, { source: canBuildPackages(kubernetes) ? 'packages' : 'upstream' }),
    questions: COUNT_QUESTIONS,
    nextStep: 'create the cluster',
  },
  form: [
    CLUSTER_GROUP,
    {
      title: 'This machine',
      fields: {
        'controlPlane.count': 'Control planes',
        'platform.engine': 'Container engine',
        'platform.registry.port': 'Registry port',
      },
      lists: [
        {
          title: 'Published ports',
          key: 'platform.ports',
          item: 'port',
          fields: { host: 'Local port', node: 'Node port', protocol: 'Protocol' },
          blank: (number) => ({ host: 8079 + number, node: 30_079 + number }),
        },
        {
          title: 'Mounts',
          key: 'platform.mounts',
          item: 'mount',
          fields: { host: 'Local path', node: 'Path on nodes', readOnly: 'Read-only' },
          blank: (number) => ({ host: '.', node: `/mount-${number}` }),
        },
      ],
    },
    workersGroup({ count: 'Nodes' }),
    NETWORK_GROUP,
    ...SOFTWARE_GROUPS,
  ],
});

function canBuildPackages(kubernetes: string | undefined): boolean {
  if (kubernetes && !minorsOf('packages').includes(minorOf(kubernetes.replace(/^v/i, '')))) return false;
  const folders = (process.env.PATH ?? '').split(delimiter);
  return process.platform === 'linux' && folders.some((folder) => existsSync(join(folder, 'micromamba')));
}
