import { networkPlugin } from '../../config/schema.ts';
import type { Difference } from '../../engine/change.ts';
import { abbreviated } from '../../engine/counted.ts';
import { Failure } from '../../engine/finding.ts';
import type { Resource } from '../../engine/resource.ts';
import type { Step } from '../../engine/step.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { awaitFirstSync } from '../gitops/first-sync.ts';
import { findSame, subtract, titleOf } from '../manifests.ts';
import { awaitPodNetwork } from '../readiness/await-pod-network.ts';
import { awaitReady } from '../readiness/await-ready.ts';
import { stalledPods, workloadsOf } from '../readiness/workloads.ts';
import { LABELS } from '../release-target.ts';
import { isSecret, reproducibleLabels } from '../removal/secret-losses.ts';
import { secretValueLabels } from '../secret-values.ts';
import { isManifestsChart } from './chart.ts';
import type { InstallContext, Prepared } from './context.ts';
import { applyCrds } from './crds.ts';
import { releaseDrift, repairObject } from './drift.ts';
import { ensureNamespace } from './namespaces.ts';
import { releaseTaken } from './ownership.ts';
import { historyOf, type Revision } from './records.ts';
import { observeRelease, type ReleaseState } from './release-state.ts';
import { renderAgain } from './render.ts';
import { clearHookRuns, superviseHelm } from './supervise.ts';

export type ReleaseResource<T> = Omit<Resource<T>, 'id' | 'needs'>;
type Current = Extract<ReleaseState, { state: 'current' }>;
type Outdated = Extract<ReleaseState, { state: 'outdated' }>;

/** A component as a Helm release. Uninstalling is in ../removal, since that must work without the chart. */
export function release(context: InstallContext): ReleaseResource<ReleaseState> {
  const { release: component, depth, target, api } = context;
  const { name, namespace, graceMs, syncs, use = '' } = component;
  const isPodNetwork = networkPlugin.safeParse(use).success;
  /** Set once this run has begun to upgrade a deployed release. */
  let upgraded: Outdated | undefined;
  return {
    observe: (step) => observeRelease(context, step),
    diff(seen) {
      if (!seen || seen.state === 'absent') return { ...installation(component), dataLoss: seen?.loss };
      if (seen.state === 'foreign') throw releaseTaken(component);
      return seen.state === 'current' ? repair(seen) : upgrade(component, seen);
    },
    async reconcile(seen, step) {
      await target.inventory.add({ name, namespace, depth });
      if (seen?.state === 'foreign') return;
      if (seen?.state === 'current') return repairRelease(seen, context, step);
      const outdated = seen?.state === 'outdated' ? seen : undefined;
      if (outdated?.history.deployed) upgraded ??= outdated;
      await deploy(outdated, context, step).catch((error: unknown) => {
        throw upgraded ? withRollbackAdvice(error, name, step) : error;
      });
    },
    async ready(step) {
      try {
        const objects = (await historyOf(target.kube, component, step))?.latest.objects ?? [];
        await awaitReady({ subject: name, graceMs, objects: async () => objects }, api, step);
        if (isPodNetwork) await awaitPodNetwork(objects, context, step);
        if (syncs) await awaitFirstSync(syncs, objects, context, step);
      } catch (error) {
        throw upgraded ? withRollbackAdvice(error, name, step, upgraded.dropped) : error;
      }
    },
  };
}

function versionOf({ source, chart }: Prepared): string {
  return source.type === 'published' || source.type === 'chart' ? `${chart.name} ${chart.version}` : 'manifests';
}

const added = (objects: KubeObject[]): string[] => objects.map((each) => `+ ${titleOf(each)}`);

function installation(component: Prepared): Difference {
  const { crds = [], objects = [] } = component.preview ?? {};
  const reason = `install ${versionOf(component)} in namespace ${component.namespace}`;
  return { action: 'create', reason, details: added([...crds, ...objects]) };
}

function upgrade(component: Prepared, { history, diff, dropped, loss, gitopsManaged }: Outdated): Difference {
  if (gitopsManaged.length > 0) {
    throw new Failure({
      code: 'component-ceded',
      subject: component.name,
      cause: 'the component has changed, but GitOps now manages its objects, and an upgrade would revert them',
      evidence: gitopsManaged.slice(0, 5).map(titleOf),
      fix: 'undo the edit, and make it in the repository; or remove the component from the cluster file, which keeps those objects',
    });
  }
  const { status, chart } = history.latest;
  const change =
    chart.version === component.chart.version
      ? `update ${versionOf(component)}`
      : `${chart.name} ${chart.version} -> ${component.chart.version}`;
  return {
    action: 'update',
    reason: status === 'deployed' ? change : `retry the release, whose status is ${status}: ${change}`,
    dataLoss: loss,
    details: [...diff, ...dropped.map((each) => `- ${titleOf(each)}`)],
  };
}

