import type { AddOn } from '../config/add-ons.ts';
import { type Step, transferReporter } from '../engine/step.ts';
import type { Recipe } from './cache.ts';
import type { Architecture, Layer } from './image-archive.ts';
import type { OciImage } from './oci/image.ts';
import type { Payload } from './tar.ts';

export const BINARIES = ['kubeadm', 'kubelet', 'kubectl'] as const;
export type Program = (typeof BINARIES)[number];

/**
 * The files that are installed on nodes, each in the form that upstream releases it. `containerd` is
 * a gzipped tar with a `bin` folder, `cni-plugins` a gzipped tar of binaries, and the rest are binaries.
 */
export const PARTS = [...BINARIES, 'containerd', 'runc', 'cni-plugins'] as const;
export type Part = (typeof PARTS)[number];

export const SYSTEM_IMAGES = [
  'pause',
  'etcd',
  'coredns',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kube-proxy',
  'haproxy',
  'keepalived',
  'busybox',
] as const;
export type SystemImage = (typeof SYSTEM_IMAGES)[number];
export type SourceImage = SystemImage | AddOn;
export type ImageNames = Record<SystemImage, string> & Partial<Record<AddOn, string>>;

/** What one cluster needs of a source. */
export interface Needs {
  architectures: Architecture[];
  parts: Part[];
  images: SourceImage[];
  /** Whether its nodes are containers, which need an operating system too. */
  nodeRoot: boolean;
}

/** Where a cluster's binaries and images come from. Nothing is fetched until it is asked for. */
export interface Source {
  /** As kubeadm's `imageRepository`. */
  readonly repository: string;
  /** In full and with a tag, as containerd lists them. */
  readonly imageNames: ImageNames;
  readonly versions: Record<Part, string>;
  /** The operating system of a node that is a container, with containerd in it. `id` names its content. */
  readonly nodeRoot?: {
    id: string;
    architecture: Architecture;
    /** Whether it has Node.js and a registry. */
    hasServices?: boolean;
    layer(step: Step): Promise<Layer>;
  };
  /** In place of `nodeRoot`: what the container engine builds such a system from. */
  readonly nodeBase?: NodeBase;
  /** Present if nodes can download for themselves. */
  readonly published?: Published;
  /** The same source, with the etcd patch release that members must run before a minor upgrade. */
  readonly etcdPatch?: Source;
  /** The cache entries that it would use. */
  recipes(needs: Needs): Recipe[];
  part(part: Part, architecture: Architecture, step: Step): Promise<Layer>;
  /** One archive that `ctr images import` takes. */
  images(images: SourceImage[], architecture: Architecture, step: Step): Promise<Payload>;
  /** One image as a registry would hold it. */
  image(image: SourceImage, architecture: Architecture, step: Step): Promise<OciImage>;
}

/** Debian's base image, and where its packages come from. */
export interface NodeBase {
  id: string;
  suite: string;
  mirror: string | undefined;
  /** Every CA to trust for that mirror, as PEM. */
  authorities(): Promise<string>;
  layers(architecture: Architecture, step: Step): Promise<Layer[]>;
}

export interface Published {
  urlOf(part: Part, architecture: Architecture): string;
  /** From the lock file; or else from the release's own list, fetched with `read`, and then pinned. */
  sha256Of(part: Part, architecture: Architecture, read: (url: string) => Promise<string>): Promise<string>;
  /** As `sha256:...`, once it is pinned. */
  digestOf(image: SourceImage): string | undefined;
  pinDigest(image: SourceImage, digest: string): void;
}

/** An add-on is only chosen if the source has its image. */
export function imageNameOf({ imageNames }: Pick<Source, 'imageNames'>, image: SourceImage): string {
  const name = imageNames[image];
  if (name === undefined) throw new Error(`this source has no image of ${image}`);
  return name;
}

export function tagOf(imageName: string): string {
  return imageName.slice(imageName.lastIndexOf(':') + 1);
}

export async function* withProgress(payload: Payload, label: string, step: Step): AsyncIterable<Buffer> {
  const report = transferReporter(step, label, payload.size);
  let bytes = 0;
  for await (const chunk of payload.read()) {
    yield chunk;
    bytes += chunk.length;
    report(bytes);
  }
}
