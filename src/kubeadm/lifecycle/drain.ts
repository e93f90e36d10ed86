import type { PodDisruptionBudget } from 'kubernetes-types/policy/v1.d.ts';
import { parseDuration } from '../../config/duration.ts';
import { isSmokeTestPod } from '../../diagnosis/smoke-test/objects.ts';
import { abbreviated, counted } from '../../engine/counted.ts';
import { retry } from '../../engine/execute.ts';
import { Failure, type Finding, finding, NotYet } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { type Diagnosis, waitFor } from '../../engine/wait.ts';
import type { KubeClient } from '../../kube/client.ts';
import {
  CORDON_NOTE,
  isCordonedByUs,
  isReady,
  labelOf,
  type NodeObject,
  nodePath,
  type Pod,
  podState,
} from '../../kube/objects.ts';
import { matchesLabels } from '../../kube/selectors.ts';
import type { Clients, Desired, Topology } from '../cluster.ts';
import { refillingChains } from '../network/kube-proxy-chains.ts';
import { isNodeAgent } from '../volumes/host-paths.ts';
import { noteVolumes } from '../volumes/tied-volumes.ts';

const MAX_NAMED = 5;

export function uncordon(kube: KubeClient, name: string, step: Step): Promise<void> {
  return retry(step, async () => {
    const object = await kube.get<NodeObject>(nodePath(name), step);
    if (!object || !isCordonedByUs(object)) return;
    const patch = { metadata: { annotations: { [CORDON_NOTE]: null } }, spec: { unschedulable: null } };
    await kube.merge(nodePath(name), patch, step);
  });
}

export function podsOn(kube: KubeClient, name: string, step: Step): Promise<Pod[]> {
  return kube.all<Pod>(`/api/v1/pods?fieldSelector=spec.nodeName%3D${name}`, step);
}

function mustBeEvicted(pod: Pod): boolean {
  return !isNodeAgent(pod) && pod.status.phase !== 'Succeeded' && pod.status.phase !== 'Failed';
}

/**
 * Cordons a node and evicts its pods. A drain that fails uncordons it. Nothing is evicted from a node
 * that is not Ready, which could never report its pods gone, nor from the only node that there is.
 */
export async function drain(cluster: Desired & Topology & Clients, name: string, step: Step): Promise<void> {
  const { kube } = cluster.access;
  const isDue = await retry(step, async () => {
    await noteVolumes(kube, name, step);
    const nodes = await kube.all<NodeObject>('/api/v1/nodes', step);
    const object = nodes.find(({ metadata }) => metadata.name === name);
    if (!object || !isReady(object) || nodes.length === 1) return false;
    refuseUnmanagedPods(name, (await podsOn(kube, name, step)).filter(mustBeEvicted));
    const cordon = { metadata: { annotations: { [CORDON_NOTE]: 'true' } }, spec: { unschedulable: true } };
    if (!object.spec.unschedulable) await kube.merge(nodePath(name), cordon, step);
    return true;
  });
  if (!isDue) return;
  try {
    await evictAll(cluster, name, step);
  } catch (error) {
    if (!step.signal.aborted) await uncordon(kube, name, step);
    throw error;
  }
}

export function drainBlocked(subject: string, cause: string, fix: string, evidence?: string[]): Finding {
  return finding({ code: 'drain-blocked', subject, cause, evidence, fix });
}

function refuseUnmanagedPods(subject: string, pods: Pod[]): void {
  const isOwned = (pod: Pod): boolean =>
    isSmokeTestPod(pod) || pod.metadata.ownerReferences?.some(({ controller }) => controller) === true;
  const unmanaged = pods.filter((pod) => !pod.metadata.deletionTimestamp && !isOwned(pod));
  if (unmanaged.length === 0) return;
  const cause = `cannot drain the node, because these pods have no controller: ${listOf(unmanaged)}`;
  const fix = 'delete the pods, or run them from a Deployment; then run this command again';
  throw new Failure(drainBlocked(subject, cause, fix));
}

function listOf(pods: Pod[]): string {
  return abbreviated(pods.map(labelOf), MAX_NAMED);
}

