import { DEFAULT_ADD_ON_TAGS, type UpstreamPins } from '../../config/pins.ts';
import type { ClusterSpec } from '../../config/schema.ts';
import type { Architecture } from '../image-archive.ts';
import type { Part, Program, SourceImage } from '../source.ts';

// Where each project publishes what, and under which name.

export const REPOSITORY = 'registry.k8s.io';

export type Mirrors = ClusterSpec['artifacts']['mirrors'];

export interface Release {
  url: string;
  /** The project's own list of checksums, which names this file. */
  checksumUrl: string;
}

export function versionsOf(kubernetes: string, { containerd, runc, cniPlugins }: UpstreamPins): Record<Part, string> {
  return { kubeadm: kubernetes, kubelet: kubernetes, kubectl: kubernetes, containerd, runc, 'cni-plugins': cniPlugins };
}

export function releaseOf(part: Part, version: string, architecture: Architecture, mirrors: Mirrors): Release {
  const onGitHub = (project: string, file: string): string =>
    `${mirrors.github.replace(/\/+$/, '')}/${project}/releases/download/v${version}/${file}`;
  switch (part) {
    case 'containerd': {
      // The ordinary build needs a newer glibc than RHEL 9 and Amazon Linux 2023 have.
      const url = onGitHub('containerd/containerd', `containerd-static-${version}-linux-${architecture}.tar.gz`);
      return { url, checksumUrl: `${url}.sha256sum` };
    }
    case 'runc':
      return {
        url: onGitHub('opencontainers/runc', `runc.${architecture}`),
        checksumUrl: onGitHub('opencontainers/runc', 'runc.sha256sum'),
      };
    case 'cni-plugins': {
      const url = onGitHub('containernetworking/plugins', `cni-plugins-linux-${architecture}-v${version}.tgz`);
      return { url, checksumUrl: `${url}.sha256` };
    }
    default:
      return kubernetesRelease(part, version, `linux-${architecture}`, mirrors);
  }
}

export function kubernetesRelease(program: Program, version: string, machine: string, mirrors: Mirrors): Release {
  const url = `${mirrors.kubernetes.replace(/\/+$/, '')}/release/v${version}/bin/${machine.replace('-', '/')}/${program}`;
  return { url, checksumUrl: `${url}.sha256` };
}

/** A gzipped tar that holds `<machine>/helm`. */
export function helmRelease(version: string, machine: string, mirrors: Mirrors): Release {
  const url = `${mirrors.helm.replace(/\/+$/, '')}/helm-v${version}-${machine}.tar.gz`;
  return { url, checksumUrl: `${url}.sha256` };
}

/** Kubernetes and Helm publish the bare sum. The others publish what sha256sum prints, runc inside a PGP signature. */
export function sha256In(list: string, { url }: Release): string | undefined {
  const file = url.slice(url.lastIndexOf('/') + 1);
  const named = [...list.matchAll(/^([\da-f]{64}) [ *](\S+)\s*$/gm)].find(([, , name]) => name === file);
  return named?.[1] ?? /^[\da-f]{64}$/.exec(list.trim())?.[0];
}

export function imageNamesOf(kubernetes: string, pins: UpstreamPins): Record<SourceImage, string> {
  const { kubeNetworkPolicies, localPath } = { ...DEFAULT_ADD_ON_TAGS, ...pins };
  return {
    pause: `${REPOSITORY}/pause:${pins.pause}`,
    etcd: `${REPOSITORY}/etcd:${pins.etcd}`,
    coredns: `${REPOSITORY}/coredns/coredns:${pins.coredns}`,
    'kube-apiserver': `${REPOSITORY}/kube-apiserver:v${kubernetes}`,
    'kube-controller-manager': `${REPOSITORY}/kube-controller-manager:v${kubernetes}`,
    'kube-scheduler': `${REPOSITORY}/kube-scheduler:v${kubernetes}`,
    'kube-proxy': `${REPOSITORY}/kube-proxy:v${kubernetes}`,
    haproxy: `docker.io/library/haproxy:${pins.haproxy}`,
    busybox: `docker.io/library/busybox:${pins.busybox}`,
    keepalived: `docker.io/osixia/keepalived:${pins.keepalived}`,
    'kube-network-policies': `${REPOSITORY}/networking/kube-network-policies:${kubeNetworkPolicies}`,
    'local-path-provisioner': `docker.io/rancher/local-path-provisioner:${localPath}`,
  };
}

export function baseImageOf({ debian }: UpstreamPins): string {
  return `docker.io/library/debian:${debian}-slim`;
}
