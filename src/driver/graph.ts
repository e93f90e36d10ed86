import { controlPlanesOf } from '../config/nodes.ts';
import type { ClusterSpec } from '../config/schema.ts';
import type { Evidence } from '../diagnosis/evidence.ts';
import type { Plan } from '../engine/events.ts';
import type { Report } from '../engine/execute.ts';
import type { Finding } from '../engine/finding.ts';
import type { Resource } from '../engine/resource.ts';
import type { Limits } from '../engine/scheduler.ts';
import type { Step } from '../engine/step.ts';
import type { Diagnose } from '../engine/wait.ts';
import type { Artifacts } from './artifacts.ts';
import type { Run } from './run.ts';

/** The resources that a command wants in place, and what the pipeline does around them. */
export interface ResourceGraph {
  resources: Resource[];
  /** What is asked for. It goes into the plan's digest. */
  desired: unknown;
  warnings: Finding[];
  /** For the plan's summary. */
  about?: Plan['cluster'];
  /** The settings that have been edited since the last apply, as lines of a diff. */
  edits?: string[];
  /** The ids to converge, if the others are only shown in the plan. */
  only?: string[];
  limits?: Limits;
  /** Looks for the cause while the resource with this id is being retried. */
  diagnose?(this: void, id: string): Diagnose | undefined;
  /** Called once the plan is confirmed. */
  begin?(): void;
  /** Builds the graph again, after a resource has asked for that. */
  next?(): Promise<ResourceGraph>;
  /** Records and verifies the result, also of a pass that failed. */
  finish?(report: Report, step: Step): Promise<Verified & { findings: Finding[] }>;
  /** After a failure: all the evidence. */
  collect?(this: void, step: Step): Promise<Evidence>;
  /** After a failure of this resource that says only that something did not respond: what the cloud knows. */
  cloudFaults?(id: string, step: Step): Promise<Finding[]>;
}

export interface Verified {
  /** Whether the smoke test passed on every node, and the components are ready. */
  proved?: boolean;
  /** How many of each were seen to work. */
  verified?: { nodes: number; components: number };
}

/** Archives count by content and other paths not at all, so that the digest is the same in any checkout. */
export function askedFor(spec: ClusterSpec, archives: string[]): string {
  return JSON.stringify(
    { ...spec, artifacts: archives, state: undefined, components: undefined },
    (key, value: unknown) => (/File$|^file$/.test(key) ? undefined : value),
  );
}

/** `running` is the version of a cluster that exists. */
export function summaryOf(run: Run, { pins, components }: Artifacts, running?: string): NonNullable<Plan['cluster']> {
  const { spec } = run.file;
  const controlPlanes = controlPlanesOf(spec).length;
  const poolSizes = spec.workers.map(
    ({ hosts, count = 0, min = 0, max = Infinity }) => hosts?.length ?? Math.min(Math.max(count, min), max),
  );
  return {
    name: spec.name,
    platform: spec.platform.type,
    version: pins.kubernetes,
    runningVersion: running,
    ...(controlPlanes > 0 && { controlPlanes }),
    workers: poolSizes.reduce((sum, size) => sum + size, 0),
    components: components.map(({ name }) => name),
  };
}
