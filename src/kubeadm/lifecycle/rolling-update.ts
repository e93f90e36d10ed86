import type { Lease } from 'kubernetes-types/coordination/v1.d.ts';
import { watch } from '../../diagnosis/watch.ts';
import { retry } from '../../engine/execute.ts';
import { NotYet } from '../../engine/finding.ts';
import { succeeds } from '../../engine/lenient.ts';
import { allFinished } from '../../engine/settle.ts';
import { fresh, type Step, substep } from '../../engine/step.ts';
import { sleep, waitFor } from '../../engine/wait.ts';
import { portOpensSoon } from '../../host/host.ts';
import { COMPONENTS, PORTS } from '../../host/layout.ts';
import { isReady, type NodeObject, nodePath, type Pod, readiness, SYSTEM_NAMESPACE } from '../../kube/objects.ts';
import type { Clients, Desired, Topology } from '../cluster.ts';
import { resumeControlPlane } from '../control-plane/control-plane.ts';
import { leasePath } from '../control-plane/leases.ts';
import { awaitMember } from '../etcd/member.ts';
import { refillEndpointChains } from '../network/kube-proxy-chains.ts';
import type { Node } from '../node/node.ts';
import { awaitRelisting, awaitWatches } from '../verify.ts';
import { drain, podsOn, uncordon } from './drain.ts';

const RETURN_SECONDS = 300;
const PODS_SECONDS = 60;
const ELECTION_SECONDS = 45;

export interface NodeUpdate {
  node: Node;
  reason: string;
  /** For the plan. */
  details?: string[];
  restartsContainerd?: boolean;
  /** Its kube-proxy then loses its watches, and pauses before it asks again. */
  restartsApiProxy?: boolean;
  drains: boolean;
  /** The version that its kubelet must then report. */
  version?: string;
  /** Ends with the kubelet restarted. Left out for a node that only needs a health check. */
  restart?: (step: Step) => Promise<void>;
}

/** Control planes go first and alone, and then workers, `size` at a time. */
export function batchesOf<T extends { node: Pick<Node, 'spec'> }>(updates: T[], size: number): T[][] {
  const workers = updates.filter(({ node }) => node.spec.role === 'worker');
  return [
    ...updates.filter((update) => !workers.includes(update)).map((update) => [update]),
    ...Array.from({ length: Math.ceil(workers.length / size) }, (_, at) => workers.slice(at * size, (at + 1) * size)),
  ];
}

/**
 * Stops at the first node that does not come back healthy, and leaves that one cordoned. The nodes that an earlier run
 * has `updated` may not have reconnected either.
 */
export async function updateNodes(
  cluster: Desired & Topology & Clients,
  updates: NodeUpdate[],
  step: Step,
  updated: Node[] = [],
): Promise<void> {
  const firstWorker = updates.find(({ node, drains }) => drains && node.spec.role === 'worker');
  let reconnecting = updated;
  for (const batch of batchesOf(updates, cluster.settings.maintenance.batch)) {
    // Or those nodes would go on sending to the pods that this batch evicts.
    if (batch.some(({ drains }) => drains)) {
      const hasTestedAll = firstWorker && batch.includes(firstWorker) && (await awaitRelisting(cluster, step));
      if (!hasTestedAll && reconnecting.length > 0) await awaitWatches({ ...cluster, nodes: reconnecting }, step);
      reconnecting = [];
    }
    reconnecting = [...reconnecting, ...batch.flatMap(({ node, restartsApiProxy }) => (restartsApiProxy ? node : []))];
    await allFinished(
      batch.map((update) =>
        substep(step, update.node.id('turn'), update.reason, (own) => updateNode(cluster, update, own), 'update'),
      ),
    );
  }
}

