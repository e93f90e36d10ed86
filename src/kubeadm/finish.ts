import type { Component } from '../components/resolve.ts';
import { recordSettings } from '../driver/edits.ts';
import type { Verified } from '../driver/graph.ts';
import type { Report } from '../engine/execute.ts';
import { type Finding, findingsOf } from '../engine/finding.ts';
import { type Step, substep } from '../engine/step.ts';
import type { KubeadmGraph } from './build-graph.ts';
import type { Clients, Recorded } from './cluster.ts';
import { migrateFileChecksum } from './lifecycle/adopt/unchanged.ts';
import type { Testable } from './smoke-test.ts';
import { missingCniWarning, verifyCluster, withoutFailedWorkers } from './verify.ts';

/** Ends an apply: records its settings, and checks that the cluster works. `wasRunning` is as of the first pass. */
export async function finishApply(
  graph: KubeadmGraph,
  components: Component[],
  report: Report,
  wasRunning: boolean,
  step: Step,
): Promise<Verified & { findings: Finding[] }> {
  const { run, stateHandle } = graph.connection;
  if (graph.isUnchanged) {
    if (report.findings.length === 0) await migrateFileChecksum(run.file.spec, graph.cluster);
    return { proved: false, findings: [] };
  }
  const [verified] = await Promise.all([
    verify(graph, components, report, wasRunning && report.changes > 0, step),
    report.findings.length === 0 && recordSettings(run, stateHandle),
    run.fence.publish(),
  ]);
  return verified;
}

async function verify(
  { connection: { infrastructure }, cluster }: KubeadmGraph,
  components: Component[],
  { unfinished }: Report,
  mayHaveRestarted: boolean,
  parent: Step,
): Promise<Verified & { findings: Finding[] }> {
  // A worker that failed does not stop the smoke test of the other nodes.
  const working = parent.signal.aborted ? undefined : withoutFailedWorkers(cluster, unfinished);
  if (!working) return { proved: false, findings: [] };
  const checkEndpoint = (step: Step): Promise<Finding[]> => infrastructure.checkEndpoint(working, step);
  const { cloudController } = cluster.settings.features;
  return checkWorking(working, { components, cloudController, mayHaveRestarted, checkEndpoint }, parent);
}

interface Checks {
  components: Component[];
  cloudController?: string;
  mayHaveRestarted: boolean;
  checkEndpoint(this: void, step: Step): Promise<Finding[]>;
}

/** What "the cluster works" means, after any command that says so. */
export async function checkWorking(
  working: Testable & Pick<Recorded, 'stateHandle'>,
  { components, cloudController, mayHaveRestarted, checkEndpoint }: Checks,
  parent: Step,
): Promise<Verified & { findings: Finding[] }> {
  const isNetworkless =
    working.stateHandle.state.pins.network.plugin === 'none' &&
    components.every(({ use }) => use !== undefined && use === cloudController);
  try {
    const skipped = isNetworkless ? await missingCniWarning(working, parent) : [];
    const activity = 'check that nodes are Ready and a pod on each reaches a Service by name';
    const nodes =
      skipped.length === 0 &&
      (await substep(parent, 'proof', activity, (step) => verifyCluster(working, mayHaveRestarted, step)));
    const purpose = 'check that the API is reachable at its endpoint';
    const [ofEndpoint] = await Promise.all([
      substep(parent, 'endpoint', purpose, checkEndpoint),
      // They were ready once, but a drain may have moved their pods since.
      nodes && awaitInstalled(working, components, parent),
    ]);
    const findings = [...ofEndpoint, ...skipped];
    return nodes
      ? { proved: true, verified: { nodes, components: components.length }, findings }
      : { proved: false, findings };
  } catch (error) {
    return { proved: false, findings: findingsOf(error, parent.id) };
  }
}

export async function awaitInstalled(
  { access, stateHandle }: Clients & Pick<Recorded, 'stateHandle'>,
  components: Component[],
  parent: Step,
): Promise<void> {
  if (components.length === 0) return;
  const { awaitComponents } = await import('../components/readiness/await-components.ts');
  await substep(parent, 'components', 'check that the components are ready', (step) =>
    awaitComponents({ kube: access.kube, uid: stateHandle.state.uid }, components, step),
  );
}
