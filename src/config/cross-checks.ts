import { z } from 'zod';
import { contains, countNodeCidrs, overlaps } from '../net/address.ts';
import { dotted, type Problem, when } from './explain.ts';
import { ipAddress } from './fields.ts';
import { PINNED_DEFAULTS, podCidr, serviceCidr } from './schema.ts';
import { checkControlPlaneCount, controlPlaneCount, MAX_WORKERS, workerCount } from './sections/machines.ts';
import type { Path } from './yaml/yaml-source.ts';

const maybe = <T>(field: z.ZodType<T>): z.ZodType<T | undefined> => field.optional().catch(undefined);
const listOf = <T>(item: z.ZodType<T>): z.ZodType<(T | undefined)[]> => z.array(maybe(item)).catch([]);

const hosts = maybe(z.array(maybe(z.object({ name: maybe(z.string()), address: maybe(ipAddress) }))));
const taints = listOf(z.object({ key: z.string(), effect: z.string() }));

/** Only the fields that these checks read, each allowed to be wrong, so that one error hides no other. */
const lenient = maybe(
  z.object({
    controlPlane: z
      .object({ count: controlPlaneCount.catch(1), hosts, taints })
      .catch({ count: 1, hosts: undefined, taints: [] }),
    workers: listOf(
      z.object({ name: maybe(z.string()), count: workerCount.catch(0), max: maybe(z.int()), hosts, taints }),
    ),
    network: z
      .object({
        podCidr: podCidr.default(PINNED_DEFAULTS.podCidr).nullable().catch(null),
        serviceCidr: serviceCidr.default(PINNED_DEFAULTS.serviceCidr).nullable().catch(null),
      })
      .catch(PINNED_DEFAULTS),
    api: maybe(z.object({ vip: maybe(ipAddress) })),
    registries: listOf(z.object({ name: z.string() })),
  }),
);

type Draft = NonNullable<z.output<typeof lenient>>;

/** A value that must be unique, and its path. */
interface Use {
  value: string | undefined;
  path: Path;
}

/** Checks that involve more than one field. */
export function crossCheck(value: unknown): Problem[] {
  const draft = lenient.parse(value);
  if (!draft) return [];
  const { controlPlane, workers, api, registries } = draft;
  const pools = [
    { path: ['controlPlane'], pool: controlPlane },
    ...workers.flatMap((pool, index) => (pool ? { path: ['workers', index], pool } : [])),
  ];
  const ofHosts = (field: 'name' | 'address'): Use[] =>
    pools.flatMap(({ path, pool }) => uses([...path, 'hosts'], field, pool.hosts ?? [], (host) => host[field]));
  const addresses = [...ofHosts('address'), { value: api?.vip, path: ['api', 'vip'] }];
  const distinct = [
    uses(['workers'], 'name', workers, ({ name }) => name),
    uses(['registries'], 'name', registries, ({ name }) => name),
    ...pools.map(({ path, pool }) => uses([...path, 'taints'], 'key', pool.taints, (it) => `${it.key}:${it.effect}`)),
    ofHosts('name'),
    addresses,
  ];
  const clash = 'the nodes of a pool named cp would have the same names as the control plane nodes';
  return [
    ...distinct.flatMap(repeats),
    ...workers.flatMap((pool, index) =>
      when(pool?.name === 'cp' && !pool.hosts, ['workers', index, 'name'], clash, 'rename the pool', 'name-duplicate'),
    ),
    ...checkCounts(draft),
    ...checkCidrs(draft, addresses),
  ];
}

export function uses<T>(
  list: Path,
  field: string,
  items: (T | undefined)[],
  identify: (item: T) => string | undefined,
): Use[] {
  return items.map((item, index) => ({ value: item && identify(item), path: [...list, index, field] }));
}

export function repeats(all: Use[]): Problem[] {
  const firstAt = new Map<string, Path>();
  return all.flatMap(({ value, path }) => {
    if (value === undefined) return [];
    const first = firstAt.get(value);
    firstAt.set(value, first ?? path);
    if (!first) return [];
    const cause = `${value} is already used by ${dotted(first.slice(0, -1))}`;
    return { code: 'name-duplicate', path, cause, fix: 'change or remove one of them' };
  });
}

function checkCounts({ controlPlane, workers, network: { podCidr: pods } }: Draft): Problem[] {
  const controlPlanes = controlPlane.hosts?.length ?? controlPlane.count;
  const workerTotal = workers.reduce((sum, pool) => sum + (pool?.hosts?.length ?? pool?.max ?? pool?.count ?? 0), 0);
  const nodes = controlPlanes + workerTotal;
  const problems: Problem[] = [];
  const uneven = checkControlPlaneCount(controlPlanes);
  if (uneven) {
    const cause = `the number of control plane hosts ${uneven.cause}`;
    problems.push({ ...uneven, path: ['controlPlane', 'hosts'], part: 'key', cause });
  }
  if (workerTotal > MAX_WORKERS) {
    const cause = `the pools have ${workerTotal} workers, and the limit is ${MAX_WORKERS}`;
    problems.push({ path: ['workers'], part: 'key', cause, fix: 'lower their counts' });
  } else if (pods && countNodeCidrs(pods) < nodes) {
    problems.push({
      code: 'cidr-invalid',
      path: ['network', 'podCidr'],
      cause: `${pods} is too small for ${nodes} nodes, which take a /24 each`,
      fix: `use a /${24 - Math.ceil(Math.log2(nodes))} or larger CIDR`,
    });
  }
  return problems;
}

function checkCidrs({ network }: Draft, addresses: Use[]): Problem[] {
  const { podCidr: pods, serviceCidr: services } = network;
  const problems = (['podCidr', 'serviceCidr'] as const).flatMap((key): Problem[] => {
    const range = network[key];
    const inside = addresses.find(({ value }) => range && value && contains(range, value));
    if (!inside) return [];
    const cause = `${inside.value} is inside network.${key}, which is ${range}`;
    const fix = `set network.${key} to a CIDR that your network does not use`;
    return [{ code: 'cidr-overlap', path: inside.path, cause, fix }];
  });
  if (pods && services && overlaps(pods, services)) {
    problems.push({
      code: 'cidr-overlap',
      path: ['network', services === PINNED_DEFAULTS.serviceCidr ? 'podCidr' : 'serviceCidr'],
      cause: `the pod CIDR ${pods} overlaps the Service CIDR ${services}`,
      fix: `use separate CIDRs, such as ${PINNED_DEFAULTS.podCidr} and ${PINNED_DEFAULTS.serviceCidr}`,
    });
  }
  return problems;
}
