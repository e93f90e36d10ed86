import type { Source } from '../../artifacts/source.ts';
import { kubeProxyModeOf } from '../../config/pins.ts';
import type { OwnedResources } from '../../driver/cluster-driver.ts';
import { Failure, type Finding, type FindingText, finding } from '../../engine/finding.ts';
import { Memo } from '../../engine/memo.ts';
import type { Resource } from '../../engine/resource.ts';
import { fresh, type Step } from '../../engine/step.ts';
import type { Host } from '../../host/host.ts';
import { type Cluster, stateHandleOf } from '../../kubeadm/cluster.ts';
import type { EngineImage, Infrastructure, Power } from '../../kubeadm/infrastructure.ts';
import type { Machine, MachineTraits } from '../../kubeadm/node/machine.ts';
import { hostPort } from '../../net/address.ts';
import type { Revision } from '../../state/revision.ts';
import type { State } from '../../state/state.ts';
import {
  type Context,
  containerName,
  gatewayName,
  LOOPBACK,
  type LocalContext,
  type LocalState,
  networkName,
  nodeAddress,
  objectId,
} from './context.ts';
import { checkEndpoint } from './endpoint.ts';
import { type Choice, chooseEngine } from './engine/choose-engine.ts';
import { containerHost, Outages, stoppedFault } from './engine/container-host.ts';
import { type EngineKernel, engineKernel } from './engine/engine-kernel.ts';
import { findImage } from './engine/images.ts';
import type { Inventory } from './engine/inventory.ts';
import { describeStatus, holds } from './engine/reports.ts';
import { kubernetesImage } from './image/kubernetes-image.ts';
import { nodeImage } from './image/node-image.ts';
import { POD_RESOLV_CONF } from './image/node-image-overlay.ts';
import { loadBalancer } from './load-balancer/resources.ts';
import { otherOwner, ownedResourcesOf, revisionsOf } from './owned-resources.ts';
import { LABELS, refuseUnlessOwned } from './ownership.ts';
import { chooseApiPort, chooseSubnet, isFreeSubnet, ownRanges } from './placement.ts';
import { isFreePort } from './ports.ts';
import { power } from './power.ts';
import {
  checkInotify,
  checkKernel,
  checkNodeImage,
  checkPorts,
  checkProxy,
  checkSize,
  publishedPorts,
} from './preflight.ts';
import { gateway } from './resources/gateway.ts';
import { network } from './resources/network-and-volume.ts';
import { nodeResources } from './resources/node-container.ts';
import { mountedPaths } from './resources/recorded-mounts.ts';
import { registry } from './resources/registry.ts';
import { type LocalRecord, localDefaults } from './schema.ts';
import { hasLoadBalancer } from './settings.ts';

export async function connectToEngine(context: Context, step: Step): Promise<Infrastructure<LocalRecord>> {
  return new LocalInfrastructure(context, await chooseEngine(context, step));
}

class LocalInfrastructure implements Infrastructure<LocalRecord> {
  readonly #unsearched: Finding[];
  readonly #context: Context;
  readonly #inventory: Inventory;
  readonly #outages: Outages;
  readonly #kernel: Memo<[Step], EngineKernel> | undefined;

  constructor(context: Context, { inventory, unsearched }: Choice) {
    const source = context.artifacts?.source;
    this.#unsearched = unsearched;
    this.#context = context;
    this.#inventory = inventory;
    this.#outages = new Outages(inventory);
    this.#kernel = source && new Memo((step: Step) => engineKernel(inventory.engine, source, step));
  }

  async kernels(step: Step): Promise<EngineKernel[]> {
    return this.#kernel ? [await this.#kernel.get(step)] : [];
  }

