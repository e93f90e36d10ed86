import { IDENTITY_ID, protectedCluster } from '../driver/state.ts';
import type { Result } from '../engine/events.ts';
import { substep } from '../engine/step.ts';
import type { Consent } from '../run/consent.ts';
import { onStoredPlatform, openDriver } from '../run/drivers.ts';
import { withKubectlContext } from '../run/kubectl-context.ts';
import { type Options, operate } from '../run/operate.ts';
import type { Destroyed } from '../run/outcome.ts';
import { removeOwned } from '../run/removal.ts';

export interface DestroyOptions extends Options, Omit<Consent, 'expect'> {}

/** Removes everything that carries the cluster's labels, and then its keys. */
export function destroy(options: DestroyOptions = {}): Promise<Result & Destroyed> {
  return operate<Destroyed>({ command: 'destroy' }, options, async (run) => {
    const { file, store, step } = run;
    const { name } = file.spec;
    if (file.spec.protect) throw protectedCluster(run);
    const writer = await run.lock();
    const stored = await store.read();
    const teardown = await (await openDriver(onStoredPlatform(run, stored))).teardown?.();
    if (!teardown) {
      const { deleteComponents } = await import('./component-apply.ts');
      return { name, ...(await deleteComponents(run, [], options)) };
    }
    if (stored?.protect) throw protectedCluster(run);

    const target = { ...withKubectlContext(teardown, name), name, hasState: stored !== undefined };
    const removal = await removeOwned(target, options, step);
    const { changes, findings, abandoned, warnings } = removal;
    if (findings.length > 0) return { changes, findings };
    // Last, so that a destroy that is interrupted can still identify the cluster's resources.
    await (stored ? substep(step, IDENTITY_ID, 'removing', () => writer.erase(), 'delete') : writer.erase());
    const left = [
      ...abandoned.map((id) => `${id}, which was unreachable and was not reset`),
      ...((await teardown.leftBehind?.()) ?? []),
    ];
    return { name, left, changes: changes + (stored ? 1 : 0), findings: warnings };
  });
}
