import type { Source } from '../artifacts/source.ts';
import type { ClusterFacts } from '../components/release-target.ts';
import type { NodeSpec } from '../config/nodes.ts';
import type { Pins } from '../config/pins.ts';
import type { ClusterSpec } from '../config/schema.ts';
import type { Endpoint } from '../diagnosis/collect/endpoint.ts';
import type { Artifacts } from '../driver/artifacts.ts';
import type { Teardown } from '../driver/cluster-driver.ts';
import type { Finding, FindingText } from '../engine/finding.ts';
import type { Resource } from '../engine/resource.ts';
import type { Limits } from '../engine/scheduler.ts';
import type { Step } from '../engine/step.ts';
import type { Host } from '../host/host.ts';
import type { Kernel } from '../host/kernel.ts';
import type { AskSecret } from '../host/ssh/prompts.ts';
import type { Replica } from '../state/fence.ts';
import type { Revision } from '../state/revision.ts';
import type { PlatformRecord, State } from '../state/state.ts';
import type { Clients, Cluster } from './cluster.ts';
import type { RecordRules } from './features.ts';
import type { Machine } from './node/machine.ts';
import type { Node } from './node/node.ts';
import type { PlatformSettings } from './settings.ts';

// All that a provider writes for a kubeadm cluster: its machines, its endpoint and what it owns.

/** The part of a provider that needs no connection. */
export interface KubeadmPlatform<Spec extends ClusterSpec = ClusterSpec, Saved extends PlatformRecord = PlatformRecord>
  extends PlatformSettings<Spec, Saved> {
  record: RecordRules<Saved>;
  /** Connects. It changes nothing. */
  connect(context: ProviderContext<Spec, Saved>, step: Step): Promise<Infrastructure<Saved>>;
  /** What components may know of the cloud. `state` is absent when charts are rendered without a cluster. */
  cloudFacts?(spec: Spec, pins: Pins, state?: State<Saved>): ClusterFacts;
}

/** What a run may do to machines that are its to install. */
export interface MachineOptions {
  allowDataLoss?: string[];
  /** A node that is about to get another machine, and is reached as it was until then. */
  retiring?: string;
  /** A node that has left the cluster, and is to get a new operating system. */
  replaced?: string;
}

export interface ProviderContext<Spec = ClusterSpec, Saved = PlatformRecord> extends MachineOptions {
  spec: Spec;
  stored: State<Saved> | undefined;
  stateLocation: string;
  /** Of the cluster file, and of its state. */
  folders: { file: string; state: string };
  /** Absent in commands that set nothing up. */
  artifacts?: Artifacts;
  askSecret?: AskSecret;
  atEnd(this: void, cleanUp: () => unknown): void;
}

/** For a platform whose workers are in scaling groups, and whose API is behind a load balancer. */
export interface Cloud<Saved extends PlatformRecord = PlatformRecord> {
  /** The resources that wait for workers to join. */
  readonly poolIds: string[];
  /** Keeps the revision and the lease also while no control plane responds. */
  replica(state: State<Saved>): Replica;
  /** Adds the machine images. */
  pin(pins: State['pins'], step: Step): Promise<State['pins']>;
  /** Whether a resource is created through the cloud's API alone, so that no node can be at fault. */
  isOwn(id: string): boolean;
  /** The workers that run now, joined or not. `machine` knows them from then on. */
  workers(state: State<Saved>, step: Step): Promise<NodeSpec[]>;
  /** Drains and terminates a worker, and waits for the one that takes its place. */
  replaceWorker(cluster: Cluster, node: Node, step: Step): Promise<void>;
  /** Nothing while its name is not published, since a lookup would leave a miss in caches. */
  servedEndpoint(state: State<Saved>, step: Step): Promise<Endpoint | undefined>;
  /** The codes of its `faults` that explain why a node gets no response. */
  readonly networkFaults: string[];
  /** For `status`. */
  notes(state: State<Saved>, step: Step): Promise<string[]>;
}

/** For `stop` and `start`. */
export interface Power {
  stop(step: Step): Promise<Resource[]>;
  /** Throws if something is in the way, before any machine has started. */
  start(step: Step): Promise<Resource[]>;
  checkEndpoint(clients: Clients, step: Step): Promise<Finding[]>;
}

/** An image in a container engine. */
export interface EngineImage {
  /** The digest of its configuration, or of its manifest. */
  id: string;
  /** Its archive. */
  save(step: Step): AsyncIterable<Buffer>;
}

/** A connection to wherever machines come from. Opening one changes nothing. */
export interface Infrastructure<Saved extends PlatformRecord = PlatformRecord>
  extends Pick<Teardown, 'ownedResources'> {
  readonly cloud?: Cloud<Saved>;
  /** For its own kinds of resource. */
  readonly limits?: Limits;
  /** Of the machines that can be asked before anything is created. */
  kernels?(step: Step): Promise<Kernel[]>;
  /** The platform's part of the state: what was stored, with whatever is still open decided. */
  decide(network: State['pins']['network'], step: Step): Promise<Saved>;
  /** For `adopt`: a control plane, and the platform's part of a state. Left out where the SSH key is only in the state. */
  rediscover?(step: Step): Promise<{ entrance: Host; record: Saved }>;
  /** For `adopt`: marks a machine that was set up by another as this cluster's. It restarts nothing. */
  claim?(state: State<Saved>, name: string, step: Step): Promise<void>;
  /** Errors stop a plan or an apply before anything is changed. */
  preflight(state: State<Saved>, step: Step): Promise<Finding[]>;
  /** For a diagnosis: what is wrong with the machines that only the platform can see. */
  faults(state: State<Saved>, step: Step): Promise<Finding[]>;
  resources(cluster: Cluster): Resource[];
  /** `source` is left out by commands that set nothing up. */
  machine(state: State<Saved>, name: string, source?: Source): Machine;
  /** The platform's own word for a node's condition, such as "running". Throws if it cannot tell. */
  condition(state: State<Saved>, name: string, step: Step): Promise<string>;
  /** For a platform whose machines can be stopped and started. */
  power?(state: State<Saved>): Power;
  /** The finding for a cluster that is stopped as a whole. */
  stopped?(state: State<Saved>, step: Step): Promise<FindingText | undefined>;
  /** For `image load`, on a platform with a container engine. Throws if it has no such image. */
  findImage?(name: string, step: Step): Promise<EngineImage>;
  /** Where users reach the API, as host:port. */
  endpoint(state: State<Saved>): string;
  /** Throws unless the API responds there, and returns warnings. */
  checkEndpoint(cluster: Cluster, step: Step): Promise<Finding[]>;
  /** For `destroy`: what the machines have recorded. Needs no state, and on `local` no container that runs. */
  revisions?(step: Step): Promise<Revision[]>;
}