function repair({ drifts, diff, loss, absentCrds, failed, stalled }: Current): Difference | undefined {
  const reasons = [
    ...absentCrds.map((each) => `${titleOf(each)} is missing`),
    ...drifts.map(({ wanted, live }) => `${titleOf(wanted)} ${live ? 'was edited' : 'is missing'}`),
    ...failed.map((each) => `${titleOf(each)} has failed`),
    ...(stalled.length > 0 ? ['recreate the failing pods'] : []),
  ];
  if (reasons.length === 0) return undefined;

  const reason = abbreviated(reasons, 3);
  return { action: 'update', reason, dataLoss: loss, details: [...added(absentCrds), ...diff] };
}

async function repairRelease(seen: Current, context: InstallContext, step: Step): Promise<void> {
  const { absentCrds, history, failed } = seen;
  const { release: component, api } = context;
  await applyCrds(absentCrds, context, step);
  for (const live of failed) {
    await api.deleteGracefully(live, step);
    const recorded = findSame(live, history.latest.objects, api.namespace) ?? live;
    await repairObject(recorded, { ...component, history }, api, step);
  }
  await finish(context, step);
}

async function deploy(seen: Outdated | undefined, context: InstallContext, step: Step): Promise<void> {
  const { release: component, api, target } = context;
  const { name, namespace, chart, helmValues, preview } = component;
  await ensureNamespace(preview?.objects ?? [], context, step);
  await applyCrds(preview?.crds ?? [], context, step);

  // A Job is immutable, and its old failure would end the wait.
  for (const each of seen?.failed ?? []) await api.deleteGracefully(each, step);
  const { latest, deployed } = seen?.history ?? {};
  if (seen && latest && latest !== deployed) {
    if (!['failed', 'uninstalled'].includes(latest.status)) await latest.patch(target.kube, { status: 'failed' }, step);
    if (deployed?.status === 'superseded') await deployed.patch(target.kube, { status: 'deployed' }, step);
    await clearHookRuns(latest.hooks, api, step);
    // Helm removes only what the last good revision had.
    const strays = subtract(seen.dropped, deployed?.objects ?? [], namespace);
    for (const stray of strays) await api.deleteGracefully(stray, step);
  }

  const labels = Object.entries(await recordLabels(deployed && latest, context, step)).map((pair) => pair.join('='));
  const args = [
    // A release that was never deployed is installed again over what is there, so that its install hooks run.
    deployed ? ['upgrade', name, chart.path, '--reset-values'] : ['install', name, chart.path, '--replace'],
    ['--force-conflicts', '--hide-notes', '--labels', labels.join()],
    preview ? ['--skip-crds'] : [],
  ];
  await superviseHelm(context, { args: args.flat(), values: helmValues }, step);
  if (seen) await finish(context, step);
}

/** Does what Helm does not: reverts manual edits, and recreates pods that would keep failing. */
async function finish({ release: component, api, target }: InstallContext, step: Step): Promise<void> {
  const history = await historyOf(target.kube, component, step);
  if (!history) return;
  const installed = { ...component, history };
  for (const { wanted } of await releaseDrift(installed, api, step)) await repairObject(wanted, installed, api, step);
  for (const { metadata } of (await workloadsOf(history.latest.objects, api, step)).flatMap(stalledPods)) {
    await api.deleteGracefully({ apiVersion: 'v1', kind: 'Pod', metadata }, step);
  }
}

/** What later runs must know of a revision. `previous` is the one whose labels an upgrade carries over. */
async function recordLabels(
  previous: Revision | undefined,
  context: InstallContext,
  step: Step,
): Promise<Record<string, string>> {
  const { inputs, namespace, chart, preview } = context.release;
  const first = [...(preview?.objects ?? []), ...(preview?.hooks ?? [])];
  const mayGenerate = !isManifestsChart(chart) && first.some(isSecret);
  const second = mayGenerate ? await renderAgain(context, { isUpgrade: Boolean(previous) }, step) : [];
  const outdated = Object.keys(previous?.labels ?? {}).filter((label) => label.startsWith(LABELS.reproducible));
  return {
    // Helm removes a label whose value is "null".
    ...Object.fromEntries(outdated.map((label) => [label, 'null'])),
    ...Object.fromEntries(reproducibleLabels(first, second ?? [], namespace).map((label) => [label, inputs])),
    ...secretValueLabels(context.release),
    [LABELS.uid]: context.target.uid,
    [LABELS.inputs]: inputs,
    [LABELS.depth]: String(context.depth),
  };
}

/** Says what a failed upgrade has left, and how to roll back. `removed` is known once Helm has finished. */
function withRollbackAdvice(error: unknown, name: string, step: Step, removed?: KubeObject[]): unknown {
  if (!(error instanceof Failure) || error === step.signal.reason) return error;
  const [first, ...others] = error.findings;
  if (!first) return error;
  const gone = removed?.length ? `, which removed ${removed.map(titleOf).join(', ')},` : '';
  const left = removed
    ? `The upgrade of ${name}${gone} is in place and was not rolled back`
    : `The upgrade of ${name} may be partly in place, and was not rolled back`;
  const fix = `${first.fix}. ${left}: to roll back, undo the edit of the cluster file, chart or lock file, and apply again`;
  return new Failure({ ...first, fix }, ...others);
}
