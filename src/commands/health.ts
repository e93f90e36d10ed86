import { type Check, checksOf, skippedChecks } from '../diagnosis/checks.ts';
import { diagnose } from '../diagnosis/diagnose.ts';
import { type Evidence, promisesPolicies } from '../diagnosis/evidence.ts';
import { conditionOf } from '../diagnosis/evidence-objects.ts';
import { mergeFindings } from '../diagnosis/merge-findings.ts';
import type { TrafficTest } from '../diagnosis/smoke-test/traffic-test.ts';
import { redactEvidence } from '../diagnosis/support-bundle.ts';
import type { ClusterDriver } from '../driver/cluster-driver.ts';
import type { Run } from '../driver/run.ts';
import type { Result } from '../engine/events.ts';
import { type Finding, finding, messageOf } from '../engine/finding.ts';
import { timeoutSignal } from '../engine/signals.ts';
import { substep } from '../engine/step.ts';
import { openDriver } from '../run/drivers.ts';
import { type Options, operate } from '../run/operate.ts';

const CLEAN_UP_MS = 10_000;

/** Runs the checks of `doctor` and a smoke test. It continues after a failure, and passes only if every check ran. */
export function health(options: Options): Promise<Result & { checks?: Check[] }> {
  return operate({ command: 'health' }, options, async (run) => {
    const driver = await openDriver(run);
    const test = await driver.trafficTest();
    const first = await substep(run.step, 'evidence', 'collect evidence from the nodes and the API', (step) =>
      driver.collect(step),
    );
    const evidence = redactEvidence(first.api ? await withSmokeTest(run, driver, test, first) : first, run.redactor);
    const findings = mergeFindings(diagnose(evidence));
    const checks = checksOf(evidence);
    const hasError = findings.some(({ severity }) => severity === 'error');
    return { findings: hasError ? findings : [...incompleteChecks(evidence, checks), ...findings], checks };
  });
}

async function withSmokeTest(run: Run, driver: ClusterDriver, live: TrafficTest, first: Evidence): Promise<Evidence> {
  const ready = first.api?.nodes?.filter((node) => conditionOf(node, 'Ready')?.status === 'True') ?? [];
  const testable = first.cluster.nodes
    .map(({ name }) => name)
    .filter((name) => !first.nodes[name]?.faults.length && ready.some(({ metadata }) => metadata.name === name));
  const triesPolicy = promisesPolicies(first.cluster) || Boolean(first.api?.networkPolicies?.length);
  let evidence = first;
  try {
    const trials = await substep(run.step, 'trials', 'start pods, and send traffic between them', (step) =>
      live.run(testable, triesPolicy, step),
    );
    // While the test pods still exist.
    if (trials.some(({ fault }) => fault !== undefined)) evidence = await driver.collect(run.step);
    return { ...evidence, trials };
  } finally {
    // Also after Ctrl-C, and so under a signal of its own.
    await live
      .clear({ ...run.step, signal: timeoutSignal(CLEAN_UP_MS) })
      .catch((error: unknown) =>
        evidence.gaps.push(
          `the smoke test's pods could not be deleted, and the next run deletes them: ${messageOf(error)}`,
        ),
      );
  }
}

/** A cluster that is still starting has no fault, but is not healthy either. */
function incompleteChecks({ cluster, trials }: Evidence, checks: Check[]): Finding[] {
  const untested = cluster.nodes.flatMap(({ name }) =>
    trials.some(({ kind, from }) => kind === 'start' && from === name) ? [] : name,
  );
  const evidence = skippedChecks(checks).map((name) => `not checked: ${name}`);
  if (untested.length + evidence.length === 0) return [];
  const [subject, cause] =
    untested.length > 0
      ? [untested.join(', '), 'the smoke test cannot run on a node that is not Ready']
      : [cluster.name, 'some checks could not run'];
  const fix = 'if the cluster is still starting, wait and try again; otherwise run `launchway apply`';
  return [finding({ code: 'not-answering', subject, cause, evidence, fix })];
}