export async function updateNode(cluster: Desired & Topology & Clients, update: NodeUpdate, step: Step): Promise<void> {
  const { kube } = cluster.access;
  const { node, drains, version } = update;
  const readyPods = async (): Promise<string[]> =>
    (await podsOn(kube, node.name, step))
      .filter((pod) => isReady(pod) && !isOfControlPlane(pod))
      .map(({ metadata }) => metadata.uid);
  if (drains) await drain(cluster, node.name, step);
  const serving = drains ? [] : await retry(step, readyPods);
  const before = await retry(step, () => kube.get<NodeObject>(nodePath(node.name), step));
  await update.restart?.(step);

  const stale = update.restart && before && readiness(before)?.lastHeartbeatTime;
  const mayHaveStopped = node.spec.role === 'control-plane' && (drains || !update.restart);
  // Until they are back, updating the next node could cost etcd its quorum.
  if (mayHaveStopped) {
    // The components themselves are asked. Their mirror pods say what an earlier kubelet last saw.
    const afterRestart = fresh(step);
    await awaitMember(cluster, node, afterRestart);
    await resumeControlPlane(cluster, node, afterRestart);
  }
  await awaitNode(cluster, node, step, { stale, version });
  if (mayHaveStopped) await awaitLeader(cluster, step);
  if (mayHaveStopped) await refillEndpointChains([node], step);
  await uncordon(kube, node.name, step);
  if (serving.length === 0) return;

  // A kubelet that starts calls its pods unready until it has probed them. One that stays so is not the node's fault.
  await sleep(1000, step.signal);
  const probe = async (): Promise<void> => {
    const late = (await podsOn(kube, node.name, step)).find(
      (pod) => serving.includes(pod.metadata.uid) && !isReady(pod),
    );
    if (late) throw new NotYet(`${late.metadata.name} is not ready`);
  };
  await succeeds(
    waitFor(step, { subject: node.name, awaited: "the node's pods to be ready", seconds: PODS_SECONDS, probe }),
  );
}

/** No Service leads to these by their readiness, which a new kubelet takes 10 s to probe. */
function isOfControlPlane({ metadata, spec }: Pod): boolean {
  return (
    metadata.namespace === SYSTEM_NAMESPACE && COMPONENTS.some((name) => metadata.name === `${name}-${spec.nodeName}`)
  );
}

/**
 * `stale` is a heartbeat from before a restart: the API calls a node Ready for a while after its kubelet has died.
 * The old kubelet may report once more, as when containerd restarts under it, and only `version` tells that apart.
 */
export function awaitNode(
  { access, collector }: Clients,
  node: Node,
  step: Step,
  { stale, version }: { stale?: string; version?: string } = {},
): Promise<void> {
  let isListening = false;
  return waitFor(step, {
    subject: node.name,
    awaited: 'the node to be Ready',
    seconds: RETURN_SECONDS,
    diagnose: watch(collector, { nodes: [node.name], parts: [node.id('node')], objects: true }),
    async probe() {
      isListening ||= await portOpensSoon(node.machine.host, PORTS.kubelet, step);
      if (!isListening) throw new NotYet('the kubelet is not listening');
      const object = await access.kube.get<NodeObject>(nodePath(node.name), step);
      const condition = object && readiness(object);
      if (!condition || condition.lastHeartbeatTime === stale) throw new NotYet('the kubelet has not reported');
      const reported = object.status.nodeInfo?.kubeletVersion;
      if (version && reported !== `v${version}`) throw new NotYet(`the kubelet still reports ${reported}`);
      if (condition.status !== 'True') throw new NotYet(condition.message ?? 'the node is NotReady');
    },
  });
}

/** While no controller manager leads, an evicted pod stays among its Service's endpoints. */
async function awaitLeader({ access }: Clients, step: Step): Promise<void> {
  const renewals = new Set<string | undefined>();
  async function probe(): Promise<void> {
    const lease = await access.kube.get<Lease>(leasePath('kube-controller-manager'), step);
    if (lease && renewals.add(lease.spec?.renewTime).size < 2) throw new NotYet('the Lease has not been renewed');
  }
  // Elections can be turned off, and the lease then stays as it was.
  await succeeds(
    waitFor(step, { subject: 'controllers', awaited: 'leader election', seconds: ELECTION_SECONDS, probe }),
  );
}
