import pLimit from 'p-limit';
import { IDENTITY_ID } from '../../driver/state.ts';
import { reconcileOnce, retry } from '../../engine/execute.ts';
import { Failure, type Finding, findingsOf } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { without } from '../../engine/without.ts';
import { run } from '../../host/host.ts';
import { ETCD_DATA, KUBELET_HOME, KUBERNETES } from '../../host/layout.ts';
import { sh } from '../../host/shell.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type NodeObject, nodePath } from '../../kube/objects.ts';
import { isIn } from '../../state/lifecycle.ts';
import { apiResource, type Clients, type Cluster, namesOf, type Recorded, type Topology } from '../cluster.ts';
import { voters } from '../etcd/etcd.ts';
import { leaveEtcd, pollVoters, quorumLoss, quorumRefusal } from '../etcd/membership.ts';
import { COREDNS_ID } from '../network/coredns.ts';
import type { Node } from '../node/node.ts';
import { isWithin } from '../volumes/host-paths.ts';
import { arrivalOf, describeVolumes, isShared, type TiedVolume, tiedVolumes } from '../volumes/tied-volumes.ts';
import { dropVolumeNote } from '../volumes/volume-notes.ts';
import { drain, drainBlocked, podsOn } from './drain.ts';
import { nodeDenylist } from './node-denylist.ts';

const RESPONSE_SECONDS = 30;

export interface Seen {
  /** Why its machine does not respond. */
  unreachable?: Finding;
  volumes: TiedVolume[];
  quorumLoss?: string;
}

export function nodeRemovalId(name: string): string {
  return `node/${name}`;
}

/** One resource for each node that the file no longer names. They are removed one at a time, once the new ones have joined. */
export function nodeRemovals(cluster: Cluster): Resource<Seen>[] {
  const { nodes, leaving, stateHandle } = cluster;
  const oneAtATime = pLimit(1);
  const registrations = nodes.map((node) => node.id('registration'));
  const { needs } = apiResource('', cluster, ...registrations, COREDNS_ID);
  return leaving.map((node) => {
    const usual = nodeRemoval(cluster, node, 'delete');
    return {
      ...usual,
      ...(isIn(stateHandle.state, 'running') && { needs, doesWithout: registrations }),
      async reconcile(seen, step) {
        if (responds(seen) && isIn(stateHandle.state, 'running')) await requireReplacements(cluster, node, step);
        return oneAtATime(() => usual.reconcile(seen, step));
      },
    };
  });
}

/** A node that is merely broken holds nobody up, but one that has never joined may be meant to take this one's work. */
async function requireReplacements({ access, nodes }: Topology & Clients, { name }: Node, step: Step): Promise<void> {
  const objects = await access.kube.all<NodeObject>('/api/v1/nodes', step);
  const absent = nodes.filter((node) => !objects.some(({ metadata }) => metadata.name === node.name));
  if (absent.length === 0) return;
  const cause = `the node is not removed until its replacements have joined: ${namesOf(absent).join(', ')}`;
  const fix = 'repair the nodes that have not joined, or remove them from the cluster file too';
  throw new Failure(drainBlocked(name, cause, fix));
}

/** With `replace` the node keeps its place in the state, and the next pass recreates it. */
export function nodeRemoval(
  cluster: Cluster,
  node: Node,
  action: 'delete' | 'replace',
  keepsDisk = !node.machine.isDisposable,
): Resource<Seen> {
  const { stateHandle } = cluster;
  const { kube } = cluster.access;
  const { name, machine } = node;
  const isBootstrapped = isIn(stateHandle.state, 'running');
  return {
    id: nodeRemovalId(name),
    needs: [IDENTITY_ID],
    async observe(step) {
      const unreachable = await whyUnreachable(node, step);
      if (!isBootstrapped) return { unreachable, volumes: [] };
      const [volumes, loss] = await Promise.all([
        volumesLostWith(cluster, node, step),
        quorumWithout(cluster, node, step),
      ]);
      return { unreachable, volumes, quorumLoss: loss };
    },
    diff(seen) {
      if (seen?.quorumLoss) throw new Failure(quorumRefusal(name, seen.quorumLoss));
      const unreachable = seen?.unreachable;
      const isAbandoned = unreachable !== undefined && !machine.isDisposable;
      const steps = [
        ...(responds(seen) ? ['drain the node'] : []),
        ...(node.spec.role === 'control-plane' ? ['remove its etcd member'] : []),
        isAbandoned
          ? `block the unreachable host from rejoining (${unreachable.code})`
          : `${machine.isDisposable ? 'delete' : 'reset'} its machine`,
        action === 'replace' ? 'recreate the node' : 'remove the routes to it',
      ];
      const losses = [
        ...describeLoss(name, seen?.volumes ?? [], keepsDisk),
        ...(isAbandoned ? ['its pods, which are not drained; the host keeps its credentials'] : []),
      ];
      return {
        action,
        reason: steps.join(', '),
        ...(losses.length > 0 && { dataLoss: losses.join('; ') }),
        ...(isAbandoned && { details: [unreachable.cause, ...unreachable.evidence] }),
      };
    },
    async reconcile(seen, step) {
      const isReachable = responds(seen);
      const isCleared = isReachable || machine.isDisposable;
      if (isBootstrapped) await removeFromCluster(cluster, node, isReachable, step);
      if (isCleared) await machine.release(step);
      // A kubelet that had just restarted, as a control plane's has, may have registered its Node again before it stopped.
      if (isBootstrapped) {
        await retry(step, () => deleteNode(kube, name, step).then(() => dropVolumeNote(kube, name, step)));
      }
      await stateHandle.record(({ nodes, platform }) => {
        const rules = cluster.recordRules;
        if (action === 'delete') {
          return { nodes: without(nodes, name), platform: rules.withoutNode?.(platform, name) ?? platform };
        }
        return { platform: rules.withoutMachine?.(platform, name, isReachable && !machine.isDisposable) ?? platform };
      });
      return 'replan';
    },
  };
}

