import { Failure, NotYet } from '../../../engine/finding.ts';
import { Memo } from '../../../engine/memo.ts';
import type { Resource } from '../../../engine/resource.ts';
import type { Step } from '../../../engine/step.ts';
import { waitFor } from '../../../engine/wait.ts';
import { type Host, run } from '../../../host/host.ts';
import { sh } from '../../../host/shell.ts';
import type { Cluster, Desired, Recorded, Topology } from '../../../kubeadm/cluster.ts';
import { isUpgrading } from '../../../kubeadm/lifecycle/upgrade.ts';
import type { Node } from '../../../kubeadm/node/node.ts';
import { guardVolumes } from '../../../kubeadm/volumes/lost-disk.ts';
import { isIn } from '../../../state/lifecycle.ts';
import { containerName, type LocalContext, nodeAddress, objectId } from '../context.ts';
import { containerHost } from '../engine/container-host.ts';
import { type EngineFacts, hostUserOptions } from '../engine/engine.ts';
import type { Inventory } from '../engine/inventory.ts';
import type { EngineObject } from '../engine/reports.ts';
import { seedStore } from '../image/kubernetes-image.ts';
import type { NodeImage } from '../image/node-image.ts';
import { ENTRYPOINT } from '../image/node-image-overlay.ts';
import { type ContainerSpec, container, diagnoseContainer, isOutdated, needsReplacing } from './container.ts';
import { KEEP_FOLDERS, KEPT_FOLDERS_LABEL, lossWithContainer } from './kept-folders.ts';
import { withMounts } from './mounts.ts';
import { volume } from './network-and-volume.ts';

const BOOT_SECONDS = 120;
/** What `systemctl is-system-running` prints during a normal start. */
const BOOTING = ['offline', 'initializing', 'starting'];

function nodeContainer(context: LocalContext, node: Node, image: NodeImage): ContainerSpec {
  const { inventory, state } = context;
  const name = containerName(state.name, node.name);
  const address = nodeAddress(state, node.name);
  const plain: ContainerSpec = {
    name,
    address,
    purpose: `run node ${node.name} at ${address}`,
    restarts: `node ${node.name}`,
    needs: [objectId('volume', name)],
    image,
    options: ['--hostname', node.name, ...KEPT_FOLDERS_LABEL, ...nodeOptions(inventory.engine.facts, name)],
    command: [...seedStore(node.spec.role), ENTRYPOINT, address],
    stopsGracefully: true,
    started: (step) => awaitBoot(inventory, name, step).finally(() => node.forgetFacts()),
  };
  const mounted = withMounts(plain, context.platform.mounts);
  return { ...mounted, command: [...KEEP_FOLDERS, ...mounted.command] };
}

export function awaitBoot(inventory: Inventory, name: string, step: Step): Promise<void> {
  return waitFor(step, {
    subject: name,
    awaited: 'systemd',
    seconds: BOOT_SECONDS,
    probe: () => expectBooted(containerHost(inventory.engine, name, name), step),
    diagnose: (looking) => diagnoseContainer(inventory, name, looking),
  });
}

async function expectBooted(host: Host, step: Step): Promise<void> {
  const script = sh`
    for _ in {1..50}; do [ ! -S /run/systemd/private ] || break; sleep 0.1; done
    timeout 5 systemctl is-system-running --wait 2>/dev/null || :`;
  const state = (await run(host, { purpose: 'read the state of systemd', script }, step)).trim() || 'starting';
  if (state === 'running' || state === 'degraded') return;
  throw new NotYet(BOOTING.includes(state) ? 'the node is still booting' : `systemd reports the state "${state}"`);
}

/** What systemd, containerd and the kubelet need in order to run inside a container. */
export function nodeOptions(facts: EngineFacts, volumeName: string): string[] {
  const isPodman = facts.dialect === 'podman';
  return [
    ['--privileged', '--tty', '--init=false', '--cgroupns', 'private', '--pids-limit', '-1'],
    ['--tmpfs', '/run', '--tmpfs', '/tmp'],
    // Overlay mounts cannot be stacked on the container's own, so containerd needs a volume.
    ['--volume', `${volumeName}:/var${isPodman ? ':suid,exec,dev' : ''}`],
    // systemd takes the variable as its cue to leave the kernel alone, and the signal as "halt".
    ['--env', `container=${facts.dialect}`, '--stop-signal', 'SIGRTMIN+3'],
    hostUserOptions(facts),
    // Podman's own systemd mode would give all nodes the machine's one cgroup tree.
    isPodman ? ['--systemd=false'] : [],
  ].flat();
}

/** A node's volume and container. Re-creating either needs consent if pods' data was lost with the old one. */
export function nodeResources(context: LocalContext, cluster: Cluster, node: Node, image: NodeImage): Resource[] {
  const name = containerName(context.state.name, node.name);
  const spec = nodeContainer(context, node, image);
  const [disk, machine] = [
    volume(context, node.name),
    afterControlPlanes(cluster, node, notInUpgrade(cluster, spec, container(context, spec))),
  ];
  if (context.retiring === node.name) return [disk, machine];
  // The volume at the start of the run. If this run creates it, consent to that already covers the container.
  const formerVolume = new Memo((step: Step) => context.inventory.find('volume', name, step));
  return [
    guardVolumes(cluster, node, disk, async (seen, step) => {
      await formerVolume.get(step);
      return seen ? undefined : { why: `whose data was lost with the engine's volume ${name}` };
    }),
    guardVolumes(cluster, node, machine, async (seen, step) => {
      const former = await formerVolume.get(step);
      return former && (!seen || needsReplacing(seen, spec)) ? lossWithContainer(seen ?? former) : undefined;
    }),
  ];
}

/** All nodes share the processors. A new cluster's workers boot later, as the control plane has much more to do. */
function afterControlPlanes<Seen>(cluster: Topology & Recorded, node: Node, machine: Resource<Seen>): Resource<Seen> {
  if (node.spec.role !== 'worker' || !isIn(cluster.stateHandle.state, 'new')) return machine;
  const first = cluster.controlPlanes.map((each) => each.id('runtime'));
  return { ...machine, needs: [...machine.needs, ...first], doesWithout: first };
}

/** A new container has no control plane or kubelet, and an upgrade needs both before it may set them up again. */
function notInUpgrade(
  cluster: Desired & Recorded,
  spec: ContainerSpec,
  machine: Resource<EngineObject>,
): Resource<EngineObject> {
  return {
    ...machine,
    diff(seen) {
      const difference = machine.diff(seen);
      if (!seen || !isOutdated(seen, spec) || !isUpgrading(cluster)) return difference;
      const cause = "a change of mounts recreates the nodes' containers, which cannot be done during an upgrade";
      const fix = 'undo the edit of platform.mounts and apply; then make that edit, and apply again';
      throw new Failure({ code: 'change-unsupported', subject: 'platform.mounts', cause, fix });
    },
  };
}
