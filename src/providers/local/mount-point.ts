import { posix } from 'node:path';
import { z } from 'zod';
import { type Issue, rule } from '../../config/fields.ts';

/** Where the engine mounts the machine's folders in a node, before they are bound to their mount points. */
export const MOUNT_SOURCES = '/launchway-mounts';
/** The node image's binaries and system images. Not under /opt, which each node copies to its volume. */
export const SHARED = '/usr/local/lib/launchway';

/** A node cannot work without these, and Launchway or Kubernetes deletes files in some of them. */
const RESERVED = [
  ['/bin', '/dev', '/lib', '/lib64', '/proc', '/run', '/sbin', '/sys', '/usr/bin', '/usr/lib', '/usr/sbin'],
  ['/usr/local/bin', '/usr/local/sbin', '/etc/cni', '/etc/containerd', '/etc/kubernetes', '/etc/launchway', SHARED],
  ['/etc/systemd', '/opt/cni', '/opt/launchway', '/var/run', '/var/local/launchway', '/var/lib/containerd'],
  ['/var/lib/etcd', '/var/lib/kubelet', '/var/lib/launchway', '/var/log/pods', '/var/log/containers', MOUNT_SOURCES],
].flat();

function check(path: string): Issue | undefined {
  const fix = 'write a path such as /src';
  if (!path.startsWith('/') || /\p{Cc}/u.test(path)) return { cause: 'is not an absolute path', fix };
  const overlaps = (folder: string): boolean =>
    path === '/' || `${folder}/`.startsWith(`${path}/`) || path.startsWith(`${folder}/`);
  const reserved = RESERVED.find(overlaps);
  return reserved ? { cause: `overlaps ${reserved}, which the node itself needs`, fix } : undefined;
}

export const mountPoint = z
  .string()
  .overwrite((path) => (path.startsWith('/') ? posix.resolve(path) : path))
  .check(rule(check));
