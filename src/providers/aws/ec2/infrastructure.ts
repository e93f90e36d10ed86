import type { Aws } from '../../../aws-sdk/aws.ts';
import type { NodeSpec } from '../../../config/nodes.ts';
import type { Pins } from '../../../config/pins.ts';
import type { Endpoint } from '../../../diagnosis/collect/endpoint.ts';
import type { OwnedResources } from '../../../driver/cluster-driver.ts';
import type { Finding } from '../../../engine/finding.ts';
import { Memo } from '../../../engine/memo.ts';
import type { Resource } from '../../../engine/resource.ts';
import { fresh, type Step } from '../../../engine/step.ts';
import { PORTS } from '../../../host/layout.ts';
import { Workspace } from '../../../host/ssh/workspace.ts';
import { type Cluster, stateHandleOf } from '../../../kubeadm/cluster.ts';
import type { Cloud, Infrastructure, ProviderContext } from '../../../kubeadm/infrastructure.ts';
import type { Machine } from '../../../kubeadm/node/machine.ts';
import type { Node } from '../../../kubeadm/node/node.ts';
import { hostPort } from '../../../net/address.ts';
import type { Replica } from '../../../state/fence.ts';
import type { State } from '../../../state/state.ts';
import { StateHandle } from '../../../state/store.ts';
import { bucketReplica } from '../common/bucket-replica.ts';
import { AwsContext } from '../common/context.ts';
import { type Inventory, withRetries } from '../common/inventory/inventory.ts';
import { openInventory, SHARED_KINDS } from '../common/inventory/kinds.ts';
import { checkNamesakes, ownedResourcesByName, ownedResourcesIn } from '../common/inventory/owned-resources.ts';
import { logInFor } from '../common/login.ts';
import { clusterIdOf, scalingPools } from '../common/pools.ts';
import { apiHost, explainApiName, ownApiHost, whyUnpublished } from './api-name.ts';
import { decide } from './decide.ts';
import { faultsIn } from './diagnosis/faults.ts';
import { checkEndpoint } from './endpoint.ts';
import { Fleet, machineOf } from './fleet.ts';
import { cloudResources, machineResources } from './graph.ts';
import { pinImages } from './images.ts';
import { findOwnAddress } from './own-address.ts';
import { preflight } from './preflight.ts';
import { awaitPublishedHosts } from './published-hosts.ts';
import { replaceWorkers } from './resources/rolling-replacement.ts';
import { volumesInPools, workersId } from './resources/workers.ts';
import type { Ec2Spec } from './schema.ts';
import type { AwsRecord, Ec2State } from './state.ts';

type Context = ProviderContext<Ec2Spec, AwsRecord>;

export async function connectToEc2(provider: Context, step: Step): Promise<Infrastructure<AwsRecord>> {
  return new Ec2Infrastructure(await logInFor(provider, step), provider);
}

/** Instances on EC2, in a VPC of their own or the user's. */
class Ec2Infrastructure implements Infrastructure<AwsRecord>, Cloud<AwsRecord> {
  readonly networkFaults = ['aws-route-missing', 'port-blocked', 'node-down'];
  readonly cloud: Cloud<AwsRecord> = this;
  readonly #aws: Aws;
  readonly #provider: Context;
  readonly #workspace: Workspace;
  readonly #ownAddress = new Memo(findOwnAddress);
  #fleet: Fleet | undefined;
  #cloudIds = new Set<string>();

