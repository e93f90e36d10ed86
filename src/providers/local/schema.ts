import { z } from 'zod';
import { filePath, port } from '../../config/fields.ts';
import {
  controlPlaneCount,
  controlPlaneSection,
  workerCount,
  workerPool,
  workersSection,
} from '../../config/sections/machines.ts';
import { baseSchema, platformType } from '../../driver/schema.ts';
import { mountPoint } from './mount-point.ts';

const engine = z.enum(['podman', 'docker']);

const publishedPort = z.strictObject({
  host: port.describe('The port on 127.0.0.1 of this machine.'),
  node: port.describe('The NodePort or host port to forward to, on any node that responds.'),
  protocol: z
    .enum(['tcp', 'udp'])
    .optional()
    .meta({ description: 'To publish both, list the port twice.', default: 'tcp' }),
});

const mount = z.strictObject({
  host: filePath.describe('A folder or file on this machine.'),
  node: mountPoint.describe('Its path on every node, for a hostPath volume.'),
  readOnly: z.boolean().default(false).describe('Whether nodes and pods are kept from writing to it.'),
});

export const localSchema = baseSchema.extend({
  platform: z.strictObject({
    type: platformType('local'),
    engine: engine.optional().describe('The container engine. Defaults to the first of these that is usable.'),
    ports: z.array(publishedPort).default([]).describe("Ports to publish, besides the API server's."),
    mounts: z.array(mount).optional().describe('Folders and files of this machine that every node sees.'),
    registry: z
      .strictObject({ port: port.describe('This machine and the nodes both know the registry as `localhost:PORT`.') })
      .optional()
      .describe('Runs a container registry for the cluster.'),
    loadBalancer: z
      .boolean()
      .optional()
      .describe(
        'Whether Services of type LoadBalancer answer on 127.0.0.1. On in a new cluster, unless it has `metallb`.',
      ),
    defaultStorage: z
      .boolean()
      .optional()
      .describe('Whether PVCs get a folder on their node by default. On in a new cluster, unless it has `local-path`.'),
    inheritProxy: z
      .boolean()
      .optional()
      .describe("Whether nodes use this machine's proxy variables when `proxy` is not set. On in a new cluster."),
  }),
  controlPlane: controlPlaneSection.extend({ count: controlPlaneCount }).prefault({}),
  workers: workersSection(
    workerPool.extend({
      count: workerCount.describe('How many nodes the pool has. They are named `<name>-1`, `<name>-2` and so on.'),
    }),
  ),
});

/** Launchway's defaults as they were when the cluster was created. Each is off if it is absent. */
export const localDefaults = z
  .strictObject({ loadBalancer: z.boolean(), inheritProxy: z.boolean(), ptp: z.boolean() })
  .partial();

export const localRecord = z.strictObject({
  type: z.literal('local'),
  engine,
  engineId: z.string(),
  apiPort: z.int(),
  subnet: z.cidrv4(),
  defaults: localDefaults.optional(),
});

export type LocalSpec = z.output<typeof localSchema>;
export type LocalRecord = z.output<typeof localRecord>;
