import { type Focus, focusOn } from '../diagnosis/watch.ts';
import { kindOf, type Resource } from '../engine/resource.ts';
import type { Limits } from '../engine/scheduler.ts';
import { isIn } from '../state/lifecycle.ts';
import { localPath } from './add-ons/local-path.ts';
import { networkPolicies, policyWarning } from './add-ons/network-policies.ts';
import { type Cluster, type Desired, ETCD_ID, type Recorded, type Topology } from './cluster.ts';
import { controlPlanes } from './control-plane/control-plane.ts';
import { adminAccess, kubeadmSettings, kubeProxy } from './control-plane/kubeadm-objects.ts';
import { backupSchedule } from './etcd/backup-schedule.ts';
import { etcdData } from './etcd/data.ts';
import { ETCD_MEMBER, etcdMembers } from './etcd/member.ts';
import { ETCD_PATCH_ID, etcdPatch } from './etcd/patch.ts';
import { etcdRestore, type Restoration } from './etcd/restore.ts';
import { nodeDenylist } from './lifecycle/node-denylist.ts';
import { nodeRemovals } from './lifecycle/node-removal.ts';
import { nodeUpdates } from './lifecycle/node-updates.ts';
import { staleNodes } from './lifecycle/stale-nodes.ts';
import { type BackUp, isUpgradeDue, isUpgrading, UPGRADE_ID, upgradeEnd, upgradeStart } from './lifecycle/upgrade.ts';
import { apiProxy } from './network/api-proxy.ts';
import { coredns } from './network/coredns.ts';
import { endpointChains, thenRefillChains } from './network/endpoint-chains.ts';
import { behindFirewalls, FIREWALL } from './network/firewalls.ts';
import { podNetwork } from './network/pod-network.ts';
import { virtualIp } from './network/virtual-ip.ts';
import { binaries } from './node/binaries.ts';
import type { NodeFacts } from './node/facts.ts';
import { images } from './node/images.ts';
import { kubelet } from './node/kubelet.ts';
import type { Node } from './node/node.ts';
import { registration } from './node/registration.ts';
import { runtime } from './node/runtime.ts';
import { certificates } from './pki/certificates.ts';
import { publishedTrust } from './pki/published-trust.ts';
import { rotationPhase } from './pki/rotation-phase.ts';

/** These bring hundreds of megabytes to each node. */
export const LIMITS: Limits = { runtime: 6, programs: 6, images: 6 };

/** The kinds that `artifacts push` reconciles. They start nothing but containerd. */
export const STAGING_KINDS: string[] = Object.keys(LIMITS);

/** The lock file is among them, so that an upgrade that never began leaves no trace of itself. */
const AFTER_UPGRADE_START = [ETCD_PATCH_ID, ETCD_MEMBER, 'lock-file'];

/**
 * Adds what turns machines into a cluster to the resources that make the machines. The order here means
 * nothing; each resource names its needs.
 */
export function withKubernetes(
  cluster: Cluster,
  machines: Resource[],
  backUp: BackUp,
  restoration?: Restoration,
): Resource[] {
  const { state } = cluster.stateHandle;
  const { issue, rotation, banned } = state;
  const isDue = !restoration && isUpgradeDue(cluster);
  const isUpgrade = isUpgrading(cluster);
  const containerd = isUpgrade ? runtimeDuringUpgrade : runtime;
  const onEveryNode = [containerd, binaries, images, podNetwork, apiProxy, kubelet, registration];
  const onControlPlanes = [certificates, virtualIp];
  const once = [adminAccess, kubeProxy, kubeadmSettings, backupSchedule, ...(banned ? [nodeDenylist] : [])];
  const addOns = [networkPolicies, policyWarning, localPath];
  const patch = isUpgrade && !restoration ? etcdPatch(cluster) : [];
  const usual: Resource[] = [
    ...machines,
    ...cluster.nodes.flatMap((node) => onEveryNode.map((resource) => resource(cluster, node))),
    ...cluster.controlPlanes.flatMap((node) => onControlPlanes.map((resource) => resource(cluster, node))),
    thenRefillChains<unknown>(cluster, restoration ? etcdRestore(cluster, restoration) : etcdData(cluster)),
    ...patch,
    ...etcdMembers(cluster, patch.length > 0 ? [ETCD_PATCH_ID] : []),
    ...controlPlanes(cluster, restoration !== undefined),
    ...[...once, ...addOns].map((resource) => resource(cluster)),
    coredns(cluster, isUpgrade),
    ...(isIn(state, 'running') ? [staleNodes(cluster), endpointChains(cluster), nodeUpdates(cluster, isUpgrade)] : []),
    ...(issue ? [publishedTrust(cluster)] : []),
    ...nodeRemovals(cluster),
  ];
  const gated = behindFirewalls(cluster, usual).map((each) =>
    isDue && AFTER_UPGRADE_START.includes(kindOf(each.id)) ? { ...each, needs: [...each.needs, UPGRADE_ID] } : each,
  );
  const ids = usual.map(({ id }) => id);
  return [
    ...gated,
    ...(isDue ? [upgradeStart(cluster, backUp)] : []),
    ...(isUpgrade ? [upgradeEnd(cluster, ids)] : []),
    ...(rotation ? [rotationPhase(cluster, rotation.phase, ids)] : []),
  ];
}

/** In an upgrade a containerd that runs is left alone until its node is drained, and has the new images. */
function runtimeDuringUpgrade(cluster: Desired & Recorded, node: Node): Resource<NodeFacts> {
  const usual = runtime(cluster, node);
  const isInUse = ({ activeUnits }: NodeFacts): boolean => activeUnits.has('containerd') && activeUnits.has('kubelet');
  return {
    ...usual,
    observe: (step) => node.facts(step),
    diff: (facts) => (facts && isInUse(facts) ? undefined : usual.diff(facts)),
  };
}

/** What to diagnose when a resource is slow: its node's runtime if it lives there, and else the API. */
export function focusOf(id: string, { nodes }: Topology): Focus {
  const kind = kindOf(id);
  const node = nodes.find((each) => id === each.id(kind) || id === each.machine.resourceId);
  if (node && kind !== 'registration' && kind !== 'node') {
    const isOfMachine = kind === 'runtime' || kind === FIREWALL || id === node.machine.resourceId;
    return focusOn(node.name, isOfMachine ? 'machine' : 'containerd');
  }
  return kind === ETCD_ID ? { parts: ['quorum'] } : { parts: ['api', 'admission'], objects: true };
}
