import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { Failure, type FindingText } from '../../engine/finding.ts';
import type { Removable } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { LocalStore } from '../../state/local-store.ts';
import type { Belongings, Opening } from '../platform.ts';
import type { Inventory } from './inventory.ts';
import { conflict, LABELS } from './ownership.ts';
import type { Thing } from './reports.ts';
import { thingId } from './site.ts';
import { engineThing } from './things.ts';

export async function labelled(inventory: Inventory, cluster: string, step: Step): Promise<Thing[]> {
  return (await inventory.everything(step)).filter(({ labels }) => labels[LABELS.cluster] === cluster);
}

const uidOf = ({ labels }: Thing): string => labels[LABELS.uid] ?? '';
const stateFolderOf = ({ labels }: Thing): string => dirname(labels[LABELS.state] ?? '');
const projectOf = (thing: Thing): string => resolve(stateFolderOf(thing), '../..');

/** Whether the state that made a thing is still where it was. State that cannot be read may well be. */
function hasLivingOwner(thing: Thing): Promise<boolean> {
  return new LocalStore(stateFolderOf(thing)).read().then(
    (state) => state?.uid === uidOf(thing),
    () => true,
  );
}

/** Why nothing may be applied, if a cluster of this name exists that the state at hand did not make. */
export async function otherOwner(inventory: Inventory, opening: Opening, step: Step): Promise<FindingText | undefined> {
  const { spec, stored, stateLocation } = opening;
  const others = (await labelled(inventory, spec.name, step)).filter((thing) => uidOf(thing) !== stored?.uid);
  const [first] = others;
  if (!first) return undefined;
  if (stored || (await hasLivingOwner(first))) return conflict(first);
  return {
    code: 'state-missing',
    subject: stateLocation,
    cause: `cluster ${spec.name} exists, but the state with its keys does not, and keys are never made twice`,
    evidence: [`made from ${projectOf(first)}: ${others.map(({ kind, name }) => thingId(kind, name)).join(', ')}`],
    fix: 'put the state back, or run `launchway destroy`; this version cannot adopt a running cluster',
  };
}

export async function belongingsOf(inventory: Inventory, { spec, stored }: Opening, step: Step): Promise<Belongings> {
  const named = await labelled(inventory, spec.name, step);
  if (stored) {
    return {
      resources: removable(
        inventory,
        named.filter((thing) => uidOf(thing) === stored.uid),
      ),
    };
  }
  for (const thing of named) {
    if (await hasLivingOwner(thing)) throw new Failure(conflict(thing));
  }
  const vanished = named.map(projectOf).find((folder) => !existsSync(folder));
  return {
    resources: removable(inventory, named),
    doubt: vanished && `it was made from ${vanished}, which may have been moved with its state and not deleted`,
  };
}

function removable(inventory: Inventory, things: Thing[]): Removable[] {
  return things.map((thing) => {
    const uses = ({ kind, name }: Thing): boolean => kind === 'network' || (kind === 'volume' && name === thing.name);
    const needs = thing.kind === 'container' ? things.filter(uses).map(({ kind, name }) => thingId(kind, name)) : [];
    return engineThing(inventory, thing, uidOf(thing), needs);
  });
}
