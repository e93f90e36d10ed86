import { existsSync } from 'node:fs';
import { Failure } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import type { Power } from '../../kubeadm/infrastructure.ts';
import { containerName, gatewayName, isForwarder, isNodeContainer, type LocalContext, objectId } from './context.ts';
import { checkEndpoint } from './endpoint.ts';
import type { EngineObject } from './engine/reports.ts';
import { LABELS } from './ownership.ts';
import { isFreePort, portTaken } from './ports.ts';
import { openBridge } from './resources/network-and-volume.ts';
import { awaitBoot } from './resources/node-container.ts';
import { mountsOf } from './resources/recorded-mounts.ts';

const AT_REST = ['exited', 'created', 'stopped'];

/** Stops and starts the containers that exist, whatever the cluster file now says. */
export function power(context: LocalContext): Power {
  const { inventory, state } = context;
  const containers = async (step: Step): Promise<EngineObject[]> =>
    (await inventory.all('container', step)).filter(
      (each) => each.labels[LABELS.uid] === state.uid && !isForwarder(each),
    );
  const base = (seen: EngineObject): Pick<Resource<EngineObject>, 'id' | 'needs' | 'observe'> => ({
    id: objectId('container', seen.name),
    needs: [],
    observe: (step) => inventory.find('container', seen.name, step),
  });

  const stopped = (container: EngineObject): Resource<EngineObject> => ({
    ...base(container),
    diff: (seen) => (seen && !AT_REST.includes(seen.status) ? { action: 'update', reason: 'stop' } : undefined),
    reconcile: async (seen, step) => seen && inventory.stop(seen, step),
  });
  const started = (container: EngineObject): Resource<EngineObject> => ({
    ...base(container),
    diff: (seen) => (seen?.status === 'running' ? undefined : { action: 'update', reason: 'start' }),
    async reconcile(seen, step) {
      await inventory.start(seen ?? container, step);
      if (isNodeContainer(container)) await awaitBoot(inventory, container.name, step);
    },
  });

  return {
    stop: async (step) => (await containers(step)).map(stopped),
    async start(step) {
      const all = await containers(step);
      await checkStartable(context, all, step);
      await openBridge(context, step);
      return all.map(started);
    },
    checkEndpoint: (clients, step) => checkEndpoint(context, clients, step),
  };
}

/** An engine would start some of the containers, and then fail in words of its own. */
async function checkStartable(context: LocalContext, containers: EngineObject[], step: Step): Promise<void> {
  const { state, inventory } = context;
  const needed = [...Object.keys(state.nodes).map((node) => containerName(state.name, node)), gatewayName(state.name)];
  const missing = needed.filter((name) => !containers.some((each) => each.name === name));
  if (missing.length > 0) {
    const cause = `${missing.length > 1 ? 'the containers are' : 'the container is'} missing`;
    const fix = 'run `launchway apply`, which creates what is missing and starts the rest';
    throw new Failure({ code: 'node-down', subject: missing.join(', '), cause, fix });
  }

  const resting = containers.filter(({ status }) => AT_REST.includes(status));
  const gone = resting.flatMap(mountsOf).find(({ host }) => !existsSync(host));
  if (gone) {
    const cause = `there is no file or folder at this path, which the nodes mount at ${gone.node}`;
    const fix = 'restore it, or correct platform.mounts and run `launchway apply`';
    throw new Failure({ code: 'path-missing', subject: gone.host, cause, fix });
  }
  for (const port of resting.flatMap(({ ports }) => ports)) {
    if (await isFreePort(port)) continue;
    const otherwise =
      port.port === state.platform.apiPort
        ? 'run `launchway apply`, which moves the API to a free port'
        : 'choose another port in the cluster file and run `launchway apply`';
    throw new Failure(await portTaken(inventory.engine, port, otherwise, step));
  }
}
