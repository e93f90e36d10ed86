import { z } from 'zod';
import { operatingSystem } from './fields.ts';
import { type ClusterSpec, networkPlugin, PINNED_DEFAULTS, podCidr, serviceCidr } from './schema.ts';
import { artifactSource } from './sections/artifacts.ts';
import { defaultMinorOf, factsOf, isLater, minorOf, SUPPORTED_MINORS } from './versions.ts';

const patchVersion = z.string().regex(/^\d+\.\d+\.\d+$/, 'expected a version such as 1.2.3');
const imageTag = z.string().regex(/^\w[\w.-]{0,127}$/, 'expected an image tag');
const debianSuite = z.string().regex(/^[a-z]+$/);

/** Every version and default that shapes a running cluster. */
export const pinsSchema = z.strictObject({
  kubernetes: patchVersion,
  network: z.strictObject({ plugin: networkPlugin, podCidr, serviceCidr }),
  /** Left out, it is nftables. The cluster file's own `kubernetes.kubeProxy.mode` wins. */
  kubeProxyMode: z.enum(['nftables', 'iptables']).optional(),
  source: artifactSource,
  /** The inputs of source `packages`. Debian's revisions float, so that security fixes arrive. */
  packages: z
    .strictObject({
      debian: debianSuite,
      containerd: patchVersion,
      etcd: patchVersion,
      /** Another suite than `debian`, for a newer etcd. */
      etcdFrom: debianSuite.optional(),
      coredns: patchVersion,
    })
    .optional(),
  /** The releases and image tags of source `upstream`. `debian` is the system of nodes that are containers. */
  upstream: z
    .strictObject({
      containerd: patchVersion,
      runc: patchVersion,
      cniPlugins: patchVersion,
      pause: imageTag,
      etcd: imageTag,
      coredns: imageTag,
      haproxy: imageTag,
      busybox: imageTag,
      keepalived: imageTag,
      kubeNetworkPolicies: imageTag.optional(),
      localPath: imageTag.optional(),
      debian: debianSuite,
    })
    .optional(),
  /** This and the next two are the provider's. Machine images, by system, region and architecture. */
  images: z.record(z.string(), z.string().min(1)).optional(),
  /** The disk image that machines get, unless the cluster file has its own. */
  os: z.strictObject({ name: operatingSystem, release: z.string().regex(/^\d[\d.-]*$/) }).optional(),
  /** By add-on and version of Kubernetes. */
  addons: z.record(z.string(), z.string()).optional(),
});

export type Pins = z.output<typeof pinsSchema>;
export type NetworkPlugin = Pins['network']['plugin'];
export type KubeProxyMode = NonNullable<Pins['kubeProxyMode']>;
export type PackagePins = NonNullable<Pins['packages']>;
export type UpstreamPins = NonNullable<Pins['upstream']>;

const DEFAULT_PACKAGES: PackagePins = {
  debian: 'trixie',
  containerd: '1.7.24',
  etcd: '3.5.16',
  coredns: '1.8.4',
};

/** A cluster whose lock file lacks these gets them too, once its file turns the add-on on. */
export const DEFAULT_ADD_ON_TAGS = { kubeNetworkPolicies: 'v1.1.1', localPath: 'v0.0.37' };

/** containerd and HAProxy are long-term branches, and runc is of the branch that this containerd is tested with. */
const DEFAULT_UPSTREAM = {
  containerd: '2.3.6',
  runc: '1.4.4',
  cniPlugins: '1.9.1',
  haproxy: '3.2.22-alpine',
  busybox: '1.37.0',
  keepalived: '2.0.20',
  ...DEFAULT_ADD_ON_TAGS,
  debian: 'trixie',
};

export function sourceOf(spec: ClusterSpec, pinned: Partial<Pins> = {}): Pins['source'] {
  return spec.artifacts.source ?? pinned.source ?? PINNED_DEFAULTS.source;
}

/**
 * The file wins, then what was pinned before, and only then the defaults of this release.
 * `defaults` replace those: a bundle's version of Kubernetes, and a platform's pod network.
 */