  async decide({ podCidr, serviceCidr }: State['pins']['network'], step: Step): Promise<LocalRecord> {
    const { spec, stored, artifacts } = this.#context;
    const networks = await this.#inventory.all('network', step);
    const taken = [podCidr, serviceCidr, ...networks.flatMap(({ subnets }) => subnets), ...ownRanges()];
    // Once there is a network or data, the addresses in the subnet are in use and it cannot move.
    const isBuiltOn = stored?.etcdIdentity || networks.some(({ name }) => name === networkName(spec.name));
    const keepsSubnet = stored && (isBuiltOn || isFreeSubnet(stored.platform.subnet, taken));

    const published = publishedPorts(spec.name, spec.platform).map(({ port }) => port);
    const held = await this.#inventory.find('container', gatewayName(spec.name), step);
    const port = stored?.platform.apiPort;
    const api = { port: port ?? 0, protocol: 'tcp' };
    const keepsPort = port && !published.includes(port) && (holds(held, api) || (await isFreePort(api)));
    const nodeRoot = artifacts?.source.nodeRoot;
    const defaults = stored
      ? stored.platform.defaults
      : { loadBalancer: !nodeRoot || nodeRoot.hasServices === true, inheritProxy: true, ptp: true };
    return {
      type: 'local',
      engine: this.#inventory.engine.name,
      engineId: stored?.platform.engineId ?? this.#inventory.engine.facts.id,
      apiPort: keepsPort ? port : await chooseApiPort(spec.name, published),
      subnet: keepsSubnet ? stored.platform.subnet : chooseSubnet(spec.name, taken),
      ...(defaults && { defaults }),
    };
  }

  async rediscover(step: Step): Promise<{ entrance: Host; record: LocalRecord }> {
    const { name, platform } = this.#context.spec;
    const { engine } = this.#inventory;
    const [bridge, held] = await Promise.all([
      this.#inventory.find('network', networkName(name), step),
      this.#inventory.find('container', gatewayName(name), step),
    ]);
    const subnet = bridge?.subnets[0];
    if (!subnet) {
      const cause = `${engine.name} has no cluster of this name`;
      const fix = 'correct `name` in the cluster file, or run `launchway apply`';
      throw new Failure({ code: 'cluster-missing', subject: name, cause, fix });
    }
    const defaults = bridge.labels[LABELS.defaults];
    const published = platform.ports.map(({ host }) => host);
    const apiPort =
      held?.ports.find(({ port }) => !published.includes(port))?.port ?? (await chooseApiPort(name, published));
    return {
      entrance: containerHost(engine, containerName(name, 'cp-1'), 'cp-1'),
      record: {
        type: 'local',
        engine: engine.name,
        engineId: engine.facts.id,
        apiPort,
        subnet,
        ...(defaults && { defaults: localDefaults.parse(JSON.parse(defaults)) }),
      },
    };
  }

