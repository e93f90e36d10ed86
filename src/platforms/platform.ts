import type { Source } from '../artifacts/source.ts';
import type { ClusterSpec } from '../config/schema.ts';
import type { Finding } from '../engine/finding.ts';
import type { Removable, Resource } from '../engine/resource.ts';
import type { Step } from '../engine/step.ts';
import type { Credentials } from '../kube/tunnel.ts';
import type { MachineTraits } from '../kubeadm/cluster.ts';
import type { Machine } from '../kubeadm/node.ts';
import type { State } from '../state/state.ts';

export interface Opening {
  spec: ClusterSpec;
  stored: State | undefined;
  stateLocation: string;
}

export interface Belongings {
  resources: Removable[];
  /** Why they might be someone else's after all, when there is no state to tell by. */
  doubt?: string;
}

/** A connection to wherever machines come from. Opening one changes nothing. */
export interface Platform {
  readonly traits: MachineTraits;
  /** Warnings about places where the cluster might be, but that could not be searched. */
  readonly unsearched: Finding[];
  /** The platform's part of the state: what was stored, with whatever is still open decided. */
  decide(network: State['pins']['network'], step: Step): Promise<State['platform']>;
  /** Errors stop a plan or an apply before anything is changed. */
  preflight(state: State, step: Step): Promise<Finding[]>;
  resources(state: State, source: Source): Resource[];
  machine(state: State, name: string): Machine;
  /** The platform's own word for each node's condition, such as "running". */
  conditions(state: State, step: Step): Promise<Map<string, string>>;
  /** Where users reach the API, as host:port. */
  endpoint(state: State): string;
  awaitEndpoint(state: State, credentials: () => Promise<Credentials>, step: Step): Promise<void>;
  /** Everything that carries the cluster's labels, whatever the file now says. Needs no state. */
  belongings(step: Step): Promise<Belongings>;
  /** Drops what it has looked up, so that the next look is fresh. */
  forget(): void;
}