export function resolvePins(
  spec: ClusterSpec,
  pinned: Partial<Pins> = {},
  defaults: { kubernetes?: string; plugin?: NetworkPlugin } = {},
): Pins {
  const source = sourceOf(spec, pinned);
  const kubernetes = resolveVersion(spec.kubernetes.version, [pinned.kubernetes, defaults.kubernetes], source);
  return {
    kubernetes,
    network: {
      plugin: spec.network.plugin ?? pinned.network?.plugin ?? defaults.plugin ?? PINNED_DEFAULTS.plugin,
      podCidr: spec.network.podCidr ?? pinned.network?.podCidr ?? PINNED_DEFAULTS.podCidr,
      serviceCidr: spec.network.serviceCidr ?? pinned.network?.serviceCidr ?? PINNED_DEFAULTS.serviceCidr,
    },
    ...(pinned.kubeProxyMode && { kubeProxyMode: pinned.kubeProxyMode }),
    source,
    ...(source === 'packages' && { packages: pinned.packages ?? DEFAULT_PACKAGES }),
    ...(source === 'upstream' && { upstream: resolveUpstream(kubernetes, pinned) }),
  };
}

export function kubeProxyModeOf(fields: ClusterSpec['kubernetes']['kubeProxy'], pins: Pins): string {
  const { mode = pins.kubeProxyMode ?? 'nftables' } = fields;
  // kube-proxy takes an empty mode for its own default.
  return typeof mode === 'string' && mode !== '' ? mode : 'iptables';
}

function resolveVersion(asked: string | undefined, preferred: (string | undefined)[], source: Pins['source']): string {
  if (asked !== undefined && asked !== minorOf(asked)) return asked;
  const fitting = preferred.find((version) => version && (asked === undefined || asked === minorOf(version)));
  if (fitting) return fitting;
  const { patch, packagesPatch = patch } = factsOf(asked ?? defaultMinorOf(source));
  return source === 'packages' ? packagesPatch : patch;
}

/** The images that kubeadm chooses follow Kubernetes to another minor. The rest stay. */
function resolveUpstream(kubernetes: string, pinned: Partial<Pins>): UpstreamPins | undefined {
  const minor = minorOf(kubernetes);
  const stays = pinned.upstream && minor === minorOf(pinned.kubernetes ?? '');
  // `checkPins` reports an unsupported version.
  if (stays || !SUPPORTED_MINORS.includes(minor)) return pinned.upstream;
  const { pause, etcd, coredns } = factsOf(minor);
  // etcd cannot go back, unless Kubernetes does by a restore.
  const isAhead =
    pinned.upstream && isLater(pinned.upstream.etcd, etcd) && isLater(kubernetes, pinned.kubernetes ?? '');
  return { ...DEFAULT_UPSTREAM, ...pinned.upstream, pause, coredns, etcd: (isAhead && pinned.upstream?.etcd) || etcd };
}

/** `pins`, with the versions that are in `running`. */
export function withVersionsOf({ kubernetes, packages, upstream }: Pins, pins: Pins): Pins {
  const { packages: _packages, upstream: _upstream, ...rest } = pins;
  return { ...rest, kubernetes, ...(packages && { packages }), ...(upstream && { upstream }) };
}

export interface MovedPin {
  name: string;
  from: string | undefined;
  to: string | undefined;
}

export function movedPins(before: Pins | undefined, after: Pins): MovedPin[] {
  const [old, current] = [flatten(before ?? {}), flatten(after)];
  return [...new Set([...current.keys(), ...old.keys()])]
    .map((name) => ({ name, from: old.get(name), to: current.get(name) }))
    .filter(({ from, to }) => from !== to);
}

export function describeMove({ name, from, to }: MovedPin): string {
  return `${name} ${from ? `${from} -> ` : ''}${to ?? 'unpinned'}`;
}

function flatten(pins: Partial<Pins>): Map<string, string> {
  const entries = Object.entries(pins).flatMap(([name, value]): [string, string][] =>
    typeof value === 'string' ? [[name, value]] : Object.entries(value).map(([key, pin]) => [`${name}.${key}`, pin]),
  );
  return new Map(entries);
}
