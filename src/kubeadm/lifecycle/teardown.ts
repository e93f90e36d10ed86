import { existsSync } from 'node:fs';
import { hostsOf } from '../../config/nodes.ts';
import { DEFAULT_BACKUP_FOLDER } from '../../config/sections/maintenance.ts';
import type { Teardown } from '../../driver/cluster-driver.ts';
import type { Run } from '../../driver/run.ts';
import { protectedCluster } from '../../driver/state.ts';
import { tryOrUndefined } from '../../engine/lenient.ts';
import type { State } from '../../state/state.ts';
import { upgradeBackupsOf } from '../../state/upgrade-backups.ts';
import { checkReplicas, replicasOf } from '../fencing.ts';
import type { Infrastructure, KubeadmPlatform } from '../infrastructure.ts';
import { trusted } from '../pki/trust.ts';

/** Throws if this state may not act on the cluster. */
export async function teardownOf(
  run: Run,
  platform: KubeadmPlatform,
  infrastructure: Infrastructure,
  state: State | undefined,
): Promise<Teardown> {
  const { fence, step } = run;
  const replicas = state ? replicasOf({ run, platform, infrastructure, state }, state, []) : [];
  const readOnly = replicas.map((replica) => ({ ...replica, record: undefined }));
  await checkReplicas(run, state, readOnly);
  // There will be no later chance to ask a machine that is stopped, or that only the file knows of.
  if (!fence.isConfirmed) await fence.consider((await infrastructure.revisions?.(step)) ?? []);
  if (!state && fence.revision?.protect) throw protectedCluster(run, false);
  return {
    ownedResources: (asking, abandoned) => infrastructure.ownedResources(asking, abandoned),
    kubeconfigMarks: state && kubeconfigMarks(infrastructure, state),
    leftBehind: () => leftBehind(run, state),
  };
}

/** Either alone can be out of date: the CA after a rotation, and the endpoint after an edit. */
function kubeconfigMarks(infrastructure: Infrastructure, state: State): string[] {
  // A first apply may have ended before there was an endpoint.
  const endpoint = tryOrUndefined(() => infrastructure.endpoint(state));
  return [Buffer.from(trusted(state, 'cluster')).toString('base64'), ...(endpoint ? [`https://${endpoint}`] : [])];
}

async function leftBehind({ file, fence }: Run, stored: State | undefined): Promise<string[]> {
  const { backup } = file.spec;
  const listed = hostsOf(file.spec).map(({ name }) => name);
  const unlisted = stored ? [] : (fence.revision?.hosts ?? []).filter((name) => !listed.includes(name));
  const banned = stored?.banned ?? [];
  const keys = (await import('../../backup/keys.ts')).keyFolderOf(file.spec.name);
  const snapshots = backup && !backup.claim && `, and scheduled snapshots in ${backup.folder ?? DEFAULT_BACKUP_FOLDER}`;
  // Other machines go with their disks.
  const onHosts = `on the hosts, any OS packages that apply installed, data in hostPath and local volumes${snapshots || ''}`;
  return [
    ...unlisted.map((name) => `the node ${name}, which the file does not list; add it, and destroy again`),
    ...banned.map(
      ({ name }) => `the former node ${name}, which was unreachable when it was removed, and still has its keys`,
    ),
    ...(stored && listed.length > 0 ? [onHosts] : []),
    ...(await upgradeBackupsOf(file)).map((path) => `the backup ${path}, which is yours to delete`),
    ...(existsSync(keys) ? [`the keys of its backups, in ${keys}`] : []),
  ];
}
