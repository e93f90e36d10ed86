import type { InventoryEntry, ReleaseTarget } from '../components/release-target.ts';
import { blankEvidence, type Evidence, NO_INTENT } from '../diagnosis/evidence.ts';
import type { TrafficTest } from '../diagnosis/smoke-test/traffic-test.ts';
import { Failure, type Finding } from '../engine/finding.ts';
import type { Removable, Resource } from '../engine/resource.ts';
import type { Step } from '../engine/step.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Kubeconfig } from '../kube/kubeconfig.ts';
import type { Stored } from '../state/state.ts';
import type { Artifacts } from './artifacts.ts';
import type { ClusterStatus } from './cluster-status.ts';
import type { ResourceGraph } from './graph.ts';
import type { Run } from './run.ts';

/** All that a command sees of a cluster. kubeadm, EKS and `existing` each implement it. */
export interface ClusterDriver {
  /** Everything that the cluster file asks for. Building it changes nothing in the cluster. */
  graph(artifacts: Artifacts, options?: { allowDataLoss?: string[] }): Promise<ResourceGraph>;
  /** For commands that change components alone. Throws if there is no cluster. */
  componentAccess(artifacts: Artifacts): Promise<ComponentAccess>;
  /** Resolves to nothing if there is no cluster yet. */
  installedReleases(artifacts: Artifacts): Promise<{ kube: KubeClient; entries: InventoryEntry[] } | undefined>;
  /** All the evidence for a diagnosis. */
  collect(step: Step): Promise<Evidence>;
  trafficTest(): Promise<TrafficTest>;
  /** This and the rest are absent for a cluster that Launchway did not create. Throws if the state may not act on it. */
  teardown?(): Promise<Teardown>;
  status?(): Promise<{ cluster: ClusterStatus; findings: Finding[] }>;
  kubeconfig?(request: { user?: string; ttlMs?: number }): Promise<IssuedKubeconfig>;
  /** The copy of the state that the cluster keeps, unless this one is up to date. */
  newerState?(): Promise<Stored | undefined>;
}

export interface ComponentAccess {
  target: ReleaseTarget;
  /** The few resources of the cluster itself that components depend on, such as their pins and images. */
  prerequisites: Resource[];
  /** For a platform that has no state to record it in. */
  isProtected?(step: Step): Promise<boolean>;
}

export interface IssuedKubeconfig {
  config: Kubeconfig;
  expires?: string;
  findings?: Finding[];
}

export interface Teardown {
  /**
   * Everything that carries the cluster's labels, whatever the file now says. It needs no state.
   * `abandoned` has the ids that the user has given up on: data, or a host that is unreachable.
   */
  ownedResources(step: Step, abandoned: string[]): Promise<OwnedResources>;
  /** Values that tell this cluster's entry in a kubeconfig from that of another with the same name. */
  kubeconfigMarks?: string[];
  /** What else Launchway has created and does not remove, in words. */
  leftBehind?(): Promise<string[]>;
}

export interface OwnedResource extends Removable {
  reason?: string;
  dataLoss?: string;
  /** A placeholder for resources that may still appear. It is not shown in the plan. */
  isUnlisted?: true;
}

export interface OwnedResources {
  resources: OwnedResource[];
  /** For each resource that holds data and was not named in --allow-data-loss, why it stays. */
  kept?: Finding[];
  /** Ids of the resources that the user gave up on, which are left untouched. */
  abandoned?: string[];
  /** About places that could not be searched, and what cannot be removed. */
  warnings?: Finding[];
  /** Why they might be someone else's after all, when there is no state to tell by. */
  doubt?: string;
}

export function unsupported({ step, platform }: Run): Failure {
  return new Failure({
    code: 'usage',
    subject: step.id,
    cause: `this command needs a cluster whose nodes Launchway sets up, but the platform is \`${platform.type}\``,
    fix: 'use kubectl, or `launchway component list`',
  });
}

/** For a run that stopped before it could collect anything. */
export function emptyEvidence({ file }: Run, findings: Finding[]): Evidence {
  return { ...blankEvidence({ ...NO_INTENT, name: file.spec.name }), reported: findings };
}
