import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { OwnedResources } from '../../driver/cluster-driver.ts';
import { Failure, type FindingText } from '../../engine/finding.ts';
import type { Removable } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import { REVISION_FILE, revisionIn } from '../../kubeadm/node/node-replica.ts';
import { isRemote, mayStillExist } from '../../state/move-marker.ts';
import type { Revision } from '../../state/revision.ts';
import { type Context, isForwarder, isNodeContainer, loadBalancerName, objectId } from './context.ts';
import type { Inventory } from './engine/inventory.ts';
import type { EngineObject } from './engine/reports.ts';
import { conflict, LABELS } from './ownership.ts';
import { engineObject } from './resources/network-and-volume.ts';

export async function labelled(inventory: Inventory, cluster: string, step: Step): Promise<EngineObject[]> {
  return (await inventory.everything(step)).filter(({ labels }) => labels[LABELS.cluster] === cluster);
}

const uidOf = ({ labels }: EngineObject): string => labels[LABELS.uid] ?? '';
const stateOf = ({ labels }: EngineObject): string => labels[LABELS.state] ?? '';
const isLocal = (object: EngineObject): boolean => !isRemote(stateOf(object));
export const projectOf = (object: EngineObject): string =>
  isLocal(object) ? resolve(stateOf(object), '../../..') : stateOf(object);

const ownerMayExist = (object: EngineObject, { stateLocation }: Context): Promise<boolean> =>
  mayStillExist(uidOf(object), stateOf(object), stateLocation);

/** Reports a cluster of the same name that does not belong to this state. */
export async function otherOwner(inventory: Inventory, context: Context, step: Step): Promise<FindingText | undefined> {
  const { spec, stored, stateLocation } = context;
  const others = (await labelled(inventory, spec.name, step)).filter((object) => uidOf(object) !== stored?.uid);
  const [first] = others;
  if (!first) return undefined;
  if (stored || (await ownerMayExist(first, context))) return conflict(first);
  return {
    code: 'state-missing',
    subject: stateLocation,
    cause: `cluster ${spec.name} exists, but its state is missing, and the CA keys in it cannot be regenerated`,
    evidence: [`created from ${projectOf(first)}: ${others.map(({ kind, name }) => objectId(kind, name)).join(', ')}`],
    fix: 'restore the state, rebuild it from the cluster with `launchway adopt`, or run `launchway destroy`',
  };
}

export async function ownedResourcesOf(inventory: Inventory, context: Context, step: Step): Promise<OwnedResources> {
  const { spec, stored } = context;
  const named = await labelled(inventory, spec.name, step);
  const own = named.filter((object) => uidOf(object) === stored?.uid);
  if (stored) return { resources: removable(inventory, own) };
  // State in a bucket cannot be checked from here, so the user is asked to confirm instead of being refused.
  for (const object of named.filter(isLocal)) {
    if (await ownerMayExist(object, context)) throw new Failure(conflict(object));
  }
  const vanished = named.find((object) => !isLocal(object) || !existsSync(projectOf(object)));
  return {
    resources: removable(inventory, named),
    doubt: vanished && `the cluster was created from ${projectOf(vanished)}, and its state may still exist`,
  };
}

/** `cp` also reads a stopped container. It prints a tar archive, which contains the file's one line verbatim. */
export async function revisionsOf(inventory: Inventory, { spec, stored }: Context, step: Step): Promise<Revision[]> {
  const nodes = (await labelled(inventory, spec.name, step))
    .filter(isNodeContainer)
    .filter((object) => !stored || uidOf(object) === stored.uid);
  const copies = await Promise.all(
    nodes.map(({ name }) => inventory.engine.attempt(['cp', `${name}:${REVISION_FILE}`, '-'], step)),
  );
  return copies.flatMap(({ stdout }) => revisionIn(/\{"formatVersion".*/.exec(stdout)?.[0] ?? '') ?? []);
}

function removable(inventory: Inventory, objects: EngineObject[]): Removable[] {
  return objects.map((object) => {
    const uses = ({ kind, name }: EngineObject): boolean =>
      kind === 'network' || (kind === 'volume' && name === object.name);
    // The load balancer would start its forwarders again, so it goes before them.
    const isLoadBalancer = object.name.endsWith(loadBalancerName(''));
    const used = objects.filter((other) => uses(other) || (isLoadBalancer && isForwarder(other)));
    const needs = object.kind === 'container' ? used.map(({ kind, name }) => objectId(kind, name)) : [];
    return engineObject(inventory, object, uidOf(object), needs);
  });
}
