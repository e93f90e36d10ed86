import type { Architecture } from '../../../artifacts/image-archive.ts';
import type { Taint } from '../../../config/sections/machines.ts';
import type { AwsSpec } from './schema.ts';

// What a cluster file for AWS means, with no call to AWS.

export const DEFAULT_VPC_CIDR = '10.0.0.0/16';
const DEFAULT_DISK_GB = 50;

export interface Shape {
  /** In order of preference. */
  instanceTypes: [string, ...string[]];
  architecture: Architecture;
  diskGb: number;
  image?: string;
}

export interface ScalingPool extends Shape {
  name: string;
  min: number;
  max: number;
  /** At the start. Between `min` and `max`, the size is an autoscaler's to change. */
  count: number;
  spot: boolean;
  labels: Record<string, string>;
  taints: Taint[];
}

/** Graviton families have a "g" right after their generation. Preflight checks this against EC2's data. */
export function architectureOf(instanceType: string): Architecture {
  return /^(a1|[a-z]+\d+g)/.test(instanceType) ? 'arm64' : 'amd64';
}

export function controlPlaneShape({ controlPlane, platform }: AwsSpec): Shape {
  const { instanceType = 't3.medium', diskGb = DEFAULT_DISK_GB } = controlPlane;
  return { instanceTypes: [instanceType], architecture: architectureOf(instanceType), diskGb, image: platform.image };
}

export function scalingPools(spec: AwsSpec): ScalingPool[] {
  const common = controlPlaneShape(spec);
  return spec.workers.map((pool) => {
    const { name, labels, taints, spot = false, diskGb = DEFAULT_DISK_GB } = pool;
    const [first = 't3.large', ...others] = pool.instanceTypes ?? (pool.instanceType ? [pool.instanceType] : []);
    const architecture = architectureOf(first);
    const min = pool.min ?? Math.min(pool.count, pool.max ?? pool.count);
    const max = pool.max ?? Math.max(pool.count, min);
    return {
      name,
      instanceTypes: [first, ...others],
      architecture,
      diskGb,
      image: pool.image ?? (architecture === common.architecture ? common.image : undefined),
      min,
      max,
      count: Math.min(Math.max(pool.count, min), max),
      spot,
      labels,
      taints,
    };
  });
}

export function shapesOf(spec: AwsSpec): Shape[] {
  return [...(spec.controlPlane.count ? [controlPlaneShape(spec)] : []), ...scalingPools(spec)];
}

/** The name by which the cluster's controllers know it. Unlike the cluster's name, it is unique. */
export function clusterIdOf(uid: string): string {
  return `launchway-${uid}`;
}

/** The zone in which the cluster's names are. */
export function zoneNameOf({ platform: { dns } }: AwsSpec): string | undefined {
  return dns?.subdomain ? `${dns.subdomain}.${dns.zone}` : dns?.zone;
}

export const EC2_ARCHITECTURES = { amd64: 'x86_64', arm64: 'arm64' } as const;

/**
 * Jenkins X takes each role to be named `<cluster>-<suffix>`. Its longest suffix has 37 characters, and IAM allows 64,
 * which leaves 26 for the cluster: this many, a dash, and the start of the UID.
 */
const NAME_CHARACTERS = 17;

export function eksNameOf(name: string, uid: string): string {
  return `${name.slice(0, NAME_CHARACTERS).replace(/-+$/, '')}-${uid.slice(0, 8)}`;
}

export function describePool({ min, max, count, instanceTypes, spot }: ScalingPool): string {
  const size = min === max ? count : `${min} to ${max}`;
  return `${size} of ${instanceTypes.join(' or ')}${spot ? ', as Spot Instances' : ''}`;
}
