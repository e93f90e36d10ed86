import { sha256 } from '../../../host/files.ts';
import { sh } from '../../../host/shell.ts';
import { MOUNT_SOURCES } from '../mount-point.ts';
import { LABELS } from '../ownership.ts';
import type { LocalSpec } from '../schema.ts';
import type { ContainerSpec } from './container.ts';

/**
 * What `platform.mounts` adds to a node's container. The engine does not mount them at their own paths, because a new
 * node moves folders such as /data to its volume, and would then delete the user's files.
 */
export function withMounts(spec: ContainerSpec, mounts: LocalSpec['platform']['mounts'] = []): ContainerSpec {
  if (mounts.length === 0) return spec;
  // A mount inside another comes after it.
  const sorted = mounts.toSorted((one, other) => (one.node < other.node ? -1 : 1));
  const options = sorted.flatMap(({ host, readOnly }, at) => {
    // Both engines read this option as CSV.
    const fields = ['type=bind', `"source=${host.replaceAll('"', '""')}"`, `target=${MOUNT_SOURCES}/${at}`];
    return ['--mount', [...fields, ...(readOnly ? ['readonly'] : [])].join()];
  });
  const bind = sorted.map(({ node }, at) => {
    const source = `${MOUNT_SOURCES}/${at}`;
    return sh`
      if [ -d ${source} ]; then mkdir -p ${node}; else mkdir -p "$(dirname ${node})"; [ -e ${node} ] || touch ${node}; fi
      mount --rbind ${source} ${node}`;
  });
  const paths = sorted.map(({ node }) => node);
  return {
    ...spec,
    purpose: `${spec.purpose}, with ${paths.join(', ')} mounted from this machine`,
    options: [...spec.options, ...options, '--label', `${LABELS.mounts}=${JSON.stringify(sorted)}`],
    command: ['sh', '-ec', sh`${bind}\nexec "$@"`.text, 'mounts', ...spec.command],
    configuration: sha256(JSON.stringify(sorted.map(({ host, node, readOnly }) => [host, node, readOnly]))),
  };
}
