import { IDENTITY_ID } from '../../../driver/state.ts';
import type { Removable, Resource } from '../../../engine/resource.ts';
import type { Step } from '../../../engine/step.ts';
import { containerName, type LocalContext, networkName, objectId } from '../context.ts';
import { addBridgeRule, lacksBridgeRule } from '../engine/bridge-rule.ts';
import type { Inventory } from '../engine/inventory.ts';
import { type EngineObject, type Kind, MTU_OPTION } from '../engine/reports.ts';
import { LABELS, labelArguments, refuseUnlessOwned } from '../ownership.ts';
import { KEPT_FOLDERS_LABEL } from './kept-folders.ts';

/** How any container, volume or network is found and removed. */
export function engineObject(
  inventory: Inventory,
  { kind, name }: { kind: Kind; name: string },
  uid: string,
  needs: string[],
): Required<Removable<EngineObject>> {
  return {
    id: objectId(kind, name),
    needs,
    observe: (step) => inventory.find(kind, name, step),
    remove(object, step) {
      refuseUnlessOwned(object, uid);
      return inventory.remove(object, step);
    },
  };
}

export function network(context: LocalContext): Resource<EngineObject & { lacksRule?: boolean }> {
  const made = bridge(context);
  return {
    ...made,
    async observe(step) {
      const seen = await made.observe(step);
      return seen && { ...seen, lacksRule: await lacksBridgeRule(context.inventory.engine, seen, step) };
    },
    diff(seen) {
      const reason = `add an iptables rule to accept traffic within the bridge ${seen?.podmanBridge}, because this machine drops forwarded packets`;
      return made.diff(seen) ?? (seen?.lacksRule ? { action: 'update', reason } : undefined);
    },
    async reconcile(seen, step) {
      if (!seen) await made.reconcile(seen, step);
      await openBridge(context, step);
    },
  };
}

/** A reboot or a reload of the firewall drops the rule. */
export async function openBridge({ inventory, state }: LocalContext, step: Step): Promise<void> {
  const seen = await inventory.find('network', networkName(state.name), step);
  if (seen) await addBridgeRule(inventory.engine, seen, step);
}

function bridge(context: LocalContext): Resource<EngineObject> {
  const { subnet, defaults } = context.state.platform;
  const options = [
    '--subnet',
    subnet,
    ...(defaults ? ['--label', `${LABELS.defaults}=${JSON.stringify(defaults)}`] : []),
  ];
  return createdOnce(
    context,
    'network',
    networkName(context.state.name),
    `create a bridge on ${subnet}`,
    async (step) => {
      // Nodes find each other by address, so Podman need not start its resolver for them.
      if (context.inventory.engine.facts.dialect === 'podman') return [...options, '--disable-dns'];
      // An MTU given to Docker's daemon, as behind a VPN, reaches only its default network.
      const mtu = (await context.inventory.find('network', 'bridge', step))?.mtu;
      return [...options, ...(mtu ? ['--opt', `${MTU_OPTION}=${mtu}`] : [])];
    },
  );
}

/** A node's /var, with the folders of kept-folders.ts. It outlives the container. */
export function volume(context: LocalContext, node: string): Resource<EngineObject> {
  const name = containerName(context.state.name, node);
  return createdOnce(context, 'volume', name, `create the volume for ${node}`, async () => KEPT_FOLDERS_LABEL);
}

export function createdOnce(
  context: LocalContext,
  kind: Kind,
  name: string,
  reason: string,
  options: (step: Step) => Promise<string[]>,
): Resource<EngineObject> {
  const { inventory, state } = context;
  return {
    ...engineObject(inventory, { kind, name }, state.uid, [IDENTITY_ID]),
    diff(seen) {
      refuseUnlessOwned(seen, state.uid);
      return seen ? undefined : { action: 'create', reason };
    },
    async reconcile(_seen, step) {
      const args = ['create', ...labelArguments(context), ...(await options(step)), name];
      await inventory.change(kind, `create the ${kind} ${name}`, args, step);
    },
  };
}
