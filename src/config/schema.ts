import { z } from 'zod';
import { cidr, dnsLabel, kubernetesVersion, labelKey, labelValue, rule } from './fields.ts';
import { DEFAULT_MINOR, SUPPORTED_MINORS } from './versions.ts';

export const MAX_WORKERS = 200;

/** These are applied when the lock file is made, not here, so that changing them moves no cluster. */
export const PINNED_DEFAULTS = {
  plugin: 'routed',
  podCidr: '10.244.0.0/16',
  serviceCidr: '10.96.0.0/12',
  source: 'upstream',
} as const;

/** Keys that have a meaning set aside for them, and so get a better answer than "unknown". */
export const RESERVED_KEYS = ['api', 'components', 'gitops', 'proxy'];

const port = z.int().min(1).max(65535);

export const publishedPort = z.strictObject({
  host: port.describe('The port on 127.0.0.1 of this machine.'),
  node: port.describe('The NodePort or host port to forward to, on any node that answers.'),
});

const localPlatform = z.strictObject({
  type: z.literal('local').describe('Nodes are containers on this machine.'),
  engine: z
    .enum(['podman', 'docker'])
    .optional()
    .describe('The container engine. Left out, the first of these that is usable.'),
  ports: z.array(publishedPort).default([]).describe('TCP ports to publish, besides the API.'),
});

const taint = z.strictObject({
  key: labelKey.describe('The key that tolerations match.'),
  value: labelValue.optional().describe('The value that tolerations match.'),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).describe('What happens to other pods.'),
});

export const workerCount = z.int().min(0).max(MAX_WORKERS).default(1);

const workerPool = z.strictObject({
  name: dnsLabel(24).describe('Its nodes are named `<name>-1`, `<name>-2` and so on.'),
  count: workerCount.describe('How many nodes the pool has.'),
  labels: z.record(labelKey, labelValue).default({}).describe('Labels for each node of the pool.'),
  taints: z.array(taint).default([]).describe('Taints for each node of the pool.'),
});

export const controlPlaneCount = z
  .int()
  .check(
    rule((count: number) => {
      if (count === 1 || count === 3) return undefined;
      const even = count > 0 && count % 2 === 0;
      const why = even ? 'an even number, which survives no more failures than one fewer' : 'not 1 or 3';
      return { code: 'control-plane-count', cause: `is ${count}, ${why}`, fix: 'write 1 or 3' };
    }),
  )
  .meta({ enum: [1, 3] })
  .default(1);

export const podCidr = cidr(PINNED_DEFAULTS.podCidr, 8, 24);
export const serviceCidr = cidr(PINNED_DEFAULTS.serviceCidr, 12, 28);
export const networkPlugin = z.enum(['routed']);
export const artifactSource = z.enum(['upstream', 'packages', 'bundle']);

export const clusterSchema = z
  .strictObject({
    apiVersion: z.literal('launchway/v1').describe('The version of this format.'),
    kind: z.literal('Cluster').describe('What the file describes.'),
    name: dnsLabel(32).describe('Names the state folder and everything that is made.'),
    kubernetes: z
      .strictObject({
        version: kubernetesVersion.optional().meta({
          description: `${SUPPORTED_MINORS.join(' or ')}, with or without a patch number. The lock file holds the patch.`,
          type: ['string', 'number'],
          default: DEFAULT_MINOR,
        }),
      })
      .prefault({}),
    platform: localPlatform,
    controlPlane: z
      .strictObject({ count: controlPlaneCount.describe('Its nodes are named `cp-1`, `cp-2` and so on.') })
      .prefault({}),
    workers: z.array(workerPool).default([]).describe('Pools of workers. With none, control planes run workloads.'),
    network: z
      .strictObject({
        plugin: networkPlugin.optional().meta({
          description: 'A bridge on each node and routes between nodes. It enforces no NetworkPolicy.',
          default: PINNED_DEFAULTS.plugin,
        }),
        podCidr: podCidr.optional().meta({
          description: 'Addresses for pods; each node takes a /24.',
          default: PINNED_DEFAULTS.podCidr,
        }),
        serviceCidr: serviceCidr
          .optional()
          .meta({ description: 'Addresses for Services.', default: PINNED_DEFAULTS.serviceCidr }),
      })
      .prefault({}),
    artifacts: z
      .strictObject({
        source: artifactSource.optional().meta({
          description: 'Where programs and images come from. This version can apply only `packages`.',
          default: PINNED_DEFAULTS.source,
        }),
        images: z
          .array(z.string().min(1))
          .default([])
          .describe('Image archives (Docker or OCI, plain or gzipped) to load on every node.'),
      })
      .prefault({}),
    state: z
      .strictObject({
        type: z.literal('local').describe('State lives in `.launchway/<name>/` beside this file.'),
      })
      .optional(),
    protect: z.boolean().default(false).describe('Makes `destroy` refuse.'),
  })
  .meta({ title: 'Launchway cluster file' });

export type ClusterSpec = z.output<typeof clusterSchema>;
export type Taint = z.output<typeof taint>;

/** Top-level keys with this prefix are ignored. They are a place to define YAML anchors. */
export const EXTENSION_PREFIX = 'x-';

export function clusterJsonSchema(): z.core.JSONSchema.JSONSchema {
  return {
    ...z.toJSONSchema(clusterSchema, { io: 'input' }),
    patternProperties: { [`^${EXTENSION_PREFIX}`]: {} },
  };
}
