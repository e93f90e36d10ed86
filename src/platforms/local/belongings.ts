import { dirname } from 'node:path';
import { Failure, type FindingText } from '../../engine/finding.ts';
import type { Removable } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { LocalStore } from '../../state/local-store.ts';
import type { Opening } from '../platform.ts';
import type { Inventory, Thing } from './inventory.ts';
import { conflict, LABELS } from './ownership.ts';
import { thingId } from './site.ts';
import { engineThing } from './things.ts';

async function labelled(inventory: Inventory, cluster: string, step: Step): Promise<Thing[]> {
  return (await inventory.everything(step)).filter(({ labels }) => labels[LABELS.cluster] === cluster);
}

/** Whether the state that made a thing is still where it was, and so is not ours and lost. */
async function hasLivingOwner({ labels }: Thing): Promise<boolean> {
  const store = new LocalStore(dirname(labels[LABELS.state] ?? ''));
  // State that cannot be read may well be the owner's.
  return store.read().then(
    (state) => state?.uid === labels[LABELS.uid],
    () => true,
  );
}

/** Why nothing may be applied, if a cluster of this name exists that the state at hand did not make. */
export async function otherOwner(
  inventory: Inventory,
  opening: Opening,
  step: Step,
): Promise<FindingText | undefined> {
  const { spec, stored, stateLocation } = opening;
  const others = (await labelled(inventory, spec.name, step)).filter(
    ({ labels }) => labels[LABELS.uid] !== stored?.uid,
  );
  const [first] = others;
  if (!first) return undefined;
  if (stored || (await hasLivingOwner(first))) return conflict(first);
  return {
    code: 'state-missing',
    subject: stateLocation,
    cause: `cluster ${spec.name} exists, but the state with its keys does not, and keys are never made twice`,
    evidence: [`found ${others.map(({ kind, name }) => thingId(kind, name)).join(', ')}`],
    fix: 'put the state back, or run `launchway destroy`; this version cannot adopt a running cluster',
  };
}

export async function belongingsOf(
  inventory: Inventory,
  { spec, stored }: Opening,
  step: Step,
): Promise<Removable[]> {
  const named = await labelled(inventory, spec.name, step);
  const things = stored ? named.filter(({ labels }) => labels[LABELS.uid] === stored.uid) : named;
  for (const thing of stored ? [] : things) {
    if (await hasLivingOwner(thing)) throw new Failure(conflict(thing));
  }
  const idsOf = (matches: (thing: Thing) => boolean): string[] =>
    things.filter(matches).map(({ kind, name }) => thingId(kind, name));
  return things.map((thing) => {
    const uses = ({ kind, name }: Thing): boolean =>
      kind === 'network' || (kind === 'volume' && name === thing.name);
    return engineThing(
      inventory,
      thing,
      thing.labels[LABELS.uid] ?? '',
      thing.kind === 'container' ? idsOf(uses) : [],
    );
  });
}
