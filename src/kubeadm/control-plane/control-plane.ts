import { Failure } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { ABOVE_ETCD, type Component, manifestPath, PORTS } from '../../host/layout.ts';
import { expectReady } from '../../kube/readiness.ts';
import { isIn } from '../../state/lifecycle.ts';
import type { Clients, Cluster, Desired, Recorded, Topology } from '../cluster.ts';
import { ETCD_MEMBER } from '../etcd/member.ts';
import { isNewerMinor, refusal } from '../lifecycle/upgrade-path.ts';
import type { NodeFacts } from '../node/facts.ts';
import type { Node } from '../node/node.ts';
import { createOrRestart } from '../restarts.ts';
import { CONTROLLERS, releaseLeases } from './leases.ts';
import { respondsSoon, rollout } from './rollout.ts';
import {
  awaitComponent,
  componentDrift,
  flagDiff,
  migrateReceipts,
  restartsOf,
  startComponents,
} from './static-pods.ts';

function apiIsReady({ access }: Clients, { machine }: Node, step: Step): Promise<void> {
  return expectReady(access.apiServer(machine.host), step);
}

async function awaitControlPlane(cluster: Clients, node: Node, step: Step): Promise<void> {
  await awaitComponent(cluster, node, 'kube-apiserver', () => apiIsReady(cluster, node, step), step);
  for (const name of CONTROLLERS) await awaitComponent(cluster, node, name, () => Promise.resolve(), step);
}

/** For a control plane whose components may have restarted. */
export async function resumeControlPlane(cluster: Topology & Clients, node: Node, step: Step): Promise<void> {
  await awaitControlPlane(cluster, node, step);
  await releaseLeases(cluster, node, step);
}

/** After `kubeadm upgrade` by hand, repairing the manifests would start an older API server on a newer one's data. */
function refuseDowngrade(
  { pins, stateHandle: { state } }: Desired & Recorded,
  node: Node,
  { versions }: NodeFacts,
): void {
  const running = versions.get('kube-apiserver')?.replace(/^v/, '');
  const known = [pins.kubernetes, state.pins.kubernetes, state.upgradingFrom ?? pins.kubernetes];
  if (!running || !known.every((version) => isNewerMinor(running, version))) return;
  const cause = `kube-apiserver has been upgraded to ${running} outside Launchway, and cannot be downgraded to ${pins.kubernetes}`;
  throw new Failure(...refusal(node.name, cause, `set kubernetes.version to ${running}`));
}

export function controlPlanes(cluster: Cluster, isRestore: boolean): Resource<NodeFacts>[] {
  const isRunning = isIn(cluster.stateHandle.state, 'running');
  const restart = rollout(cluster.controlPlanes, {
    untilItWorks: (node, step) => awaitControlPlane(cluster, node, step),
    async works(node, step) {
      const { listening } = await node.facts(step);
      const probe = (): Promise<void> => apiIsReady(cluster, node, step);
      return ABOVE_ETCD.every((name) => listening.has(PORTS[name])) && respondsSoon(node, probe, step);
    },
  });

  const drifted = (node: Node, facts: NodeFacts): Component[] =>
    ABOVE_ETCD.filter((name) => componentDrift(cluster, node, facts, name));
  // Each waits for every etcd member, so that no API server restarts while another node's etcd does.
  const otherMembers = (node: Node): string[] =>
    cluster.controlPlanes.filter((other) => isRunning && other !== node).map((other) => other.id(ETCD_MEMBER));
  const restarted = new Set<Node>();
  return cluster.controlPlanes.map((node) => ({
    ...node.resource('control-plane'),
    needs: [node.machine.resourceId, node.id(ETCD_MEMBER), ...otherMembers(node)],
    doesWithout: otherMembers(node),
    // A new cluster's API server starts with etcd.
    observe: node.observeFiles((isRunning ? ABOVE_ETCD : CONTROLLERS).map(manifestPath)),
    diff: createOrRestart('start the API server, controller manager and scheduler', {
      drift(facts) {
        if (!isRestore) refuseDowngrade(cluster, node, facts);
        return ABOVE_ETCD.flatMap((name) => componentDrift(cluster, node, facts, name) ?? []).join('; ') || undefined;
      },
      restarts: (facts) => restartsOf(cluster, node, drifted(node, facts)),
      details: (facts) => ABOVE_ETCD.flatMap((name) => flagDiff(cluster, node, facts, name)),
    }),
    async reconcile(seen, step) {
      if (seen) {
        restarted.add(node);
        return restart(node, () => startComponents(cluster, node, seen, drifted(node, seen), step), step);
      }
      const facts = await node.facts(step);
      if (drifted(node, facts).includes('kube-apiserver')) {
        await startComponents(cluster, node, facts, ['kube-apiserver'], step);
      }
      // Started any sooner, these two are refused until the API has made their roles, and then back off.
      const server = cluster.access.apiServer(node.machine.host);
      const ping = (): Promise<unknown> => server.send({ method: 'GET', path: '/livez/ping' }, step);
      await awaitComponent(cluster, node, 'kube-apiserver', ping, step);
      await startComponents(cluster, node, facts, [...CONTROLLERS], step);
    },
    async ready(step) {
      await (restarted.has(node) ? resumeControlPlane : awaitControlPlane)(cluster, node, step);
      await migrateReceipts(cluster, node, ABOVE_ETCD, step);
    },
  }));
}
