import { type Step, transferReporter } from '../engine/step.ts';
import type { Recipe } from './cache.ts';
import type { Architecture, Layer } from './image-archive.ts';
import type { Payload } from './tar.ts';

export const PROGRAMS = ['kubeadm', 'kubelet', 'kubectl'] as const;
export type Program = (typeof PROGRAMS)[number];

export type SystemImage =
  | 'pause'
  | 'etcd'
  | 'coredns'
  | 'kube-apiserver'
  | 'kube-controller-manager'
  | 'kube-scheduler'
  | 'kube-proxy'
  | 'haproxy'
  | 'busybox';

/** Where a cluster's programs and images come from. Nothing is fetched until it is asked for. */
export interface Source {
  readonly architecture: Architecture;
  /** As kubeadm's `imageRepository`. */
  readonly repository: string;
  readonly tags: Record<SystemImage, string>;
  readonly recipes: Recipe[];
  /** Names the content of `nodeRoot` without fetching it. */
  readonly nodeRootId: string;
  /** The operating system of a node that is a container. */
  nodeRoot(step: Step): Promise<Layer>;
  program(name: Program, step: Step): Promise<Payload>;
  images(names: SystemImage[], step: Step): Promise<Payload>;
}

export function imageName({ repository, tags }: Source, image: SystemImage): string {
  return `${repository}/${image}:${tags[image]}`;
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
