import { IDENTITY_ID } from '../../../driver/state.ts';
import type { Difference } from '../../../engine/change.ts';
import { counted } from '../../../engine/counted.ts';
import { Failure, finding } from '../../../engine/finding.ts';
import type { Resource } from '../../../engine/resource.ts';
import { fresh, type Step } from '../../../engine/step.ts';
import type { Diagnosis } from '../../../engine/wait.ts';
import { lastLines } from '../../../host/process.ts';
import { type LocalContext, loadBalancerName, networkName, objectId, registryName } from '../context.ts';
import { runtimeOptions } from '../engine/engine.ts';
import type { Inventory } from '../engine/inventory.ts';
import { describeStatus, type EngineObject, type Kind } from '../engine/reports.ts';
import type { NodeImage } from '../image/node-image.ts';
import { LABELS, labelArguments, refuseUnlessOwned } from '../ownership.ts';
import { engineObject } from './network-and-volume.ts';

export interface ContainerSpec {
  name: string;
  /** On the cluster's network. Without it, `options` name the network. */
  address?: string;
  /** The plan's reason for creating the container. */
  purpose: string;
  /** What replacing the container restarts. */
  restarts: string;
  needs: string[];
  image: NodeImage;
  options: string[];
  /** These values stay out of the engine's arguments. */
  environment?(step: Step): Promise<Record<string, string>>;
  command: string[];
  /** A hash whose change replaces the container, so whatever data it has must be on a volume. */
  configuration?: string;
  /** It has processes that write to its volume, and is stopped before it is replaced. */
  stopsGracefully?: boolean;
  started?(step: Step): Promise<void>;
}

/** States from which a container can only be removed, as after a kill in the middle of doing so. */
const UNSTARTABLE = ['dead', 'removing', 'stopping', 'unknown'];

export const isOutdated = ({ labels }: EngineObject, spec: ContainerSpec): boolean =>
  labels[LABELS.configuration] !== spec.configuration;

export function needsReplacing(seen: EngineObject, spec: ContainerSpec): boolean {
  return isOutdated(seen, spec) || UNSTARTABLE.includes(seen.status);
}

export function container(context: LocalContext, spec: ContainerSpec): Resource<EngineObject> {
  const { inventory, state } = context;
  const { name, configuration } = spec;
  const network = networkName(state.name);

  const create = async (step: Step): Promise<void> => {
    const { facts } = inventory.engine;
    const { address } = spec;
    const env = await spec.environment?.(step);
    const args = [
      ['create', '--name', name, '--restart', 'unless-stopped', '--pull', 'never'],
      address ? ['--network', network, '--ip', address] : [],
      address && facts.dialect === 'podman' ? ['--mac-address', macAddress(address)] : [],
      Object.keys(env ?? {}).flatMap((variable) => ['--env', variable]),
      labelArguments(context),
      configuration ? ['--label', `${LABELS.configuration}=${configuration}`] : [],
      runtimeOptions(facts),
      spec.options,
      [await spec.image.get(step), ...spec.command],
    ].flat();
    await inventory.change('container', `create the container ${name}`, args, step, env);
  };

  return {
    ...engineObject(inventory, { kind: 'container', name }, state.uid, [objectId('network', network), ...spec.needs]),
    diff(seen) {
      refuseUnlessOwned(seen, state.uid);
      if (!seen) return { action: 'create', reason: spec.purpose };
      const problem = `the container is ${describeStatus(seen.status)}`;
      if (needsReplacing(seen, spec)) {
        const kept = spec.needs.includes(objectId('volume', name)) ? ' (the new container keeps the volume)' : '';
        return {
          action: 'replace',
          reason: (isOutdated(seen, spec) ? spec.purpose : problem) + kept,
          restarts: spec.restarts,
        };
      }
      return seen.status === 'running' ? undefined : { action: 'update', reason: `${problem}: start it` };
    },
    async reconcile(seen, step) {
      const kept = seen && !needsReplacing(seen, spec) ? seen : undefined;
      // First, since a build can take minutes, or fail.
      if (!kept) await spec.image.get(step);
      if (seen && !kept && spec.stopsGracefully && seen.status === 'running') await inventory.stop(seen, step);
      if (seen && !kept) await inventory.remove(seen, step);
      if (!kept) await create(step);
      await inventory.start(kept ?? { name }, step);
      await spec.started?.(step);
    },
  };
}

/** Removes a container or volume that the cluster file no longer asks for. One with another owner is left alone. */
export function unwanted(
  { inventory, state }: LocalContext,
  kind: Kind,
  name: string,
  { needs = [], ...why }: Pick<Difference, 'reason' | 'dataLoss'> & { needs?: string[] },
): Resource<EngineObject> {
  return {
    ...engineObject(inventory, { kind, name }, state.uid, [IDENTITY_ID, ...needs]),
    diff: (seen) => (seen?.labels[LABELS.uid] === state.uid ? { action: 'delete', ...why } : undefined),
    reconcile: async (seen, step) => seen && inventory.remove(seen, step),
  };
}

/** With Podman's random MACs, nodes would keep sending to a replaced container's old one. Docker handles this. */
function macAddress(address: string): string {
  return ['02', '4c', ...address.split('.').map((octet) => Number(octet).toString(16).padStart(2, '0'))].join(':');
}

export async function diagnoseContainer(inventory: Inventory, name: string, step: Step): Promise<Diagnosis> {
  const seen = await inventory.find('container', name, fresh(step));
  if (seen?.status === 'running' && seen.restarts < 2) return { findings: [], isPermanent: false };
  const { stdout, stderr } = await inventory.engine.attempt(['logs', '--tail', '12', name], step);
  const stopped = finding({
    code: 'container-crashing',
    subject: name,
    cause: seen
      ? `the container keeps exiting (${seen.status}, ${counted(seen.restarts, 'restart')})`
      : 'the container is missing',
    evidence: lastLines(`${stdout}\n${stderr}`, 12),
    fix: `correct the error that the container's log shows; to see all of it: ${inventory.engine.name} logs ${name}`,
  });
  return { findings: [stopped], isPermanent: true };
}

/** Throws if the registry or the load balancer keeps exiting. Nothing else waits for them. */
export async function checkServices({ inventory, state }: LocalContext, step: Step): Promise<void> {
  const names = [registryName(state.name), loadBalancerName(state.name)];
  for (const { name, status, labels } of await inventory.all('container', fresh(step))) {
    if (!names.includes(name) || labels[LABELS.uid] !== state.uid || status === 'running') continue;
    const { findings } = await diagnoseContainer(inventory, name, step);
    if (findings.length > 0) throw new Failure(...findings);
  }
}
