import type { CronJob } from 'kubernetes-types/batch/v1.d.ts';
import {
  type ClusterStatus,
  type NodeStatus,
  nodeFindings,
  nodeStatusOf,
  UNREACHABLE,
} from '../../driver/cluster-status.ts';
import { distinct, type Finding, finding, findingsOf } from '../../engine/finding.ts';
import { type NodeObject, pathOf } from '../../kube/objects.ts';
import type { State } from '../../state/state.ts';
import type { Connection } from '../connection.ts';
import { BACKUP_JOB } from '../etcd/backup-schedule.ts';
import { stateFaults } from '../fencing.ts';

export async function statusOf(connection: Connection): Promise<{ cluster: ClusterStatus; findings: Finding[] }> {
  const { run, infrastructure, state } = connection;
  const roles = await connection.roles(run.step);
  const [machineFindings, apiFindings]: [Finding[], Finding[]] = [[], []];
  const conditionOf = (name: string): Promise<string> =>
    infrastructure.condition(state, name, run.step).catch((error: unknown) => {
      machineFindings.push(...findingsOf(error, name));
      return UNREACHABLE;
    });
  const { kube } = connection.access;
  const stopped = await infrastructure.stopped?.(state, run.step);
  const [conditions, objects, stateFindings] = await Promise.all([
    Promise.all([...roles.keys()].map(conditionOf)),
    stopped
      ? undefined
      : kube
          .list<NodeObject>('/api/v1/nodes', run.step)
          .catch((error: unknown) => void apiFindings.push(...findingsOf(error, 'API'))),
    stopped ? [] : stateFaults(connection),
  ]);

  const nodes = [...roles].map(([name, role], index): NodeStatus => {
    const object = objects?.find(({ metadata }) => metadata.name === name);
    return {
      name,
      role,
      address: infrastructure.machine(state, name).address,
      machine: conditions[index] ?? 'unknown',
      ...(object ? nodeStatusOf(object) : { kubernetes: objects ? 'unregistered' : 'unknown' }),
    };
  });
  const job = objects && (await kube.get<CronJob>(pathOf(BACKUP_JOB), run.step).catch(() => undefined));
  const notes = [...unfinishedOperations(state), ...((await infrastructure.cloud?.notes(state, run.step)) ?? [])];
  const cluster = {
    name: state.name,
    version: state.pins.kubernetes,
    endpoint: infrastructure.endpoint(state),
    nodes,
    lastBackup: newerBackup(state, job),
    notes: notes.length > 0 ? notes : undefined,
  };
  const ofNodes = stopped ? [finding(stopped)] : [...distinct(machineFindings), ...nodes.flatMap(nodeFindings)];
  return { cluster, findings: [...stateFindings, ...ofNodes, ...apiFindings, ...failingBackups(job)] };
}

/** The CronJob's controller notes when it last started a Job, when one last succeeded, and those that still run. */
function failingBackups(job: CronJob | undefined): Finding[] {
  const { lastScheduleTime, lastSuccessfulTime, active = [] } = job?.status ?? {};
  if (!lastScheduleTime || active.length > 0) return [];
  if (lastSuccessfulTime && Date.parse(lastSuccessfulTime) >= Date.parse(lastScheduleTime)) return [];
  return [
    finding({
      code: 'backup-failed',
      subject: `CronJob ${BACKUP_JOB.metadata.name}`,
      cause: `the scheduled backup of ${lastScheduleTime} failed`,
      evidence: [lastSuccessfulTime ? `the last that succeeded was at ${lastSuccessfulTime}` : 'none has succeeded'],
      fix: "run `launchway doctor` to see the Job's log",
    }),
  ];
}

function newerBackup({ lastBackup }: State, job: CronJob | undefined): ClusterStatus['lastBackup'] {
  const scheduled = job?.status?.lastSuccessfulTime;
  const volume = job?.spec?.jobTemplate.spec?.template.spec?.volumes?.[0];
  const location = volume?.hostPath
    ? `${volume.hostPath.path} on a control plane`
    : `PVC ${volume?.persistentVolumeClaim?.claimName}`;
  const isOlder = !scheduled || (lastBackup && Date.parse(lastBackup.takenAt) > Date.parse(scheduled));
  return isOlder ? lastBackup : { takenAt: scheduled, location };
}

function unfinishedOperations({ upgradingFrom, rotation, restoring }: State): string[] {
  return [
    upgradingFrom && `The upgrade from ${upgradingFrom} is not finished; run \`launchway apply\` to continue it.`,
    rotation && 'A key rotation is not finished; run `launchway apply` to continue it.',
    restoring && `The restore from ${restoring} is not finished; run \`launchway etcd restore\` again.`,
  ].flatMap((note) => note ?? []);
}
