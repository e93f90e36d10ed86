import type { Source } from '../artifacts/source.ts';
import type { UserArchive } from '../artifacts/user-images.ts';
import type { Pins } from '../config/pins.ts';
import type { Collector } from '../diagnosis/collect/collector.ts';
import type { Step } from '../engine/step.ts';
import type { PlatformRecord, State } from '../state/state.ts';
import type { StateHandle } from '../state/store.ts';
import type { Access } from './control-plane/access.ts';
import type { RecordRules } from './features.ts';
import type { Egress } from './node/egress.ts';
import type { Node } from './node/node.ts';
import type { Settings } from './settings.ts';

/** What the cluster file and the lock file ask for. */
export interface Desired {
  /** The state has the versions that run, until an upgrade has begun. */
  pins: Pins;
  /** Its `apiNames` can grow during a run, as a load balancer gets its name. */
  settings: Settings;
  egress: Egress;
  source: Source;
  userArchives: UserArchive[];
  /** What enforces NetworkPolicy, or `none`. Absent if that is unknown. */
  policyController?: string;
}

export interface Topology {
  /** The nodes that the cluster file names. */
  nodes: Node[];
  controlPlanes: Node[];
  /** The nodes that it no longer names, until they have been removed. */
  leaving: Node[];
  pools: Pools;
}

/** Clients for the API server and etcd, and the collector that diagnoses a slow wait. */
export interface Clients {
  access: Access;
  collector: Collector;
}

export interface Recorded {
  stateHandle: StateHandle;
  recordRules: RecordRules<PlatformRecord>;
}

/** For code that wires resources together. A resource or helper takes only the parts that it uses. */
export interface Cluster extends Desired, Topology, Clients, Recorded {}

/** Workers that the platform starts and that join by themselves. They are not among `nodes`. */
export interface Pools {
  /** The resources that wait for them. */
  ids: string[];
  nodes(step: Step): Promise<Node[]>;
}

/** Includes those that are being removed, which serve until then. */
export function everyControlPlane({ controlPlanes, leaving }: Topology): Node[] {
  return [...controlPlanes, ...leaving.filter(({ spec }) => spec.role === 'control-plane')];
}

export const ETCD_ID = 'etcd';
/** The resource that replaces a cloud's outdated machines. */
export const ROLLING_REPLACEMENT_ID = 'renewal';

/** The id and dependencies of a resource that is stored in the Kubernetes API. */
export function apiResource(
  id: string,
  { controlPlanes }: Topology,
  ...needs: string[]
): { id: string; needs: string[]; inside: string } {
  return { id, needs: [ETCD_ID, ...controlPlanes.map((node) => node.id('control-plane')), ...needs], inside: ETCD_ID };
}

export function namesOf(nodes: { name: string }[]): string[] {
  return nodes.map(({ name }) => name);
}

/** The nodes that the file names, and those that have joined by themselves. */
export async function withPooledNodes({ nodes, pools }: Topology, step: Step): Promise<Node[]> {
  return [...nodes, ...(await pools.nodes(step))];
}

/** For a provider, which knows the type of its own record. */
export function stateHandleOf<Saved>({
  stateHandle,
}: Pick<Cluster, 'stateHandle'>): StateHandle<State<Saved & PlatformRecord>> {
  return stateHandle as unknown as StateHandle<State<Saved & PlatformRecord>>;
}
