import type { Step } from '../../../engine/step.ts';
import type { Host } from '../../../host/host.ts';
import { PROXY_VARIABLES } from '../../../net/proxy-variables.ts';
import { builderName, type LocalContext } from '../context.ts';
import { containerHost } from '../engine/container-host.ts';
import { hostUserOptions, runtimeOptions } from '../engine/engine.ts';
import { labelArguments, labelsOf, refuseUnlessOwned } from '../ownership.ts';

interface Build {
  name: string;
  from: string;
  /** A folder that is on a real file system during the build, and is left out of the image. */
  volumeAt: string;
}

/**
 * Makes an image, unless the engine has it, from what `work` does in a privileged container. The container has the
 * cluster's labels, so that the next apply or a destroy removes it if this run is killed.
 */
export async function buildInContainer(
  context: LocalContext,
  { name, from, volumeAt }: Build,
  step: Step,
  work: (host: Host) => Promise<void>,
): Promise<void> {
  const { inventory, state } = context;
  const { engine } = inventory;
  const builder = builderName(state.name);
  const clear = async (): Promise<void> => {
    for (const kind of ['container', 'volume'] as const) {
      const left = await inventory.find(kind, builder, step);
      refuseUnlessOwned(left, state.uid);
      if (left) await inventory.remove(left, step);
    }
  };
  const [isBuilt] = await Promise.all([engine.hasImage(name, step), clear()]);
  if (isBuilt) return;

  // An engine would add the machine's proxy, with its password, to the container and so to the image.
  const proxies = [...PROXY_VARIABLES, 'ftp_proxy', 'all_proxy'].flatMap((each) => [
    each.toLowerCase(),
    each.toUpperCase(),
  ]);
  const args = [
    ['create', '--name', builder, '--pull', 'never', '--network', 'none', '--privileged', '--tmpfs', '/run'],
    ['--volume', `${builder}:${volumeAt}${engine.facts.dialect === 'podman' ? ':suid,exec,dev' : ''}`],
    engine.facts.dialect === 'podman'
      ? ['--http-proxy=false']
      : [...new Set(proxies)].flatMap((each) => ['--env', `${each}=`]),
    labelArguments(context),
    hostUserOptions(engine.facts),
    runtimeOptions(engine.facts),
    [from, 'sleep', '3600'],
  ].flat();
  await inventory.change(
    'volume',
    `create the volume ${builder}`,
    ['create', ...labelArguments(context), builder],
    step,
  );
  await inventory.change('container', `create the container ${builder}`, args, step);
  await inventory.start({ name: builder }, step);
  await work(containerHost(engine, builder, builder));
  const unlabelled = Object.keys(labelsOf(context)).flatMap((label) => ['--change', `LABEL ${label}=""`]);
  await engine.run('save the node image', ['commit', '--pause=false', ...unlabelled, builder, name], step, {
    seconds: 900,
  });
  await clear();
}
