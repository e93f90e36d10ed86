import type { ProviderContext } from '../../kubeadm/infrastructure.ts';
import { addressAt } from '../../net/address.ts';
import type { State } from '../../state/state.ts';
import type { Inventory } from './engine/inventory.ts';
import type { EngineObject, Kind } from './engine/reports.ts';
import type { LocalRecord, LocalSpec } from './schema.ts';

export { LOOPBACK } from './load-balancer/program/settings.ts';

export type LocalState = State<LocalRecord>;
export type Context = ProviderContext<LocalSpec, LocalRecord>;

/** What the resources of one local cluster are built from. */
export interface LocalContext {
  inventory: Inventory;
  state: LocalState;
  stateLocation: string;
  platform: LocalSpec['platform'];
  hasLoadBalancer: boolean;
  /** The node named by `node replace`, which counts as consent to lose its data. */
  retiring?: string;
}

const GATEWAY_OFFSET = 2;
const REGISTRY_OFFSET = 3;
const FIRST_NODE_OFFSET = 10;

/** The name of a node's container, and of its volume. */
export function containerName(cluster: string, node: string): string {
  return `${cluster}-${node}`;
}

/** The names of clusters and nodes have no underscore, and those of all other containers have one. */
export function isNodeContainer({ kind, name }: EngineObject): boolean {
  return kind === 'container' && !name.includes('_');
}

export function gatewayName(cluster: string): string {
  return `${cluster}_gateway`;
}

/** Of the container, and of its volume. */
export function registryName(cluster: string): string {
  return `${cluster}_registry`;
}

/** Of the container in which the node image is built, and of its volume. */
export function builderName(cluster: string): string {
  return `${cluster}_image-build`;
}

export function loadBalancerName(cluster: string): string {
  return `${cluster}_load-balancer`;
}

/** A container that the load balancer has started for one port. It ends with the load balancer. */
export function isForwarder({ kind, name }: EngineObject): boolean {
  return kind === 'container' && name.includes(`${loadBalancerName('')}-`);
}

export function networkName(cluster: string): string {
  return `${cluster}_launchway`;
}

export function objectId(kind: Kind, name: string): string {
  return `${kind}/${name}`;
}

export function gatewayAddress({ platform }: LocalState): string {
  return addressAt(platform.subnet, GATEWAY_OFFSET);
}

export function registryAddress({ subnet }: LocalRecord): string {
  return addressAt(subnet, REGISTRY_OFFSET);
}

/** Fixed, because certificates, routes and etcd all contain it. */
export function nodeAddress({ platform, nodes }: LocalState, node: string): string {
  const slot = nodes[node]?.slot;
  if (slot === undefined) throw new Error(`${node} has no slot`);
  return addressAt(platform.subnet, FIRST_NODE_OFFSET + slot);
}
