import type { NodeSpec } from '../config/nodes.ts';
import type { Artifacts } from '../driver/artifacts.ts';
import { namedNodes, type Run } from '../driver/run.ts';
import type { NodeObject } from '../kube/objects.ts';
import { nodeCidrAt } from '../net/address.ts';
import type { Cluster } from './cluster.ts';
import type { Connection } from './connection.ts';
import { egress } from './node/egress.ts';
import { Node } from './node/node.ts';
import { readSettings } from './settings.ts';

/** Wires up everything that the kubeadm resources are built from. */
export async function assemble(connection: Connection, artifacts: Artifacts): Promise<Cluster> {
  const { run, platform, infrastructure, stateHandle, access, state } = connection;
  const { spec } = run.file;
  const { pins, source } = artifacts;
  const [settings, userArchives] = await Promise.all([readSettings(spec, platform), archivesFor(run, artifacts)]);
  const nodeOf = (each: NodeSpec): Node => {
    const podCidr = nodeCidrAt(pins.network.podCidr, state.nodes[each.name]?.slot ?? 0);
    const machine = infrastructure.machine(state, each.name, source);
    return new Node(each, machine, settings.features.allocatesPodCidrs ? undefined : podCidr);
  };
  const nodes = namedNodes(run).map(nodeOf);
  const leaving = Object.entries(state.nodes)
    .filter(([name]) => !nodes.some((node) => node.name === name))
    .map(([name, { role }]) => nodeOf({ name, role, labels: {}, taints: [] }));
  const addresses = nodes.map(({ machine }) => machine.address);
  return {
    pins,
    stateHandle,
    recordRules: platform.record,
    source,
    userArchives,
    get settings() {
      return { ...settings, apiNames: connection.apiNames };
    },
    egress: egress(settings, pins, addresses),
    nodes,
    controlPlanes: nodes.filter((node) => node.spec.role === 'control-plane'),
    leaving,
    pools: poolsOf(connection),
    access,
    collector: connection.collector(),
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