function evictAll(
  { access: { kube }, settings, nodes }: Desired & Topology & Clients,
  name: string,
  step: Step,
): Promise<void> {
  let left: Pod[] = [];
  let atFirst: Pod[] | undefined;
  const ownerOf = ({ metadata }: Pod): string | undefined => metadata.ownerReferences?.[0]?.uid;
  // One that tolerates the cordon comes back as often as it is evicted. Like kubectl, a drain evicts it once.
  const hasComeBack = (pod: Pod, first: Pod[]): boolean =>
    !first.some(({ metadata }) => metadata.uid === pod.metadata.uid) &&
    first.some((each) => ownerOf(each) === ownerOf(pod));
  /** By the namespace and name of the budget. */
  let held = new Map<string, Pod[]>();
  return waitFor(step, {
    subject: name,
    awaited: 'pods to be evicted',
    seconds: (parseDuration(settings.maintenance.drainTimeout) ?? 0) / 1000,
    intervalMs: 500,
    async probe() {
      const object = await kube.get<NodeObject>(nodePath(name), step);
      // It may have died just before.
      if (!object || !isReady(object)) return;
      const present = (await podsOn(kube, name, step)).filter(mustBeEvicted);
      const earlier = (atFirst ??= present);
      left = present.filter((pod) => !hasComeBack(pod, earlier));
      held = new Map();
      for (const pod of left.filter(({ metadata }) => !metadata.deletionTimestamp)) {
        const budget = /disruption budget (\S+)/.exec((await kube.evict(pod, step)) ?? '')?.[1];
        const key = `${pod.metadata.namespace}/${budget}`;
        if (budget) held.set(key, [...(held.get(key) ?? []), pod]);
      }
      const [first] = held;
      if (first) throw new NotYet(`PodDisruptionBudget ${first[0]} blocks the eviction of ${listOf(first[1])}`);
      if (left.length > 0) throw new NotYet(`still terminating: ${listOf(left)}`);
    },
    diagnose: refillingChains(nodes, async (looking) => {
      if (held.size === 0) return { findings: [stuckTerminating(name, left)], isPermanent: false };
      const all = await Promise.all([...held].map(([key, pods]) => explainBudget(kube, name, key, pods, looking)));
      const ranked = all.toSorted((one, other) => Number(other.isPermanent) - Number(one.isPermanent));
      return { findings: ranked.flatMap(({ findings }) => findings), isPermanent: ranked[0]?.isPermanent === true };
    }),
  });
}

function stuckTerminating(subject: string, pods: Pod[]): Finding {
  const evidence = pods.flatMap((pod) =>
    pod.metadata.finalizers ? `${labelOf(pod)} has the finalizers ${pod.metadata.finalizers.join(', ')}` : [],
  );
  const fix = 'check the pods with `kubectl describe`, or raise maintenance.drainTimeout';
  return drainBlocked(subject, `evicted pods have not terminated: ${listOf(pods)}`, fix, evidence);
}

async function explainBudget(
  kube: KubeClient,
  subject: string,
  key: string,
  held: Pod[],
  step: Step,
): Promise<Diagnosis> {
  const [namespace, name] = key.split('/');
  const path = `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets/${name}`;
  const budget = await kube.get<PodDisruptionBudget>(path, step);
  if (!budget?.status) return { findings: [], isPermanent: false };
  const { currentHealthy, desiredHealthy, expectedPods, disruptionsAllowed } = budget.status;
  const unready = (await kube.all<Pod>(`/api/v1/namespaces/${namespace}/pods`, step)).filter(
    (pod) =>
      matchesLabels(budget.spec?.selector, pod.metadata.labels) && !isReady(pod) && !pod.metadata.deletionTimestamp,
  );
  const isPermanent = disruptionsAllowed === 0 && desiredHealthy >= expectedPods && currentHealthy >= expectedPods;
  const stateOf = (pod: Pod): string =>
    pod.status.conditions?.find(({ reason }) => reason === 'Unschedulable')?.message ?? podState(pod);
  const cause = `PodDisruptionBudget ${key} ${isPermanent ? 'allows' : 'currently allows'} 0 disruptions, so ${listOf(held)} cannot be evicted`;
  const evidence = [
    `the budget needs ${counted(desiredHealthy, 'healthy pod')}; healthy now: ${currentHealthy} of ${expectedPods}`,
    ...unready.slice(0, MAX_NAMED).map((pod) => `${labelOf(pod)}: ${stateOf(pod)}`),
  ];
  const fix = isPermanent
    ? 'add a replica, or relax the PodDisruptionBudget'
    : 'repair the unready pods or add capacity for them, or relax the PodDisruptionBudget';
  return { findings: [drainBlocked(subject, cause, fix, evidence)], isPermanent };
}
