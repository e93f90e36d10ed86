import { isDeepStrictEqual } from 'node:util';
import type { NodeSpec } from '../config/nodes.ts';
import { describeMove, movedPins } from '../config/pins.ts';
import { IDENTITY_ID } from '../driver/state.ts';
import { createOrRepair } from '../engine/drift.ts';
import { Failure, type FindingText } from '../engine/finding.ts';
import type { Resource } from '../engine/resource.ts';
import { isIn } from '../state/lifecycle.ts';
import { protectionChange, type State } from '../state/state.ts';
import type { StateStore } from '../state/store.ts';
import { addOnChanges } from './add-ons/choose.ts';
import { namesOf, type Recorded, type Topology } from './cluster.ts';

const RECREATE = 'run `launchway destroy` and create a new cluster';

/** The cluster's UID, keys and intended nodes, recorded before anything is created. `notices` are shown then. */
export function identity(
  store: StateStore,
  { stateHandle, nodes, recordRules }: Topology & Recorded,
  notices: string[] = [],
): Resource<State> {
  return {
    id: IDENTITY_ID,
    needs: [],
    // The run has checked the platform by now.
    observe: () => store.read() as Promise<State | undefined>,
    diff: createOrRepair("generate the cluster's UID and keys", (stored) => {
      const wanted = stateHandle.state;
      const refusals = [...fixedPins(stored, wanted), ...fixedNodes(stored, wanted, namesOf(nodes))];
      if (refusals.length > 0) throw new Failure(...refusals);

      const added = Object.keys(wanted.nodes).filter((name) => !stored.nodes[name]);
      const dropped = Object.keys(stored.nodes).filter((name) => !wanted.nodes[name]);
      const reasons = [
        ...(added.length > 0 ? [`add ${added.join(', ')}`] : []),
        ...(dropped.length > 0 ? [`forget ${dropped.join(', ')}`] : []),
        ...protectionChange(stored, wanted),
        ...addOnChanges(stored, wanted),
        ...movedPins(stored.pins, wanted.pins).map(describeMove),
        ...(isDeepStrictEqual(stored.platform, wanted.platform) ? [] : [recordRules.changeReason]),
        ...(stored.issue === wanted.issue
          ? []
          : [isIn(wanted, 'rotating') ? 'record the new keys' : 'start renewing certificates']),
      ];
      return reasons.join('; ') || undefined;
    }),
    async reconcile(stored, step) {
      await stateHandle.record({});
      if (!stored && notices.length > 0) step.emit({ type: 'notice', lines: notices });
    },
  };
}

/**
 * The file's nodes, and then those that are yet to be removed. A node keeps its slot for life, and a new
 * node takes the lowest free one.
 */
export function assignSlots(
  nodes: NodeSpec[],
  stored: State | undefined,
  isBlank: (node: string) => boolean,
): State['nodes'] {
  const known = stored?.nodes ?? {};
  // A host that was never claimed has nothing on it, and is only forgotten.
  const leaving = Object.entries(known).filter(([name]) => !nodes.some((node) => node.name === name) && !isBlank(name));
  const taken = new Set([...nodes.map(({ name }) => known[name]?.slot), ...leaving.map(([, { slot }]) => slot)]);
  let next = 0;
  const freeSlot = (): number => {
    while (taken.has(next)) next++;
    return next++;
  };
  const named = nodes.map(({ name, role }): [string, State['nodes'][string]] => {
    const isJoining = role === 'control-plane' && !known[name] && isIn(stored, 'running');
    const slot = known[name]?.slot ?? freeSlot();
    return [name, { slot, ...known[name], role, ...(isJoining && { isOutsideEtcd: true }) }];
  });
  return Object.fromEntries([...named, ...leaving]);
}

function unsupported(subject: string, cause: string, otherwise = RECREATE): FindingText {
  return { code: 'change-unsupported', subject, cause, fix: `undo the edit, or ${otherwise}` };
}

/** Until etcd is bootstrapped nothing has run, so a source that could not deliver can be corrected. */
function fixedPins(stored: State, wanted: State): FindingText[] {
  return movedPins(stored.pins, wanted.pins)
    .filter(({ name }) => name.startsWith('network.') || (name === 'source' && isIn(stored, 'running')))
    .map(({ name, from, to }) => unsupported(name, `the cluster was built with ${from}, which cannot change to ${to}`));
}

function fixedNodes(stored: State, wanted: State, named: string[]): FindingText[] {
  const { nodes } = stored;
  const changedRole = named.filter((name) => nodes[name] && nodes[name].role !== wanted.nodes[name]?.role);
  if (changedRole.length > 0) {
    const otherwise = 'remove the node, apply, and add it again';
    return [unsupported(changedRole.join(', '), 'a node cannot change its role', otherwise)];
  }
  // Those that were started already count on the others by name.
  const controlPlanesOf = (all: State['nodes'], names: string[]): string =>
    names
      .filter((name) => all[name]?.role === 'control-plane')
      .sort()
      .join(', ');
  const [before, now] = [controlPlanesOf(nodes, Object.keys(nodes)), controlPlanesOf(wanted.nodes, named)];
  const cause = `the first apply began with the control planes ${before}, which cannot change until etcd is bootstrapped`;
  return isIn(stored, 'running') || before === now ? [] : [unsupported('controlPlane', cause)];
}
