import prettyBytes from 'pretty-bytes';
import type { Choices } from '../commands/create.ts';
import type { Loaded } from '../commands/image-load.ts';
import { abbreviated, counted } from '../engine/counted.ts';
import { describeWorking } from '../run/outcome.ts';
import { formatDuration } from './duration.ts';
import { withoutProgress, withProgress } from './session.ts';
import { sanitize, table } from './text.ts';

const MAX_PODS_NAMED = 10;

export const create = withProgress<Choices>(async (session) => {
  const { name, kubernetes, workers, file } = session.flags;
  const result = await (await import('../commands/create.ts')).create({ name, kubernetes, workers }, session.options);
  const hint = session.suggestions(
    ['kubeconfig --merge', 'point kubectl at the cluster'],
    ['apply', `after you edit ${file}`],
    ['destroy', 'delete the cluster'],
  );
  const success = `✔ ${describeWorking(result)} (${formatDuration(performance.now())}).\n\n${hint}`;
  return session.finish(result, success, `Run \`${session.next('apply')}\` to continue.`);
});

export const list = withoutProgress(async (session) => {
  const result = await (await import('../commands/list.ts')).list(session.options);
  const rows = (result.clusters ?? []).map(({ name, status, running, nodes, engine, createdFrom }) =>
    [name, status, `${running}/${nodes}`, engine, createdFrom].map(sanitize),
  );
  const heading = ['NAME', 'STATUS', 'NODES', 'ENGINE', 'CREATED FROM'];
  return session.finish(result, rows.length > 0 ? table([heading, ...rows]) : 'No local cluster was found.');
});

export const stop = withProgress(async (session) => {
  const result = await (await import('../commands/power.ts')).stop(session.options);
  const outcome = result.changes > 0 ? `✔ Stopped ${result.name}` : `No container of ${result.name} was running`;
  const again = `Run \`${session.next('stop')}\` again to continue.`;
  return session.finish(result, `${outcome}. To resume, run \`${session.next('start')}\`.`, again);
});

export const start = withProgress(async (session) => {
  const result = await (await import('../commands/power.ts')).start(session.options);
  const success = `✔ ${describeWorking(result)} (${formatDuration(performance.now())}).`;
  return session.finish(result, success, `Run \`${session.next('apply')}\` to repair the cluster.`);
});

export const imageLoad = withProgress(async (session, sources) => {
  const result = await (await import('../commands/image-load.ts')).imageLoad(sources, session.options);
  return session.finish(result, describeLoaded(result).map(sanitize).join('\n'), 'Run the command again to continue.');
});

function describeLoaded({ images = [], bytesSent = 0, outdatedPods = [] }: Loaded): string[] {
  const lines = images.flatMap(({ name, nodes }) => {
    const pods = outdatedPods.filter(({ image }) => image === name).map(({ pod }) => pod);
    return [
      `✔ ${name} ${nodes.length > 0 ? `was loaded on ${counted(nodes.length, 'node')}` : 'is on every node already'}.`,
      name.endsWith(':latest') &&
        '  For the tag `latest`, pods must set `imagePullPolicy: IfNotPresent`, or they try to pull it.',
      pods.length > 0 &&
        `  Until they are restarted, these pods still run the earlier image: ${abbreviated(pods, MAX_PODS_NAMED)}`,
    ];
  });
  return [...lines, bytesSent > 0 && `Sent ${prettyBytes(bytesSent)}.`].filter((line) => line !== false);
}
