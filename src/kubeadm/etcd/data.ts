import { randomUUID } from 'node:crypto';
import { Failure, NotYet } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import { allFinished } from '../../engine/settle.ts';
import { anySignal } from '../../engine/signals.ts';
import type { Step } from '../../engine/step.ts';
import { sleep } from '../../engine/wait.ts';
import { COMPONENTS, type Component, PORTS } from '../../host/layout.ts';
import { sh } from '../../host/shell.ts';
import { isIn } from '../../state/lifecycle.ts';
import { type Clients, type Cluster, ETCD_ID, namesOf, type Recorded, type Topology } from '../cluster.ts';
import { awaitComponent, startComponents } from '../control-plane/static-pods.ts';
import type { Node } from '../node/node.ts';
import { etcdOn, IDENTITY_KEY, initialClusterFlags, recordMembership, voters } from './etcd.ts';
import { setEtcdAside } from './set-aside.ts';

interface Seen {
  /** Why the data counts as lost, if it does. */
  loss?: string;
}

export const RESTARTS_EVERYTHING = 'etcd, every control plane and every kubelet';
const STRAGGLER_MS = 15_000;
const EMPTY = "etcd is running without this cluster's data";

/** The cluster's data. It is bootstrapped once; doing so again is a loss that needs consent. */
export function etcdData(cluster: Cluster): Resource<Seen> {
  const { controlPlanes, stateHandle } = cluster;
  return {
    id: ETCD_ID,
    needs: controlPlanes.flatMap((node) => [node.id('kubelet'), node.id('certificates')]),
    async observe(step) {
      if (isIn(stateHandle.state, 'new')) return undefined;
      const holders = await quorumOfHolders(voters(cluster), step);
      if (typeof holders === 'string') return { loss: holders };
      return (await hasOtherIdentity(cluster, holders, step)) ? { loss: EMPTY } : {};
    },
    diff(seen) {
      const names = namesOf(controlPlanes).join(', ');
      if (!seen) return { action: 'create', reason: `bootstrap a new etcd cluster on ${names}` };
      if (!seen.loss) return undefined;
      const dataLoss = 'every Kubernetes object, which only `launchway etcd restore` can bring back';
      return { action: 'replace', reason: seen.loss, dataLoss, restarts: RESTARTS_EVERYTHING };
    },
    async reconcile(seen, step) {
      if (seen) {
        await discardEverywhere(cluster, step);
        await restartKubelets(cluster, step);
        await stateHandle.record({ etcdIdentity: undefined, pins: cluster.pins });
      }
      await bootstrapEtcd(cluster, 'new', step, seen ? [] : ['kube-apiserver']);
    },
  };
}

export function assertHasData({ stateHandle }: Recorded, node: Node, identity: string | undefined): void {
  if (identity === stateHandle.state.etcdIdentity) return;
  const fix = 'run `launchway etcd restore`; or run `launchway apply` again, which offers to start empty';
  throw new Failure({ code: 'data-loss-refused', subject: node.name, cause: EMPTY, fix });
}

/** The nodes that hold data if they make a quorum, and else why they cannot. Unreachable is not empty. */
async function quorumOfHolders(nodes: Node[], step: Step): Promise<Node[] | string> {
  const looks = await Promise.allSettled(
    nodes.map(async (node) => !(await node.machine.isBlank(step)) && (await node.facts(step)).hasEtcdData),
  );
  const where = (hasData: boolean): Node[] =>
    nodes.filter((_, index) => looks[index]?.status === 'fulfilled' && looks[index].value === hasData);
  const [holders, empty] = [where(true), where(false)];
  if (holders.length > nodes.length / 2) return holders;
  if (empty.length >= nodes.length / 2) {
    const survivors = holders.length > 0 ? `, so quorum is lost; ${namesOf(holders).join(', ')} still has a copy` : '';
    return `the etcd data on ${namesOf(empty).join(', ')} is gone${survivors}`;
  }
  throw looks.find((look) => look.status === 'rejected')?.reason;
}

/** An initial member whose data was wiped bootstraps itself again, empty. Only the identity reveals that. */
async function hasOtherIdentity(cluster: Clients & Recorded, holders: Node[], step: Step): Promise<boolean> {
  const facts = await Promise.all(holders.map((node) => node.facts(step)));
  const running = holders.filter((_, index) => facts[index]?.listening.has(PORTS.etcd));
  try {
    const etcd = etcdOn(cluster, running.slice(0, 1));
    return (await etcd.get(IDENTITY_KEY, step)) !== cluster.stateHandle.state.etcdIdentity;
  } catch (error) {
    // Members that are down get repaired next, and each is asked again when it is up.
    if (error instanceof NotYet || error instanceof Failure) return false;
    throw error;
  }
}

/** Stops every control plane, and sets its data aside. From then on, the members are those that the file names. */
export async function discardEverywhere(cluster: Topology & Recorded, step: Step): Promise<void> {
  const { controlPlanes } = cluster;
  const leaving = cluster.leaving.filter(({ spec }) => spec.role === 'control-plane');
  const discard = (node: Node): Promise<void> =>
    node.change({ purpose: "set etcd's data aside", script: setEtcdAside(node, COMPONENTS) }, step);
  await allFinished(controlPlanes.map(discard));
  await Promise.allSettled(leaving.map(discard));
  await recordMembership(cluster, namesOf(controlPlanes), 'inside');
  await recordMembership(cluster, namesOf(leaving), 'outside');
}

/** A kubelet would go on watching from a revision that the new etcd does not have. One that is down need not. */
export async function restartKubelets({ nodes }: Topology, step: Step): Promise<void> {
  const restart = { purpose: 'restart the kubelet', script: sh`systemctl try-restart kubelet` };
  await Promise.allSettled(nodes.map((node) => node.change(restart, step)));
  step.signal.throwIfAborted();
}

/**
 * Nobody can write to the API until the identity is in both places, so no user's data is ever without one. The API server
 * may start `alongside` only on an empty etcd, in which no administrator has a role binding yet.
 */
export async function bootstrapEtcd(
  cluster: Cluster,
  data: 'new' | 'existing',
  step: Step,
  alongside: Component[] = [],
): Promise<void> {
  const { controlPlanes, stateHandle } = cluster;
  // A restore keeps the identity, by which the cluster's earlier snapshots are known.
  const etcdIdentity = stateHandle.state.etcdIdentity ?? randomUUID();
  const flags = initialClusterFlags(cluster, data);
  await allFinished(
    controlPlanes.map(async (node) =>
      startComponents(cluster, node, await node.facts(step), ['etcd', ...alongside], step, flags),
    ),
  );
  // One member that has a quorum behind it is enough. The others get a moment to do the same.
  const settled = new AbortController();
  const racing = { ...step, signal: anySignal(step.signal, settled.signal) };
  const attempts = controlPlanes.map((node) =>
    awaitComponent(cluster, node, 'etcd', () => etcdOn(cluster, [node]).put(IDENTITY_KEY, etcdIdentity, step), racing),
  );
  await Promise.any(attempts).catch(() => Promise.all(attempts));
  await Promise.race([Promise.allSettled(attempts), sleep(STRAGGLER_MS, racing.signal)]);
  settled.abort();
  await Promise.allSettled(attempts);
  await stateHandle.record({ etcdIdentity });
}
