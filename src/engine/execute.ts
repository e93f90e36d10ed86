import type { Change } from './change.ts';
import type { Event } from './events.ts';
import { distinct, type Finding, findingsOf } from './finding.ts';
import { dependants, type Vertex } from './graph.ts';
import type { Removable, Resource } from './resource.ts';
import { type Limits, schedule } from './scheduler.ts';
import type { Step } from './step.ts';
import { type Diagnose, waitFor } from './wait.ts';

export interface Report {
  changes: number;
  findings: Finding[];
  /** The ids that failed, or were not reached because something that they need did. */
  unfinished: string[];
  /** A resource has asked for a new graph. */
  needsReplan?: boolean;
}

export interface ConvergeOptions {
  limits?: Limits;
  /** Ids that the plan would create. One that comes about with what it needs still counts as a change. */
  planned?: Set<string>;
  /** Throws for a change that the user has not agreed to. The world may have moved since the plan. */
  permit: (change: Change) => void;
  /** Looks for the cause of a transient error that does not clear. */
  diagnose?: (id: string) => Diagnose | undefined;
}

interface Visit {
  outcome: Extract<Event, { type: 'finished' }>['outcome'];
  changed: boolean;
  findings: Finding[];
}

const TRANSIENT_ERROR_SECONDS = 120;

/** Makes each resource as it should be, going by a fresh observation and never by the plan's. */
export async function converge(resources: Resource[], policy: ConvergeOptions, run: Step): Promise<Report> {
  let needsReplan = false;
  const report = await walk(resources, policy.limits ?? {}, run, async (resource, step, markChanged) => {
    if (resource.isFinal && needsReplan) return;
    await retry(
      step,
      async () => {
        const seen = await resource.observe(step);
        const difference = resource.diff(seen);
        if (!difference) return policy.planned?.has(resource.id) ? markChanged() : undefined;
        policy.permit({ id: resource.id, ...difference });
        step.emit({ type: 'started', id: step.id, activity: difference.reason, action: difference.action });
        if ((await resource.reconcile(seen, step)) === 'replan') needsReplan = true;
        markChanged();
      },
      policy.diagnose?.(resource.id),
    );
    await resource.ready?.(step);
  });
  return { ...report, ...(needsReplan ? { needsReplan } : {}) };
}

/** For one resource that is part of another's work, and so of that one's plan. The caller passes a `replan` on. */
export function reconcileOnce<Seen>(resource: Resource<Seen>, step: Step): ReturnType<Resource['reconcile']> {
  return retry(step, async () => {
    const seen = await resource.observe(step);
    return resource.diff(seen) && resource.reconcile(seen, step);
  });
}

/** Removes each resource once everything that needs it is gone. */
export function removeAll(resources: Removable[], run: Step): Promise<Report> {
  const neededBy = dependants(resources);
  const reversed = resources.map((resource) => ({
    id: resource.id,
    needs: neededBy.get(resource.id) ?? [],
    resource,
  }));
  return walk(reversed, {}, run, async ({ resource }, step, markChanged) => {
    if (!resource.remove) return;
    await retry(step, async () => {
      const seen = await resource.observe(step);
      if (seen === undefined) return;
      step.emit({ type: 'started', id: step.id, activity: 'removing', action: 'delete' });
      await resource.remove?.(seen, step);
      markChanged();
    });
  });
}

/** Retries while errors are transient. An attempt must not repeat what the last one achieved. */
export function retry<T>(step: Step, attempt: () => Promise<T>, diagnose?: Diagnose): Promise<T> {
  return waitFor(step, {
    subject: step.id,
    awaited: 'a transient error to clear',
    seconds: TRANSIENT_ERROR_SECONDS,
    intervalMs: 500,
    probe: attempt,
    diagnose,
    isWork: true,
  });
}

async function walk<V extends Vertex & Pick<Resource, 'doesWithout'>>(
  vertices: V[],
  limits: Limits,
  run: Step,
  work: (vertex: V, step: Step, markChanged: () => void) => Promise<void>,
): Promise<Report> {
  for (const { id, needs } of vertices) run.emit({ type: 'queued', id, needs });

  const cutShort: string[] = [];
  const unfinished = new Set<string>();
  const visits = await schedule<V, Visit>(vertices, limits, async (vertex) => {
    const began = Date.now();
    const visit: Visit = { outcome: 'blocked', changed: false, findings: [] };
    const isBlocked = vertex.needs.some((need) => unfinished.has(need) && !vertex.doesWithout?.includes(need));
    if (!run.signal.aborted && !isBlocked) {
      try {
        await work(vertex, { ...run, id: vertex.id }, () => {
          visit.changed = true;
        });
        visit.outcome = visit.changed ? 'changed' : 'unchanged';
      } catch (error) {
        if (error === run.signal.reason) {
          visit.outcome = 'interrupted';
          cutShort.push(vertex.id);
        } else {
          visit.outcome = 'failed';
          visit.findings = findingsOf(error, vertex.id);
        }
      }
    }
    if (visit.outcome !== 'changed' && visit.outcome !== 'unchanged') unfinished.add(vertex.id);
    run.emit({ type: 'finished', id: vertex.id, outcome: visit.outcome, ms: Date.now() - began });
    return visit;
  });

  const stopped = run.signal.aborted ? findingsOf(run.signal.reason, run.id) : [];
  const evidence = cutShort.length > 0 ? [`still running: ${cutShort.join(', ')}`] : [];
  return {
    changes: visits.filter(({ changed }) => changed).length,
    unfinished: [...unfinished],
    findings: distinct([
      ...visits.flatMap(({ findings }) => findings),
      ...stopped.map((each) => ({ ...each, evidence })),
    ]),
  };
}
