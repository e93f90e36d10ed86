import { INSTALLED } from '../../../host/layout.ts';
import { sh } from '../../../host/shell.ts';
import { isWithin } from '../../../kubeadm/volumes/host-paths.ts';
import type { DiskLoss } from '../../../kubeadm/volumes/lost-disk.ts';
import type { EngineObject } from '../engine/reports.ts';
import { LABELS } from '../ownership.ts';
import { mountedPaths } from './recorded-mounts.ts';

// A node's volume is its /var. Other folders where pods keep data are linked into it, to outlive the container.

const LINKED = ['/data', '/home', '/media', '/mnt', '/opt', '/root', '/srv'];
const KEPT_FOLDERS = ['/var', '/tmp', ...LINKED];
const STORE = '/var/local/launchway';

/** Set on a container that links these folders, and on a volume whose containers all have. */
export const KEPT_FOLDERS_LABEL: string[] = ['--label', `${LABELS.keptFolders}=${KEPT_FOLDERS.join(':')}`];

/**
 * Runs the command that follows it. Links, since `docker cp` does not see a mount that is made inside a container.
 * A new container has none of the links to the installed binaries, so those are installed afresh.
 */
const KEEP = sh`
  [ -L /opt ] || rm -rf ${STORE + INSTALLED} ${`${STORE}/opt/cni`}
  for folder in ${LINKED}; do
    [ ! -L "$folder" ] || continue
    mkdir -p ${STORE}"$folder"
    [ ! -d "$folder" ] || { cp -a --no-clobber "$folder" ${STORE}/ || :; rm -rf "$folder"; }
    ln -s ${STORE}"$folder" "$folder"
  done
  mkdir -p -m 1777 ${STORE}/tmp
  mount --bind ${STORE}/tmp /tmp
  # Or systemd would empty /tmp as it boots, and age out what is in /var/tmp.
  mkdir -p /etc/tmpfiles.d
  for name in tmp home provision; do ln -sf /dev/null "/etc/tmpfiles.d/$name.conf"; done
  exec "$@"`;

export const KEEP_FOLDERS: string[] = ['sh', '-ec', KEEP.text, 'keep-folders'];

/** What is lost with a node's container, according to the labels of that container or else of its volume. */
export function lossWithContainer(object: EngineObject): DiskLoss {
  const labelled = object.labels[LABELS.keptFolders]?.split(':');
  const kept = labelled ?? ['/var'];
  return {
    why: `whose data may be lost with the container, as it is outside ${kept.join(', ')}`,
    takes: ({ path }) => path !== undefined && !isWithin(path, [...kept, ...mountedPaths(object)]),
    // Few pods write outside the kept folders, and most clusters here have one control plane, whose API is then down.
    unchecked: labelled
      ? { note: `any hostPath data outside ${kept.join(', ')} is lost with the old container` }
      : { dataLoss: 'any hostPath or local volume outside /var, whose data may be lost with the container' },
  };
}
