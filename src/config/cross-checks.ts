import { z } from 'zod';
import { countSlash24s, overlaps } from './cidr.ts';
import { dotted, type Problem } from './explain.ts';
import { controlPlaneCount, MAX_WORKERS, PINNED_DEFAULTS, podCidr, serviceCidr, workerCount } from './schema.ts';
import type { Path } from './yaml-source.ts';

const listOf = <T>(item: z.ZodType<T>): z.ZodType<(T | undefined)[]> =>
  z.array(item.optional().catch(undefined)).catch([]);

/** Only the fields that these checks read, each allowed to be wrong, so one mistake hides no other. */
const lenient = z
  .object({
    controlPlane: z.object({ count: controlPlaneCount }).catch({ count: 1 }),
    workers: listOf(
      z.object({
        name: z.string().optional().catch(undefined),
        count: workerCount.catch(0),
        taints: listOf(z.object({ key: z.string(), effect: z.string() })),
      }),
    ),
    network: z
      .object({
        podCidr: podCidr.default(PINNED_DEFAULTS.podCidr).nullable().catch(null),
        serviceCidr: serviceCidr.default(PINNED_DEFAULTS.serviceCidr).nullable().catch(null),
      })
      .catch(PINNED_DEFAULTS),
    platform: z.object({ ports: listOf(z.object({ host: z.number() })) }).catch({ ports: [] }),
  })
  .optional()
  .catch(undefined);

type Draft = NonNullable<z.output<typeof lenient>>;

/** Mistakes that lie between fields. */
export function crossCheck(value: unknown): Problem[] {
  const draft = lenient.parse(value);
  if (!draft) return [];
  const { workers, platform } = draft;
  return [
    ...repeats(['workers'], 'name', workers, (pool) => pool.name),
    ...repeats(['platform', 'ports'], 'host', platform.ports, (port) => String(port.host)),
    ...workers.flatMap((pool, index) =>
      repeats(['workers', index, 'taints'], 'key', pool?.taints ?? [], ({ key, effect }) => `${key}:${effect}`),
    ),
    ...workers.flatMap((pool, index) => (pool?.name === 'cp' ? poolNamedLikeControlPlanes(index) : [])),
    ...checkCapacity(draft),
  ];
}

function repeats<T>(
  list: Path,
  field: string,
  items: (T | undefined)[],
  identify: (item: T) => string | undefined,
): Problem[] {
  const firstAt = new Map<string, number>();
  return items.flatMap((item, index) => {
    const identity = item && identify(item);
    if (identity === undefined) return [];
    const first = firstAt.get(identity) ?? index;
    firstAt.set(identity, first);
    if (first === index) return [];
    const cause = `${identity} is already used by ${dotted([...list, first])}`;
    return {
      code: 'name-duplicate',
      path: [...list, index, field],
      cause,
      fix: 'change or remove one of them',
    };
  });
}

function poolNamedLikeControlPlanes(index: number): Problem {
  return {
    code: 'name-duplicate',
    path: ['workers', index, 'name'],
    cause: 'a pool named cp would give its nodes the names of the control planes',
    fix: 'choose another name',
  };
}

function checkCapacity({ controlPlane, workers, network }: Draft): Problem[] {
  const problems: Problem[] = [];
  const workerTotal = workers.reduce((sum, pool) => sum + (pool?.count ?? 0), 0);
  if (workerTotal > MAX_WORKERS) {
    const cause = `the pools have ${workerTotal} workers, and the limit is ${MAX_WORKERS}`;
    problems.push({ path: ['workers'], part: 'key', cause, fix: 'lower their counts' });
  }
  const { podCidr: pods, serviceCidr: services } = network;
  const nodes = controlPlane.count + workerTotal;
  if (pods && workerTotal <= MAX_WORKERS && countSlash24s(pods) < nodes) {
    problems.push({
      code: 'cidr-invalid',
      path: ['network', 'podCidr'],
      cause: `${pods} is too small for ${nodes} nodes, which take a /24 each`,
      fix: `use a /${24 - Math.ceil(Math.log2(nodes))} or wider`,
    });
  }
  if (pods && services && overlaps(pods, services)) {
    problems.push({
      code: 'cidr-overlap',
      path: ['network', services === PINNED_DEFAULTS.serviceCidr ? 'podCidr' : 'serviceCidr'],
      cause: `the pod range ${pods} overlaps the Service range ${services}`,
      fix: `keep them apart, as ${PINNED_DEFAULTS.podCidr} and ${PINNED_DEFAULTS.serviceCidr} are`,
    });
  }
  return problems;
}
