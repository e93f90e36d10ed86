import type { Change } from './change.ts';
import type { Event } from './events.ts';
import { Failure } from './finding.ts';

/** The context of every call that does I/O: the resource it works for, its abort signal, and where events go. */
export interface Step {
  id: string;
  signal: AbortSignal;
  emit(event: Event): void;
  /** A cached observation from before this time, by `performance.now()`, is read again. */
  notBefore?: number;
}

/** For work that must see the world as it is from now on, and not as an earlier observation has it. */
export function fresh(step: Step): Step {
  return { ...step, notBefore: performance.now() };
}

/** The abort reason for `--timeout`. Unlike an interruption, it still ends in a diagnosis. */
export class OutOfTime extends Failure {
  constructor(ms: number) {
    super({
      code: 'timed-out',
      subject: '--timeout',
      cause: `the run timed out after ${ms / 1000} s`,
      fix: 'run the command again with a longer --timeout; it continues where it stopped',
    });
  }
}

/** Shows work that is not a resource, such as a download, as a step of its own. With `action`, it counts as a change. */
export async function substep<T>(
  parent: Step,
  id: string,
  activity: string,
  work: (step: Step) => Promise<T>,
  action?: Change['action'],
): Promise<T> {
  const began = Date.now();
  parent.emit({ type: 'started', id, activity, action });
  try {
    const value = await work({ ...parent, id });
    parent.emit({ type: 'finished', id, outcome: action ? 'changed' : 'unchanged', ms: Date.now() - began });
    return value;
  } catch (error) {
    const outcome = error === parent.signal.reason ? 'interrupted' : 'failed';
    parent.emit({ type: 'finished', id, outcome, ms: Date.now() - began });
    throw error;
  }
}

const TRANSFER_REPORT_MS = 200;

/** Returns a function to call with the bytes moved so far, as often as is convenient. A total of 0 is unknown. */
export function transferReporter(step: Step, label: string, total = 0): (bytes: number, total?: number) => void {
  let reportedAt = 0;
  return (bytes, totalBytes = total) => {
    if (!(totalBytes > 0) || (bytes < totalBytes && Date.now() - reportedAt < TRANSFER_REPORT_MS)) return;
    reportedAt = Date.now();
    step.emit({ type: 'transfer', id: step.id, label, bytes: Math.min(bytes, totalBytes), totalBytes });
  };
}