function responds(seen: Seen | undefined): boolean {
  return seen !== undefined && seen.unreachable === undefined;
}

/** It asks for as little as it can, so that a machine that is busy or still booting is not given up for dead. */
async function whyUnreachable({ name, machine }: Node, step: Step): Promise<Finding | undefined> {
  try {
    // The platform's own first look, which waits a while for a host that is on its way.
    await machine.traits(step);
    const command = { purpose: 'check that the machine is reachable', script: sh`:`, seconds: RESPONSE_SECONDS };
    await run(machine.host, command, step);
    return undefined;
  } catch (error) {
    step.signal.throwIfAborted();
    return findingsOf(error, name)[0];
  }
}

/** The Node object goes before the machine does, so a run that is interrupted always finds the machine still on record. */
export async function removeFromCluster(cluster: Cluster, node: Node, isReachable: boolean, step: Step): Promise<void> {
  const { stateHandle } = cluster;
  const { kube } = cluster.access;
  const { name } = node;
  await drain(cluster, name, step);
  if (node.spec.role === 'control-plane') await leaveEtcd(cluster, node, isReachable, step);
  await retry(step, async () => {
    const machineId = (await kube.get<NodeObject>(nodePath(name), step))?.status.nodeInfo?.machineID;
    if (!isReachable && !node.machine.isDisposable && machineId !== undefined) {
      const others = stateHandle.state.banned?.filter((ban) => ban.name !== name || ban.machineId !== machineId) ?? [];
      await stateHandle.record({ banned: [...others, { name, machineId }] });
      await reconcileOnce(nodeDenylist(cluster), step);
    }
    await deleteNode(kube, name, step);
    // A worker that joined by itself has lost its machine by now.
    if (!(name in stateHandle.state.nodes)) await dropVolumeNote(kube, name, step);
  });
}

/** With its pods, or a new node of this name would start them, and until then they would count as running. */
async function deleteNode(kube: KubeClient, name: string, step: Step): Promise<void> {
  await kube.delete(nodePath(name), step);
  for (const { metadata } of await podsOn(kube, name, step)) {
    await kube.delete(`/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`, step);
  }
}

/** Judged with all the nodes that leave in this run gone, and all that the file names there. */
async function volumesLostWith(
  { access, nodes, leaving }: Topology & Clients,
  { name, machine }: Node,
  step: Step,
): Promise<TiedVolume[]> {
  const names = [...new Set([name, ...namesOf(leaving)])];
  const arriving = nodes.map(({ spec }) => arrivalOf(spec));
  const shared = (await machine.sharedPaths?.(step)) ?? [];
  const tied = await tiedVolumes(access.kube, names, arriving, step);
  return tied.filter((volume) => volume.node === name && !isShared(volume, shared));
}

/** Resetting a host empties only Kubernetes' own folders. */
function describeLoss(name: string, volumes: TiedVolume[], keepsDisk: boolean): string[] {
  const kept = volumes.filter(
    ({ path }) => keepsDisk && !(path && isWithin(path, [KUBELET_HOME, KUBERNETES, ETCD_DATA])),
  );
  const erased = volumes.filter((volume) => !kept.includes(volume));
  return [
    ...(erased.length > 0 ? [describeVolumes(erased)] : []),
    ...(kept.length > 0 ? [`the use of ${describeVolumes(kept)}, whose data is left on the disk of ${name}`] : []),
  ];
}

async function quorumWithout(
  cluster: Topology & Clients & Recorded,
  node: Node,
  step: Step,
): Promise<string | undefined> {
  if (!voters(cluster).includes(node)) return undefined;
  const polled = await pollVoters(cluster, step);
  if (!cluster.leaving.includes(node)) return quorumLoss(polled, [node.name]);
  const arriving = cluster.controlPlanes.filter(({ name }) => !polled.some((voter) => voter.name === name));
  return quorumLoss(polled, namesOf(cluster.leaving), arriving.length);
}
