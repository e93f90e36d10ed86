import type { z } from 'zod';
import type { Recipe } from '../artifacts/cache.ts';
import type { Problem } from '../config/explain.ts';
import type { ClusterSpec } from '../config/schema.ts';
import type { Finding } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import type { Stored } from '../state/state.ts';
import type { Artifacts } from './artifacts.ts';
import type { ClusterDriver } from './cluster-driver.ts';
import type { Layout } from './form.ts';
import type { Platform } from './platform.ts';
import type { Run } from './run.ts';
import type { Starter } from './starter.ts';

export interface ListedCluster {
  name: string;
  uid: string;
  /** Of its machines. It is `incomplete` if it has none. */
  status: 'running' | 'degraded' | 'stopped' | 'incomplete';
  nodes: number;
  running: number;
  engine: string;
  /** The folder of its cluster file, or the location of a remote state. */
  createdFrom: string;
}

export interface Listing {
  clusters: ListedCluster[];
  findings: Finding[];
}

/** Everything about one platform. It is cheap to import: only `open` loads an SDK or reaches a network. */
export interface Provider<Spec extends ClusterSpec = ClusterSpec> extends Platform<Spec> {
  /** For people, as in "Amazon EKS". */
  title: string;
  /** Of the whole cluster file. */
  schema: z.ZodType<Spec> & Pick<z.ZodObject, 'shape'>;
  /** Common keys that mean nothing here, as dotted paths. They are refused, and editors do not offer them. */
  unusedKeys?: string[];
  /** Checks that involve several keys, in a file that its schema accepts. */
  validate?(spec: Spec): Problem[];
  /** Absent if the platform keeps no state. */
  stateSchema?: z.ZodType<Stored>;
  starter: Starter;
  form: Layout[];
  open(run: Run<Spec>): Promise<ClusterDriver>;
  /** What it downloads or builds besides Kubernetes. */
  artifacts?(spec: Spec, artifacts: Artifacts): Promise<{ recipes(): Recipe[]; files(step: Step): Promise<unknown> }>;
  /** The clusters on this machine. It needs no cluster file. */
  list?(step: Step): Promise<Listing>;
  iamPolicy?(spec: Spec): Promise<object>;
  /** Runs the network boot service until the run is stopped. */
  serve?(run: Run<Spec>, options: { allowDataLoss?: string[]; replace?: string[] }): Promise<never>;
}
