import { tagOf } from '../../artifacts/source.ts';
import { needsEtcdPatch } from '../../config/versions.ts';
import { reconcileOnce } from '../../engine/execute.ts';
import type { Resource } from '../../engine/resource.ts';
import { allFinished } from '../../engine/settle.ts';
import type { Step } from '../../engine/step.ts';
import { type Cluster, type Desired, ETCD_ID, type Recorded, type Topology } from '../cluster.ts';
import { respondsSoon } from '../control-plane/rollout.ts';
import { images } from '../node/images.ts';
import type { Node } from '../node/node.ts';
import { identityAt } from './etcd.ts';
import { awaitMember, etcdRollout, startMember } from './member.ts';

export const ETCD_PATCH_ID = 'etcd-patch';

interface Member {
  node: Node;
  version: string;
}

async function membersOf({ controlPlanes }: Topology, step: Step): Promise<Member[]> {
  const found = controlPlanes.map(async (node) => {
    const { versions, hasEtcdData } = await node.facts(step);
    const version = versions.get('etcd');
    return version && hasEtcdData ? [{ node, version }] : [];
  });
  return (await Promise.all(found)).flat();
}

async function membersBehind(cluster: Desired & Topology, step: Step): Promise<Member[]> {
  const wanted = tagOf(cluster.source.imageNames.etcd);
  return (await membersOf(cluster, step)).filter(({ version }) => needsEtcdPatch(version, wanted));
}

/** For before an upgrade begins, so that an unavailable image leaves the cluster as it was. */
export async function stageEtcdPatch(cluster: Desired & Topology & Recorded, step: Step): Promise<void> {
  const source = cluster.source.etcdPatch;
  if (!source) return;
  const behind = await membersBehind(cluster, step);
  await allFinished(behind.map(({ node }) => reconcileOnce(images({ ...cluster, source }, node), step)));
}

/** Takes every member to the patch release that etcd's next minor must come from, before any goes on to that minor. */
export function etcdPatch(cluster: Cluster): Resource<Member[]>[] {
  const source = cluster.source.etcdPatch;
  if (!source) return [];
  const patched = { ...cluster, source };
  const [patch, wanted] = [tagOf(source.imageNames.etcd), tagOf(cluster.source.imageNames.etcd)];
  const restart = etcdRollout(cluster);
  const resource: Resource<Member[]> = {
    id: ETCD_PATCH_ID,
    needs: [ETCD_ID],
    inside: ETCD_ID,
    observe: (step) => membersBehind(cluster, step),
    diff(behind = []) {
      if (behind.length === 0) return undefined;
      return {
        action: 'update',
        reason: `rolling update of etcd to ${patch}, which must come before ${wanted}`,
        restarts: `etcd on ${behind.map(({ node }) => node.name).join(', ')}`,
        details: behind.flatMap(({ node, version }) => [`- ${node.name}: ${version}`, `+ ${node.name}: ${patch}`]),
      };
    },
    async reconcile(behind = [], step) {
      await stageEtcdPatch(cluster, step);
      for (const { node } of behind) {
        await restart(node, async () => startMember(patched, node, await node.facts(step), step), step);
        await awaitMember(cluster, node, step);
      }
    },
    // A run that was interrupted may have left a member that is still starting. One that stays down is repaired next.
    async ready(step) {
      const members = (await membersOf(cluster, step)).filter(({ version }) => version === patch);
      await Promise.all(members.map(({ node }) => respondsSoon(node, () => identityAt(cluster, node, step), step)));
    },
  };
  return [resource];
}
