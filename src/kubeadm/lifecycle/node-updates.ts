import { reconcileOnce } from '../../engine/execute.ts';
import type { Resource } from '../../engine/resource.ts';
import { allFinished } from '../../engine/settle.ts';
import type { Step } from '../../engine/step.ts';
import { isCordonedByUs, type NodeObject } from '../../kube/objects.ts';
import { apiResource, type Cluster } from '../cluster.ts';
import { KUBE_PROXY, KUBE_PROXY_ID } from '../control-plane/kubeadm-objects.ts';
import { COREDNS_ID } from '../network/coredns.ts';
import { kubeletUpdate, replacesStaticPods, setUpKubelet } from '../node/kubelet.ts';
import type { Node } from '../node/node.ts';
import { runtime } from '../node/runtime.ts';
import { awaitNode, batchesOf, type NodeUpdate, updateNodes } from './rolling-update.ts';
import { awaitRollout } from './workloads.ts';

export const NODE_UPDATES_ID = 'turns';

/** The rolling update: changes that restart a healthy node, and so must not reach all nodes at once. */
export function nodeUpdates(cluster: Cluster, isUpgrade: boolean): Resource<NodeUpdate[]> {
  const { nodes, access, settings } = cluster;
  const registrations = nodes.map((node) => node.id('registration'));

  /** `object` is null while the API cannot say. */
  async function updateOf(node: Node, object: NodeObject | undefined | null, step: Step): Promise<NodeUpdate[]> {
    // The node's own resources tell why it does not respond.
    const facts = await node.facts(step).catch(() => undefined);
    if (!facts || object === undefined) return [];
    const containerd = runtime(cluster, node);
    const ofRuntime = isUpgrade ? containerd.diff(await containerd.observe(step)) : undefined;
    const due = kubeletUpdate(cluster, node, facts) ?? (ofRuntime && { reason: ofRuntime.reason, drains: true });
    const version = cluster.pins.kubernetes;
    if (!due) {
      const reason = 'uncordon nodes that an earlier run left cordoned';
      return object && isCordonedByUs(object) ? [{ node, reason, drains: false, version }] : [];
    }
    const restart = async (acting: Step): Promise<void> => {
      await reconcileOnce(containerd, acting);
      await setUpKubelet(cluster, node, acting);
    };
    const restartsApiProxy = replacesStaticPods(cluster, facts, version);
    return [{ node, ...due, version, restart, restartsContainerd: ofRuntime !== undefined, restartsApiProxy }];
  }

  return {
    ...apiResource(NODE_UPDATES_ID, cluster, ...registrations, KUBE_PROXY_ID, COREDNS_ID),
    doesWithout: isUpgrade ? [] : registrations,
    async observe(step) {
      const listing = access.kube.all<NodeObject>('/api/v1/nodes', step);
      const objects = await listing.catch(() => null);
      const objectOf = ({ name }: Node): NodeObject | undefined | null =>
        objects && objects.find(({ metadata }) => metadata.name === name);
      const updates = (await Promise.all(nodes.map((node) => updateOf(node, objectOf(node), step)))).flat();
      // With the API down a plan still shows the drains that will follow, but cannot say that there are none.
      if (updates.length === 0) await listing;
      return updates;
    },
    diff(updates = []) {
      if (updates.length === 0) return undefined;
      const order = batchesOf(updates, settings.maintenance.batch).map((batch) =>
        batch.map(({ node }) => node.name).join(' + '),
      );
      const reasons = [...new Set(updates.map(({ reason }) => reason))].join('; ');
      const manner = updates.some(({ drains }) => drains) ? 'drained, in this order' : 'in this order';
      const details = [...new Set(updates.flatMap((update) => update.details ?? []))];
      const names = updates.flatMap(({ node, restart }) => (restart ? node.name : []));
      const units = updates.some((update) => update.restartsContainerd) ? 'containerd, kubelet' : 'kubelet';
      const restarts = names.length > 0 ? `${units} on ${names.join(', ')}` : undefined;
      const reason = `${restarts ? 'rolling restart of kubelets: ' : ''}${reasons} (${manner}: ${order.join(', ')})`;
      return { action: 'update', reason, restarts, details };
    },
    async reconcile(updates = [], step) {
      const restarting = updates.filter((update) => update.restart);
      const waiting = updates.filter((update) => !update.restart);
      await updateNodes(cluster, waiting, step);
      if (restarting.length === 0) return;
      // So a setting that breaks a node costs one batch, however often it is applied.
      const others = nodes.filter((node) => !restarting.some((update) => update.node === node));
      await allFinished(others.map((node) => awaitNode(cluster, node, step)));
      // A node whose kube-proxy is restarting would go on sending to pods that have been evicted.
      await awaitRollout(cluster, KUBE_PROXY, step);
      await updateNodes(cluster, restarting, step, isUpgrade ? others : []);
    },
  };
}
