import prettyBytes from 'pretty-bytes';
import { counted } from '../engine/counted.ts';
import { resultOf } from '../engine/events.ts';
import { quote } from '../host/shell.ts';
import { describeDestroyed, describeWorking } from '../run/outcome.ts';
import { formatAge, formatDuration } from './duration.ts';
import { CHANGES_PENDING } from './exit-code.ts';
import { type Session, withoutProgress, withProgress } from './session.ts';
import { sanitize, table } from './text.ts';
import { criticalPathText, Timeline } from './timeline.ts';

export { iamPolicy, orphans, token } from './aws-commands.ts';
export { componentApply, componentDelete, componentList, componentRender } from './component-commands.ts';
export { adopt, certsRotate, certsStatus, nodeReboot, nodeReplace } from './day-two-commands.ts';
export { etcdBackup, etcdRestore } from './etcd-commands.ts';
export { create, imageLoad, list, start, stop } from './local-commands.ts';
export { completion, importFrom, init, ui } from './starting-commands.ts';

export const validate = withoutProgress(async (session) => {
  const operation = await import('../commands/validate.ts');
  return session.finish(await operation.validate(session.options), `${session.flags.file} is valid.`);
});

export const schema = withoutProgress(async (session) => {
  const fields = { changes: 0, schema: (await import('../run/file-schema.ts')).clusterJsonSchema() };
  const result = resultOf('schema', fields);
  session.show(result);
  return session.finish(result, JSON.stringify(fields.schema, null, 2));
});

export const plan = withProgress<{ exitCode?: boolean }>(async (session) => {
  const result = await (await import('../commands/plan.ts')).plan(session.options);
  return session.finish(result) || (session.flags.exitCode && result.changes > 0 ? CHANGES_PENDING : 0);
});

export const apply = withProgress(async (session) => {
  const timeline = new Timeline();
  const result = await (await import('../commands/apply.ts')).apply({
    ...session.changing,
    onEvent(event) {
      timeline.take(event, performance.now());
      session.show(event);
    },
  });
  const summary = `${counted(result.changes, 'change')} in ${formatDuration(performance.now())}`;
  const hint = session.suggestions(
    ['kubeconfig --merge', 'point kubectl at the cluster'],
    ['ssh NODE -- kubectl get pods -A', 'or use the kubectl on a control plane'],
    ['destroy', 'delete the cluster'],
  );
  const exitCode = session.finish(
    result,
    `✔ ${describeWorking(result)} (${summary}).${result.proved ? `\n\n${hint}` : ''}`,
    `Run \`${session.next('apply')}\` again to continue.`,
  );
  if (session.flags.verbose) session.print(criticalPathText(timeline.criticalPath()), process.stderr);
  return exitCode;
});

export const serve = withProgress<{ replace?: string[] }>(async (session) => {
  const { allowDataLoss, replace } = session.flags;
  const operation = await import('../commands/serve.ts');
  return session.finish(await operation.serve({ ...session.options, allowDataLoss, replace }));
});

export const destroy = withProgress<{ uid?: string; region?: string }>(async (session) => {
  const confirm = session.asking('Delete these resources and all their data?');
  const { uid, region, allowDataLoss } = session.flags;
  const options = { ...session.options, confirm, allowDataLoss, region };
  const result = await (uid === undefined && region === undefined
    ? (await import('../commands/destroy.ts')).destroy(options)
    : (await import('../commands/orphans.ts')).destroyByUid(uid ?? '', options));
  const success = `${result.changes > 0 ? '✔ ' : ''}${describeDestroyed(result).map(sanitize).join('\n  ')}`;
  const again = uid === undefined ? `\`${session.next('destroy')}\`` : 'the command';
  return session.finish(result, success, `Run ${again} again to continue.`);
});

export const status = withProgress(async (session) => {
  const result = await (await import('../commands/status.ts')).status(session.options);
  if (result.cluster) {
    const { name, version, endpoint, nodes, notes, lastBackup } = result.cluster;
    const rows = nodes.map((node) => [
      node.name,
      node.role,
      node.address,
      node.machine,
      node.cordoned ? `${node.kubernetes},SchedulingDisabled` : node.kubernetes,
      node.version ?? '',
    ]);
    session.print(`Cluster ${name}: Kubernetes ${version} at https://${endpoint}\n`);
    session.print(table([['NODE', 'ROLE', 'ADDRESS', 'MACHINE', 'STATUS', 'VERSION'], ...rows]));
    if (nodes.some(({ role }) => role === 'control-plane')) {
      const age = lastBackup && formatAge(Date.now() - Date.parse(lastBackup.takenAt));
      session.print(`\nLast backup: ${lastBackup ? sanitize(`${age} ago, in ${lastBackup.location}`) : 'none'}`);
    }
    if (notes) session.print(`\n${notes.join('\n')}`);
  }
  return session.finish(result);
});

