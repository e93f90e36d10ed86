import type { NodeSpec } from '../config/nodes.ts';
import type { Artifacts } from '../driver/artifacts.ts';
import { namedNodes, type Run } from '../driver/run.ts';
import type { NodeObject } from '../kube/objects.ts';
import { nodeCidrAt } from '../net/address.ts';
import { policyControllerOf } from './add-ons/policy-controller.ts';
import type { Cluster, Topology } from './cluster.ts';
import type { Connection } from './connection.ts';
import { egress } from './node/egress.ts';
import { Node } from './node/node.ts';
import { readSettings } from './settings.ts';

/** Wires up everything that the kubeadm resources are built from. */
export async function assemble(connection: Connection, artifacts: Artifacts): Promise<Cluster> {
  const { run, platform, stateHandle, access, state } = connection;
  const { spec } = run.file;
  const { pins, source } = artifacts;
  const [read, userArchives] = await Promise.all([readSettings(spec, platform), archivesFor(run, artifacts)]);
  const settings = platform.amendSettings?.(read, spec, state.platform) ?? read;
  const topology = topologyOf(connection, namedNodes(run), artifacts);
  const addresses = topology.nodes.map(({ machine }) => machine.address);
  return {
    ...topology,
    pins,
    stateHandle,
    recordRules: platform.record,
    source,
    userArchives,
    policyController: policyControllerOf(spec, state),
    get settings() {
      return { ...settings, apiNames: connection.apiNames };
    },
    egress: egress(settings, pins, addresses),
    access,
    collector: connection.collector(),
  };
}

/** The nodes that the state has, for a command that does not apply the cluster file. */
export function recordedTopology(connection: Connection): Topology {
  return topologyOf(connection, recordedNodes(connection), { pins: connection.state.pins });
}

function recordedNodes({ state }: Connection): NodeSpec[] {
  return Object.entries(state.nodes).map(([name, { role }]) => ({ name, role, labels: {}, taints: [] }));
}

function topologyOf(
  connection: Connection,
  specs: NodeSpec[],
  { pins, source }: Pick<Artifacts, 'pins'> & Partial<Artifacts>,
): Topology {
  const { platform, infrastructure, state } = connection;
  const nodeOf = (each: NodeSpec): Node => {
    const podCidr = nodeCidrAt(pins.network.podCidr, state.nodes[each.name]?.slot ?? 0);
    const machine = infrastructure.machine(state, each.name, source);
    return new Node(each, machine, platform.features?.allocatesPodCidrs ? undefined : podCidr);
  };
  const nodes = specs.map(nodeOf);
  return {
    nodes,
    controlPlanes: nodes.filter((node) => node.spec.role === 'control-plane'),
    leaving: recordedNodes(connection)
      .filter(({ name }) => !specs.some((each) => each.name === name))
      .map(nodeOf),
    pools: poolsOf(connection),
  };
}

function poolsOf({ infrastructure, state, access: { kube } }: Connection): Cluster['pools'] {
  const { cloud } = infrastructure;
  const known = new Map<string, Node>();
  return {
    ids: cloud?.poolIds ?? [],
    async nodes(step) {
      if (!cloud) return [];
      const [running, joined] = await Promise.all([
        cloud.workers(state, step),
        kube.list<NodeObject>('/api/v1/nodes', step),
      ]);
      for (const spec of running) {
        if (!known.has(spec.name)) known.set(spec.name, new Node(spec, infrastructure.machine(state, spec.name)));
      }
      return joined.flatMap(
        ({ metadata }) => (running.some(({ name }) => name === metadata.name) && known.get(metadata.name)) || [],
      );
    },
  };
}

/** The user's image archives, and those of components whose images no node could pull. */
async function archivesFor(
  { file, step }: Run,
  { components, forComponents }: Artifacts,
): Promise<Cluster['userArchives']> {
  const { images } = file.spec.artifacts;
  const own = [...new Set(components.flatMap((each) => each.images))];
  const preloads = components.length > 0 ? await forComponents.preloads(own, step) : [];
  if (images.length === 0) return preloads;
  const { readUserArchives } = await import('../artifacts/user-images.ts');
  return [...(await readUserArchives(images, step)), ...preloads];
}
