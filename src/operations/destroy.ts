import type { Change } from '../engine/change.ts';
import type { Result } from '../engine/events.ts';
import { dismantle } from '../engine/execute.ts';
import { Failure } from '../engine/finding.ts';
import { inDependencyOrder } from '../engine/graph.ts';
import { makePlan } from '../engine/plan.ts';
import { IDENTITY_ID } from '../kubeadm/resources/identity.ts';
import { openPlatform } from './blueprint.ts';
import { type Confirmation, confirmOrStop } from './consent.ts';
import { type Options, operate } from './operate.ts';

export interface DestroyOptions extends Options, Confirmation {}

/** Removes everything that carries the cluster's labels, and then its keys. */
export function destroy(options: DestroyOptions = {}): Promise<Result> {
  return operate({ command: 'destroy' }, options, async (run) => {
    const { file, store, step } = run;
    if (file.spec.protect) {
      const fix = `if you mean it, remove \`protect: true\` from ${file.path}`;
      throw new Failure({
        code: 'protected',
        subject: file.spec.name,
        cause: 'the cluster is protected',
        fix,
      });
    }
    const writer = await run.lock();
    const stored = await store.read();
    const platform = await openPlatform(run, stored);
    const belongings = await platform.belongings(step);

    const reason = stored
      ? `of cluster ${file.spec.name}`
      : `found by its labels; the state of ${file.spec.name} is gone`;
    const removals = inDependencyOrder(belongings)
      .reverse()
      .map(({ id }): Change => ({ id, action: 'delete', reason }));
    if (stored)
      removals.push({ id: IDENTITY_ID, action: 'delete', reason: "the cluster's identity and keys" });
    const plan = makePlan(removals, [], file.spec.name);
    step.emit({ type: 'plan', plan });
    if (removals.length > 0) await confirmOrStop(plan, options, step);

    const { changes, findings } = await dismantle(belongings, step);
    if (findings.length > 0) return { changes, findings };
    const left = await platform.belongings(step);
    if (left.length > 0) {
      const cause = `these appeared while it ran: ${left.map(({ id }) => id).join(', ')}`;
      throw new Failure({
        code: 'leftovers',
        subject: file.spec.name,
        cause,
        fix: 'run `launchway destroy` again',
      });
    }
    // Last, so that a destroy that is cut off still knows what is its own.
    await writer.erase();
    return { changes: changes + (stored ? 1 : 0) };
  });
}