  constructor(aws: Aws, provider: Context) {
    this.#aws = aws;
    this.#provider = provider;
    this.#workspace = new Workspace(provider.spec.platform.ssh.configFile, {}, provider.askSecret);
    provider.atEnd(() => this.#workspace.close());
  }

  get poolIds(): string[] {
    return scalingPools(this.#provider.spec).map(({ name }) => workersId(name));
  }

  pin(pins: Pins, step: Step): Promise<Pins> {
    return withRetries(step, () => pinImages(this.#aws, this.#provider.spec, pins, step));
  }

  decide(_network: State['pins']['network'], step: Step): Promise<AwsRecord> {
    const { spec, stored } = this.#provider;
    return withRetries(step, () => decide(this.#aws, spec, stored?.platform, this.#workspace, step));
  }

  async preflight(state: Ec2State, step: Step): Promise<Finding[]> {
    const found = await preflight(this.#open(state).context, step);
    return [...(await checkNamesakes(this.#aws, this.#provider, found, step)), ...found];
  }

  faults(state: Ec2State, step: Step): Promise<Finding[]> {
    return faultsIn(this.#open(state), this.#ownAddress, fresh(step));
  }

  resources(cluster: Cluster): Resource[] {
    const fleet = this.#openFor(cluster);
    const inCloud = cloudResources(fleet.context, volumesInPools(fleet, cluster), this.#ownAddress);
    this.#cloudIds = new Set(inCloud.map(({ id }) => id));
    return [...inCloud, ...machineResources(fleet.context, fleet, cluster)];
  }

  replica(state: Ec2State): Replica {
    return bucketReplica(this.#open(state).context.inventory, state.uid);
  }

  isOwn(id: string): boolean {
    return this.#cloudIds.has(id);
  }

  machine(state: Ec2State, name: string): Machine {
    return machineOf(this.#open(state), name);
  }

  async workers(state: Ec2State, step: Step): Promise<NodeSpec[]> {
    const workers = await this.#open(state).workers(step);
    return workers.map(({ name }) => ({ name, role: 'worker', labels: {}, taints: [] }));
  }

  replaceWorker(cluster: Cluster, node: Node, step: Step): Promise<void> {
    return replaceWorkers(this.#openFor(cluster), cluster, [node], step);
  }

  async condition(state: Ec2State, name: string, step: Step): Promise<string> {
    return (await this.#open(state).instance(name, step))?.raw.State?.Name ?? 'gone';
  }

  endpoint(state: Ec2State): string {
    return hostPort(apiHost(this.#open(state).context), PORTS['kube-apiserver']);
  }

  async servedEndpoint(state: Ec2State, step: Step): Promise<Endpoint | undefined> {
    const { context } = this.#open(state);
    const targets = [context.record.balancerName ?? ''];
    return (await whyUnpublished(context, step))
      ? undefined
      : { host: ownApiHost(context), port: PORTS['kube-apiserver'], targets };
  }

  notes(state: Ec2State, step: Step): Promise<string[]> {
    return explainApiName(this.#open(state).context, step);
  }

  async checkEndpoint(cluster: Cluster, step: Step): Promise<Finding[]> {
    const { collector, access } = cluster;
    const { context } = this.#openFor(cluster);
    const findings = await checkEndpoint(context, collector, step);
    await awaitPublishedHosts(context, access.kube, step);
    return findings;
  }

  ownedResources(step: Step, allowed: string[]): Promise<OwnedResources> {
    const { stored } = this.#provider;
    return stored
      ? ownedResourcesIn(this.#inventory(stored), allowed, step)
      : ownedResourcesByName(this.#aws, this.#provider, allowed, step);
  }

  #inventory(stored: Ec2State): Inventory {
    return openInventory(this.#aws, SHARED_KINDS, { uid: stored.uid, stored, eksClusters: new Map() });
  }

  /** Machines are opened before the cluster is, with a read-only state. They must see what the cluster records. */
  #openFor(cluster: Cluster): Fleet {
    const stateHandle = stateHandleOf<AwsRecord>(cluster);
    const fleet = this.#open(stateHandle.state);
    fleet.context.stateHandle = stateHandle;
    return fleet;
  }

  #open(state: Ec2State): Fleet {
    if (this.#fleet) return this.#fleet;
    const { spec, stateLocation } = this.#provider;
    const readOnly = new StateHandle(state, undefined);
    const context = new AwsContext(this.#inventory(state), spec, clusterIdOf(state.uid), readOnly, stateLocation);
    this.#fleet = new Fleet(context, this.#workspace);
    return this.#fleet;
  }
}