  async preflight(state: LocalState, step: Step): Promise<Finding[]> {
    const { spec, stored, artifacts } = this.#context;
    const { engine } = state.platform;
    const conflict = await otherOwner(this.#inventory, this.#context, step);
    if (conflict) throw new Failure(conflict);
    const findings = [
      ...checkSize(this.#inventory.engine, state.nodes),
      ...(await this.#checkKernel(state, step)),
      ...(await checkPorts(this.#localContext(state), step)),
      ...(artifacts ? checkNodeImage(this.#localContext(state), artifacts.source) : []),
      ...(stored?.etcdIdentity && !spec.platform.inheritProxy ? [] : checkProxy(spec, state.platform)),
    ];
    if (spec.platform.engine && spec.platform.engine !== engine) {
      const cause = `the cluster runs in ${engine}, and cannot move to ${spec.platform.engine}`;
      const fix = 'undo the edit, or run `launchway destroy` first';
      findings.push(finding({ code: 'change-unsupported', subject: 'platform.engine', cause, fix }));
    }
    return findings;
  }

  async faults(state: LocalState, step: Step): Promise<Finding[]> {
    const stopped = await this.stopped(state, step);
    if (stopped) return [finding(stopped)];
    const faultOf = async (subject: string): Promise<Finding[]> => {
      const condition = await this.condition(state, subject, step);
      if (condition === 'running') return [];
      const cause = `the node's container is ${describeStatus(condition)}`;
      const evidence = [`${this.#inventory.engine.name} container ${containerName(state.name, subject)}: ${condition}`];
      return [finding({ code: 'node-down', subject, cause, evidence, fix: 'run `launchway apply`, which starts it' })];
    };
    return (await Promise.all(Object.keys(state.nodes).map(faultOf))).flat();
  }

  resources(cluster: Cluster): Resource[] {
    const { source, nodes } = cluster;
    const context = this.#localContext(stateHandleOf<LocalRecord>(cluster).state);
    const image = nodeImage(this.#inventory.engine, source);
    const withKubernetes = kubernetesImage(context, cluster, this.#traits(source.nodeRoot !== undefined), image);
    return [
      network(context),
      ...nodes.flatMap((node) => nodeResources(context, cluster, node, withKubernetes)),
      gateway(context, image),
      ...loadBalancer(context, cluster, image),
      ...registry(context, cluster, image),
    ];
  }

  machine(state: LocalState, node: string, source?: Source): Machine {
    const name = containerName(state.name, node);
    return {
      host: containerHost(this.#inventory.engine, name, node, this.#outages),
      address: nodeAddress(state, node),
      traits: async () => this.#traits(source?.nodeRoot !== undefined),
      resourceId: objectId('container', name),
      isBlank: async (step) => !(await this.#inventory.find('volume', name, step)),
      sharedPaths: async (step) => mountedPaths(await this.#inventory.find('container', name, step)),
      isDisposable: true,
      release: async (step) => {
        for (const kind of ['container', 'volume'] as const) {
          const object = await this.#inventory.find(kind, name, fresh(step));
          refuseUnlessOwned(object, state.uid);
          if (object) await this.#inventory.remove(object, step);
        }
      },
    };
  }

  async condition(state: LocalState, node: string, step: Step): Promise<string> {
    const container = await this.#inventory.find('container', containerName(state.name, node), step);
    return container?.labels[LABELS.uid] === state.uid ? container.status : 'missing';
  }

  async stopped({ uid }: LocalState, step: Step): Promise<FindingText | undefined> {
    return stoppedFault(await this.#inventory.all('container', step), uid);
  }

  power(state: LocalState): Power {
    return power(this.#localContext(state));
  }

  findImage(name: string, step: Step): Promise<EngineImage> {
    return findImage(this.#inventory.engine, name, step);
  }

  endpoint(state: LocalState): string {
    return hostPort(LOOPBACK, state.platform.apiPort);
  }

  checkEndpoint(cluster: Cluster, step: Step): Promise<Finding[]> {
    return checkEndpoint(this.#localContext(stateHandleOf<LocalRecord>(cluster).state), cluster, step);
  }

  async ownedResources(step: Step): Promise<OwnedResources> {
    return { ...(await ownedResourcesOf(this.#inventory, this.#context, step)), warnings: this.#unsearched };
  }

  revisions(step: Step): Promise<Revision[]> {
    return revisionsOf(this.#inventory, this.#context, step);
  }

  /** Only for nodes that are new, so that nothing here keeps a cluster from being repaired. */
  async #checkKernel({ nodes, pins }: LocalState, step: Step): Promise<Finding[]> {
    const { spec, stored } = this.#context;
    const known = stored?.etcdIdentity ? stored.nodes : {};
    const running = await this.#inventory.all('container', step);
    const coming = Object.entries(nodes)
      .filter(([node]) => !known[node] && !running.some(({ name }) => name === containerName(spec.name, node)))
      .map(([, { role }]) => role);
    if (coming.length === 0) return [];
    const { engine } = this.#inventory;
    const all = Object.values(nodes).map(({ role }) => role);
    return (await this.kernels(step)).flatMap((kernel) => [
      ...checkKernel(engine, kernel, kubeProxyModeOf(spec.kubernetes.kubeProxy, pins)),
      ...checkInotify(engine, kernel, { all, coming }),
    ]);
  }

  /** A node image from the artifact source has containerd and the CNI plugins. One that the engine builds has neither. */
  #traits(isFromSource: boolean): MachineTraits {
    return {
      architecture: this.#inventory.engine.facts.architecture,
      sharesKernel: true,
      hasSwap: false,
      readOnlyUsr: false,
      hasContainerd: isFromSource,
      ownCniDirectory: isFromSource ? '/usr/lib/cni' : undefined,
      mayDropForwarded: false,
      mayLoseRoutes: false,
      podResolvConf: POD_RESOLV_CONF,
      device: 'eth0',
      prefersDownload: false,
    };
  }

  #localContext(state: LocalState): LocalContext {
    const { spec, stateLocation, retiring } = this.#context;
    return {
      inventory: this.#inventory,
      state,
      stateLocation,
      platform: spec.platform,
      hasLoadBalancer: hasLoadBalancer(spec, state.platform),
      retiring,
    };
  }
}