export const doctor = withProgress<{ save?: string; from?: string; log?: string }>(async (session) => {
  const operations = await import('../commands/doctor.ts');
  const { save, from, log } = session.flags;
  if (log !== undefined) {
    return session.finish(await operations.doctorLog(log, session.options), '✔ No unresolved errors in the log.');
  }
  const result = await (from === undefined
    ? operations.doctor({ ...session.options, save })
    : operations.doctorFrom(from, session.options));
  const success = `✔ No errors found. To also test pods and network traffic, run \`${session.next('health')}\`.`;
  return session.finish(result, success);
});

const CHECK_MARKS = { passed: '✔', warning: '!', failed: '✖', skipped: '-' };

export const health = withProgress(async (session) => {
  const result = await (await import('../commands/health.ts')).health(session.options);
  for (const { name, outcome } of result.checks ?? []) {
    session.print(`${CHECK_MARKS[outcome]} ${outcome.padEnd(7)}  ${name}`);
  }
  return session.finish(result, '\nThe cluster is healthy.');
});

export const kubeconfig = withoutProgress<{ merge?: boolean; user?: string; ttl?: number }>(async (session) => {
  const { kubeconfigText } = await import('../kube/kubeconfig.ts');
  const { user, merge, ttl: ttlMs } = session.flags;
  const operation = await import('../commands/kubeconfig.ts');
  const result = await operation.kubeconfig({ ...session.options, user, merge, ttlMs }, (config) => {
    session.deliver({ type: 'kubeconfig', config }, kubeconfigText(config));
  });
  if (result.ok && user !== undefined) {
    const grant = `kubectl create clusterrolebinding ${quote(user)} --clusterrole=view --user=${quote(user)}`;
    session.print(`This user has no permissions until RBAC grants some. For example: ${grant}`, process.stderr);
  }
  const { mergedInto, context, expires } = result;
  const merged = `${context} is now the current context of ${mergedInto}${expires ? `, until ${expires}` : ''}.`;
  return session.finish(result, mergedInto && merged);
});

export const ssh = withoutProgress(async (session, [node = '', ...command]) => {
  const output = session.flags.json ? process.stderr : process.stdout;
  const result = await (await import('../commands/ssh.ts')).ssh(node, command, output, session.options);
  // If the remote command ran, its own output and exit status are the result.
  return result.exitStatus ?? session.finish(result);
});

type ArtifactFlags = { arch?: string[] };

async function artifacts(verb: 'fetch' | 'list', session: Session<ArtifactFlags>): Promise<number> {
  const options = { ...session.options, architectures: session.flags.arch };
  const result = await (await import('../commands/artifacts.ts')).artifacts(verb, options);
  const rows = [
    ...(result.artifacts ?? []).map(({ description, bytes }) => [
      description,
      bytes ? prettyBytes(bytes) : 'not fetched',
    ]),
    ...(result.images ?? []).map((path) => [path, 'read from this path']),
  ];
  return session.finish(result, `${table([['ARTIFACT', 'IN THE CACHE'], ...rows])}\n\nThe cache is ${result.cache}`);
}

export const artifactsFetch = withProgress<ArtifactFlags>((session) => artifacts('fetch', session));
export const artifactsList = withProgress<ArtifactFlags>((session) => artifacts('list', session));

export const artifactsPush = withProgress(async (session) => {
  const result = await (await import('../commands/artifacts-push.ts')).artifactsPush(session.changing);
  const hint = session.suggestions(['apply', 'start the cluster']);
  const again = `Run \`${session.next('artifacts push')}\` again to continue.`;
  return session.finish(result, `✔ The nodes have their binaries and images.\n\n${hint}`, again);
});

export const artifactsPack = withProgress<ArtifactFlags>(async (session, [bundle = 'launchway-bundle.tar']) => {
  const operation = await import('../commands/artifacts-pack.ts');
  const result = await operation.artifactsPack(bundle, { ...session.options, architectures: session.flags.arch });
  const use = `artifacts: { source: bundle, bundle: ${JSON.stringify(bundle)} }`;
  return session.finish(result, `Wrote ${bundle} (${prettyBytes(result.bytes ?? 0)}). To use it: ${use}`);
});

export const lockUpdate = withoutProgress(async (session, [name]) => {
  const result = await (await import('../commands/lock-update.ts')).lockUpdate(name, session.options);
  return session.finish(result, result.moved?.join('\n') || 'The lock file is up to date.');
});

export const stateUnlock = withoutProgress(async (session) => {
  const result = await (await import('../commands/state-unlock.ts')).stateUnlock(session.options);
  const taken = result.holders?.map((holder) => `Released the lock held by ${holder}.`).join('\n');
  return session.finish(result, taken || 'No run holds the lock.');
});

export const statePull = withProgress(async (session) => {
  const result = await (await import('../commands/state-pull.ts')).statePull(session.options);
  const hint = session.suggestions(['plan', 'check whether the cluster file is out of date too']);
  const pulled = `✔ The state is now at revision ${result.serial}, the same as the cluster's copy.\n\n${hint}`;
  return session.finish(result, result.changes > 0 ? pulled : 'The state is up to date.');
});

export const stateMove = withoutProgress<{ from?: string }>(async (session) => {
  const result = await (await import('../commands/state-move.ts')).stateMove(session.flags.from, session.options);
  return session.finish(result, result.moved);
});
