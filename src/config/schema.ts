import { z } from 'zod';
import { cidr, dnsLabel } from './fields.ts';
import { apiSection } from './sections/api.ts';
import { artifactsSection, DEFAULT_SOURCE, proxySection, registry } from './sections/artifacts.ts';
import { component, componentsSection, gitopsSection } from './sections/components.ts';
import { kubernetesSection } from './sections/kubernetes.ts';
import { controlPlaneSection, type PoolMembers, workerPool, workersSection } from './sections/machines.ts';
import { backupSection, maintenanceSection } from './sections/maintenance.ts';
import { stateSection } from './sections/state.ts';

/** Applied when the lock file is created, not by the schema, so that a new default changes no existing cluster. */
export const PINNED_DEFAULTS = {
  plugin: 'routed',
  podCidr: '10.244.0.0/16',
  serviceCidr: '10.96.0.0/12',
  source: DEFAULT_SOURCE,
} as const;

export const podCidr = cidr(PINNED_DEFAULTS.podCidr, 8, 24);
export const serviceCidr = cidr(PINNED_DEFAULTS.serviceCidr, 12, 28);
export const networkPlugin = z.enum(['routed', 'cilium', 'calico', 'flannel', 'none']);

export const networkSection = z.strictObject({
  plugin: networkPlugin.optional().meta({
    description: 'The CNI plugin. `routed` uses static routes. `none` installs no CNI.',
    default: PINNED_DEFAULTS.plugin,
  }),
  policyController: z
    .enum(['kube-network-policies', 'external', 'none'])
    .optional()
    .describe(
      'What enforces NetworkPolicy if the CNI plugin does not; `external` is your own. A new `routed` cluster gets kube-network-policies.',
    ),
  podCidr: podCidr
    .optional()
    .meta({ description: 'The pod CIDR. Each node takes a /24 of it.', default: PINNED_DEFAULTS.podCidr }),
  serviceCidr: serviceCidr.optional().meta({ description: 'The Service CIDR.', default: PINNED_DEFAULTS.serviceCidr }),
});

/** Container names and host names have the cluster's name in them. */
export const LONGEST_NAME = 32;

/** The keys that the platforms share. Each provider extends them into its own schema for the whole file. */
export const commonSchema = z.strictObject({
  apiVersion: z.literal('launchway/v1').describe('The version of this format.'),
  kind: z.literal('Cluster').describe('What the file describes.'),
  name: dnsLabel(LONGEST_NAME).describe('The cluster name, used for its state and all its resources.'),
  kubernetes: kubernetesSection.prefault({}),
  platform: z.object({ type: z.string() }),
  controlPlane: controlPlaneSection.prefault({}),
  workers: workersSection(workerPool),
  network: networkSection.prefault({}),
  api: apiSection.prefault({}),
  artifacts: artifactsSection.prefault({}),
  registries: z
    .array(registry)
    .default([])
    .describe('Registry mirrors and credentials, for system and workload images.'),
  proxy: proxySection.prefault({}),
  components: componentsSection(component),
  gitops: gitopsSection.optional(),
  maintenance: maintenanceSection.prefault({}),
  backup: backupSection.optional(),
  state: stateSection.optional(),
  protect: z.boolean().optional().describe('Deletion protection: `destroy` is refused until `false` is applied.'),
});

type Common = z.output<typeof commonSchema>;

/** A cluster file of any platform, as code outside its provider sees it. */
export interface ClusterSpec extends Common {
  controlPlane: Common['controlPlane'] & PoolMembers;
  workers: (Common['workers'][number] & PoolMembers)[];
}

export interface ClusterFile<Spec = ClusterSpec> {
  /** Absolute. */
  path: string;
  /** Paths in it are absolute. */
  spec: Spec;
}

/** Top-level keys with this prefix are ignored. They are a place to define YAML anchors. */
export const EXTENSION_PREFIX = 'x-';
