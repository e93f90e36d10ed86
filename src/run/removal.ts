import type { OwnedResource, Teardown } from '../driver/cluster-driver.ts';
import { IDENTITY_ID } from '../driver/state.ts';
import type { Change } from '../engine/change.ts';
import type { Plan } from '../engine/events.ts';
import { removeAll } from '../engine/execute.ts';
import { distinct, Failure, type Finding } from '../engine/finding.ts';
import { inDependencyOrder } from '../engine/graph.ts';
import { makePlan } from '../engine/plan.ts';
import { fresh, type Step } from '../engine/step.ts';
import { type Consent, confirmOrStop } from './consent.ts';

/** Plans, confirms, deletes, and lists again. With no findings, nothing is left. */
export async function removeOwned(
  target: Teardown & { name: string; hasState: boolean },
  options: Omit<Consent, 'expect'>,
  step: Step,
): Promise<{ changes: number; findings: Finding[]; warnings: Finding[]; abandoned: string[] }> {
  const { name, hasState } = target;
  const { allowDataLoss = [] } = options;
  const before = await target.ownedResources(step, allowDataLoss);
  const { resources, doubt, kept = [], abandoned = [], warnings = [] } = before;
  const plan = removalPlan(name, resources, hasState, hasState && kept.length === 0);
  step.emit({ type: 'plan', plan });
  if (doubt && !allowDataLoss.includes(name)) {
    const fix = `if that cluster is yours to remove, add --allow-data-loss ${name}`;
    throw new Failure({ code: 'data-loss-refused', subject: name, cause: doubt, fix });
  }
  if (plan.changes.length > 0) await confirmOrStop(plan, options, step);

  const { changes, findings } = await removeAll(resources, fresh(step));
  if (findings.length > 0) return { changes, findings, abandoned, warnings };
  const after = await target.ownedResources(fresh(step), allowDataLoss);
  const left = after.resources.filter(({ isUnlisted }) => !isUnlisted);
  if (left.length > 0) {
    const cause = `new resources appeared during the destroy: ${left.map(({ id }) => id).join(', ')}`;
    throw new Failure({ code: 'leftovers', subject: name, cause, fix: 'run `launchway destroy` again' });
  }
  return {
    changes,
    findings: after.kept ?? [],
    abandoned,
    warnings: distinct([...warnings, ...(after.warnings ?? [])]),
  };
}

function removalPlan(cluster: string, resources: OwnedResource[], hasState: boolean, erasesState: boolean): Plan {
  const usual = hasState ? `belongs to cluster ${cluster}` : `found by its labels; the state of ${cluster} is gone`;
  const removals = inDependencyOrder(resources)
    .filter(({ isUnlisted }) => !isUnlisted)
    .reverse()
    .map(
      ({ id, reason = usual, dataLoss }): Change => ({ id, action: 'delete', reason, ...(dataLoss && { dataLoss }) }),
    );
  const reason = "the cluster's identity and keys, which are needed to restore its scheduled etcd snapshots";
  if (erasesState) removals.push({ id: IDENTITY_ID, action: 'delete', reason });
  return makePlan(removals, [], cluster);
}
