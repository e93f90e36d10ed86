import { z } from 'zod';
import { dnsLabel, type Issue, labelKey, labelValue, rule } from '../fields.ts';

export const MAX_WORKERS = 200;
export const LONGEST_POOL_NAME = 24;
const CONTROL_PLANE_COUNTS = [1, 3, 5];

export const taint = z.strictObject({
  key: labelKey.describe('The key that tolerations match.'),
  value: labelValue.optional().describe('The value that tolerations match.'),
  effect: z
    .enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute'])
    .describe('The effect on pods that do not tolerate the taint.'),
});

export const labels = z.record(labelKey, labelValue).default({});

export function checkControlPlaneCount(count: number): Issue | undefined {
  if (CONTROL_PLANE_COUNTS.includes(count)) return undefined;
  const even = count > 0 && count % 2 === 0;
  const why = even ? 'an even number, which adds no fault tolerance to etcd' : 'not 1, 3 or 5';
  return { code: 'control-plane-count', cause: `is ${count}, ${why}`, fix: 'use 1, 3 or 5 control plane nodes' };
}

export const controlPlaneCount = z
  .int()
  .check(rule(checkControlPlaneCount))
  .meta({ enum: CONTROL_PLANE_COUNTS })
  .default(1)
  .describe('How many control plane nodes there are. They are named `cp-1`, `cp-2` and so on.');

export const poolSize = z.int().min(0).max(MAX_WORKERS);
export const workerCount = poolSize.default(1).describe('How many nodes the pool has.');

/** A provider extends these two with the keys that say which machines there are. */
export const controlPlaneSection = z.strictObject({
  labels: labels.describe('Labels for each control plane node.'),
  taints: z.array(taint).optional().describe('Replace the NoSchedule taint that is set when there are workers.'),
});

export const workerPool = z.strictObject({
  name: dnsLabel(LONGEST_POOL_NAME).describe("The pool's name."),
  labels: labels.describe('Labels for each node of the pool.'),
  taints: z.array(taint).default([]).describe('Taints for each node of the pool.'),
});

export function workersSection<Pool extends z.ZodType>(pool: Pool): z.ZodDefault<z.ZodArray<Pool>> {
  return z.array(pool).default([]).describe('Pools of workers. With none, the control plane nodes run workloads.');
}

export type Taint = z.output<typeof taint>;

export interface HostSpec {
  name: string;
  address: string;
  labels: Record<string, string>;
}

/** A pool either lists its hosts or has a number of nodes. */
export interface PoolMembers {
  hosts?: HostSpec[];
  count?: number;
  min?: number;
  max?: number;
}
