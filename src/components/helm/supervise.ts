import { Failure, type Finding, messageOf } from '../../engine/finding.ts';
import { anySignal } from '../../engine/signals.ts';
import type { Step } from '../../engine/step.ts';
import { sleep } from '../../engine/wait.ts';
import type { DynamicClient } from '../../kube/dynamic-client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { reasonOf, WAIT_SECONDS } from '../readiness/await-ready.ts';
import { GracePeriod } from '../readiness/grace-period.ts';
import { podFailuresOf } from '../readiness/pod-failures.ts';
import { workloadsOf } from '../readiness/workloads.ts';
import type { ReleaseContext } from './context.ts';
import type { HelmCall } from './helm.ts';
import { helmFailure } from './helm-faults.ts';
import { historyOf } from './records.ts';

/** Often enough to read the log of a hook that Helm deletes when it fails. */
const POLL_MS = 1000;

/** Runs Helm and watches its hooks, of which it would say only that they failed or timed out. */
export async function superviseHelm(context: ReleaseContext, command: HelmCall, step: Step): Promise<void> {
  const { release, target, helm, api, graceMs, providerOf } = context;
  const gracePeriod = new GracePeriod(graceMs);
  const seconds = WAIT_SECONDS + Math.ceil(graceMs / 1000);
  const [stopper, ended] = [new AbortController(), new AbortController()];
  let findings: Finding[] = [];
  let lastEvidence: string[] = [];

  const poll = async (): Promise<boolean> => {
    const { latest } = (await historyOf(target.kube, release, step)) ?? {};
    const hooks = await workloadsOf(latest?.hooks ?? [], api, step);
    // Before that, the release's pods are those of its last revision.
    const isAfterwards = hooks.some(
      ({ live, unready }) =>
        unready && /post-(install|upgrade)/.test(live.metadata.annotations?.['helm.sh/hook'] ?? ''),
    );
    const workloads = [...hooks, ...(await workloadsOf(isAfterwards ? (latest?.objects ?? []) : [], api, step))];
    const [reason] = workloads.flatMap((each) => reasonOf(each) ?? []);
    if (reason) step.emit({ type: 'waiting', id: step.id, awaited: 'the Helm hooks', reason });
    const diagnosis = gracePeriod.evaluate(await podFailuresOf(workloads, [], api, step));
    const [first, ...others] = diagnosis.findings;
    // A Job that gives up may delete the pod that showed why, and Helm may delete the Job.
    if (first?.evidence.length) lastEvidence = [first.cause, ...first.evidence];
    if (first) findings = [first.evidence.length > 0 ? first : { ...first, evidence: lastEvidence }, ...others];
    return diagnosis.isPermanent;
  };
  const tryPoll = (): Promise<boolean> =>
    poll().catch((error: unknown) => {
      step.emit({ type: 'detail', id: step.id, text: `could not check the Helm hooks: ${messageOf(error)}` });
      return false;
    });
  const watch = async (): Promise<void> => {
    do await sleep(POLL_MS, ended.signal);
    while (!(await tryPoll()));
    stopper.abort(new Failure(...findings));
  };

  const call = {
    ...command,
    args: [...command.args, '--namespace', release.namespace, '--timeout', `${seconds}s`, '--wait=hookOnly'],
    access: await target.helmAccess(step),
    // Helm's limit is for each hook.
    seconds: seconds * 10,
  };
  const watching = watch().catch(() => undefined);
  const outcome = await helm
    .run(call, { ...step, signal: anySignal(step.signal, stopper.signal) })
    .catch((error: unknown) => {
      throw error instanceof Failure && step.signal.aborted && findings.length > 0
        ? new Failure(...findings, ...error.findings)
        : error;
    })
    .finally(() => {
      ended.abort();
      return watching;
    });
  if (outcome.status === 0) return;
  const failure = helmFailure(release.name, outcome, providerOf);
  const isAboutHooks = /hook|(pre|post)-(install|upgrade|delete)|not ready|deadline/.test(outcome.stderr);
  if (!(failure instanceof Failure) || !isAboutHooks) throw failure;
  await tryPoll();
  const isNamed = findings[0] !== undefined && findings[0].code !== 'pod-not-ready';
  throw new Failure(...(isNamed ? [] : failure.findings), ...findings);
}

/** A hook left by a failed or killed run would be mistaken for the outcome of the next. */
export async function clearHookRuns(hooks: KubeObject[], api: DynamicClient, step: Step): Promise<void> {
  const runs = hooks.filter(({ kind }) => kind === 'Job' || kind === 'Pod');
  for (const hook of runs) await api.deleteGracefully(hook, step);
}
