import { machineKindOf, resolveArtifacts } from '../driver/artifacts.ts';
import type { Verified } from '../driver/graph.ts';
import type { Run } from '../driver/run.ts';
import { requireState } from '../driver/state.ts';
import type { Result } from '../engine/events.ts';
import { converge, type Report } from '../engine/execute.ts';
import { Failure } from '../engine/finding.ts';
import type { Resource } from '../engine/resource.ts';
import { allFinished } from '../engine/settle.ts';
import { recordedTopology } from '../kubeadm/assemble.ts';
import type { Connection } from '../kubeadm/connection.ts';
import { resumeControlPlane } from '../kubeadm/control-plane/control-plane.ts';
import { checkWorking } from '../kubeadm/finish.ts';
import type { Power } from '../kubeadm/infrastructure.ts';
import { openKubeadm } from '../run/drivers.ts';
import { type Options, operate, usageError } from '../run/operate.ts';
import { isIn } from '../state/lifecycle.ts';

// Neither command applies the cluster file or loses anything, so neither shows a plan.

/** Shuts the machines down, and keeps their disks. */
export function stop(options: Options): Promise<Result & { name?: string }> {
  return operate({ command: 'stop' }, options, async (run) => {
    const { power } = await open(run);
    const { changes, findings } = await carryOut(await power.stop(run.step), run);
    return { name: run.file.spec.name, changes, findings };
  });
}

/** Starts the machines, and succeeds only once the cluster has been seen to work. */
export function start(options: Options): Promise<Result & Verified> {
  return operate<Verified>({ command: 'start' }, options, async (run) => {
    const { power, connection } = await open(run);
    const { state, stateHandle, access } = connection;
    if (!isIn(state, 'running')) {
      const cause = 'the first apply of this cluster did not finish';
      throw new Failure({ code: 'cluster-missing', subject: state.name, cause, fix: 'run `launchway apply`' });
    }
    const { changes, findings } = await carryOut(await power.start(run.step), run);
    if (findings.length > 0) return { changes, findings };

    // Only now, so that an edit which has not been applied cannot keep the machines from starting.
    const artifacts = await resolveArtifacts(run);
    const { source } = artifacts;
    const cluster = { ...recordedTopology(connection), source, stateHandle, access, collector: connection.collector() };
    const restarted = changes > 0 ? cluster.controlPlanes : [];
    await allFinished(restarted.map((node) => resumeControlPlane(cluster, node, run.step)));
    const components = artifacts.components.filter(({ name }) => state.components?.some((each) => each.name === name));
    const checks = {
      components,
      mayHaveRestarted: false,
      checkEndpoint: (step: Run['step']) => power.checkEndpoint(cluster, step),
    };
    return { changes, ...(await checkWorking(cluster, checks, run.step)) };
  });
}

async function open(run: Run): Promise<{ connection: Connection; power: Power }> {
  const refusal = usageError(
    run.step.id,
    `the machines of platform \`${run.platform.type}\` cannot be stopped and started by Launchway`,
    "use the platform's own tools",
  );
  if (!machineKindOf(run).areContainers) throw refusal;
  const driver = await openKubeadm(run);
  await requireState(run);
  await run.lock();
  const connection = await driver.connection();
  const power = connection.infrastructure.power?.(connection.state);
  if (!power) throw refusal;
  return { connection, power };
}

function carryOut(resources: Resource[], { step }: Run): Promise<Report> {
  return converge(resources, { permit: () => undefined }, step);
}
