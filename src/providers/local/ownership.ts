import { Failure, type FindingText } from '../../engine/finding.ts';
import type { LocalContext } from './context.ts';
import type { EngineObject } from './engine/reports.ts';

export const LABELS = {
  cluster: 'launchway.cluster',
  uid: 'launchway.uid',
  /** Where the state was when the object was created, to tell a lost state from someone else's. */
  state: 'launchway.state',
  configuration: 'launchway.configuration',
  keptFolders: 'launchway.kept-folders',
  /** On the network, for `adopt`: the record's `defaults`, in JSON. */
  defaults: 'launchway.defaults',
  /** `platform.mounts` as a node's container has them, in JSON. */
  mounts: 'launchway.mounts',
} as const;

export function labelsOf({ state: { name, uid }, stateLocation }: LocalContext): Record<string, string> {
  return { [LABELS.cluster]: name, [LABELS.uid]: uid, [LABELS.state]: stateLocation };
}

export function labelArguments(context: LocalContext): string[] {
  return Object.entries(labelsOf(context)).flatMap(([key, value]) => ['--label', `${key}=${value}`]);
}

export function conflict({ kind, name, labels }: EngineObject): FindingText {
  const other = labels[LABELS.uid];
  return {
    code: 'name-taken',
    subject: name,
    cause: `a ${kind} of this name exists, and ${other ? 'belongs to another cluster' : 'Launchway did not create it'}`,
    evidence: other ? [`cluster ${labels[LABELS.cluster]}, UID ${other}, state in ${labels[LABELS.state]}`] : [],
    fix: `give this cluster another name, or ${other ? 'destroy the other cluster from its own folder' : `remove the ${kind}`}`,
  };
}

/** A matching name is not enough to reuse or delete an object. */
export function refuseUnlessOwned(object: EngineObject | undefined, uid: string): void {
  if (object && object.labels[LABELS.uid] !== uid) throw new Failure(conflict(object));
}
