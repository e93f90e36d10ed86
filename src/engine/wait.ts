import { Failure, type Finding, finding, messageOf, NotYet } from './finding.ts';
import { timeoutSignal } from './signals.ts';
import { OutOfTime, type Step } from './step.ts';

export interface Diagnosis {
  findings: Finding[];
  /** The problem will not go away by itself, so the wait should end now. */
  isPermanent: boolean;
}

export type Diagnose = (step: Step) => Promise<Diagnosis>;

export interface Wait<T> {
  subject: string;
  /** Completes "waiting for ...". */
  awaited: string;
  /** Counted from the first NotYet, so slow work in a first attempt does not use it up. */
  seconds: number;
  intervalMs?: number;
  /** Tries once. Throws NotYet with the reason; any other error ends the wait. */
  probe(): Promise<T>;
  diagnose?: Diagnose;
  /** The probe does work that may be slow, so a timeout during its first attempt is not diagnosed. */
  isWork?: boolean;
}

const FIRST_DIAGNOSIS_MS = 10_000;
const DIAGNOSIS_INTERVAL_MS = 4_000;
const LAST_DIAGNOSIS_BUDGET_MS = 15_000;

export async function waitFor<T>(step: Step, wait: Wait<T>): Promise<T> {
  const began = Date.now();
  let since: number | undefined;
  let diagnoseAfterMs = FIRST_DIAGNOSIS_MS;
  let reason = 'no response yet';
  try {
    for (;;) {
      step.signal.throwIfAborted();
      try {
        return await wait.probe();
      } catch (error) {
        if (!(error instanceof NotYet)) throw error;
        if (error.message !== reason) {
          reason = error.message;
          step.emit({ type: 'waiting', id: step.id, awaited: wait.awaited, reason });
        }
      }
      since ??= Date.now();
      const waitedMs = Date.now() - since;
      if (waitedMs >= wait.seconds * 1000) throw await timeoutFailure(step, wait, reason, waitedMs);
      if (waitedMs >= diagnoseAfterMs) {
        const { findings, isPermanent } = await diagnose(step, wait);
        if (isPermanent) throw new Failure(...findings);
        diagnoseAfterMs = Date.now() - since + DIAGNOSIS_INTERVAL_MS;
      }
      await sleep(wait.intervalMs ?? 250, step.signal);
    }
  } catch (error) {
    if (!(error instanceof OutOfTime) || (since === undefined && (!wait.diagnose || wait.isWork))) throw error;
    const finalStep = { ...step, signal: timeoutSignal(LAST_DIAGNOSIS_BUDGET_MS) };
    throw await timeoutFailure(finalStep, wait, reason, Date.now() - began);
  }
}

async function timeoutFailure<T>(step: Step, wait: Wait<T>, reason: string, ms: number): Promise<Failure> {
  const { findings } = await diagnose(step, wait);
  return new Failure(
    ...findings,
    finding({
      code: 'wait-expired',
      subject: wait.subject,
      cause: `waited ${Math.round(ms / 1000)} s for ${wait.awaited}: ${reason}`,
      fix:
        findings.length > 0
          ? 'see the finding above'
          : "run `launchway doctor` to check the whole cluster, or read this run's log, which has every command",
    }),
  );
}

/** A diagnosis that fails must not hide the reason that the wait already has. */
async function diagnose<T>(step: Step, wait: Wait<T>): Promise<Diagnosis> {
  try {
    if (wait.diagnose) return await wait.diagnose(step);
  } catch (error) {
    step.emit({ type: 'detail', id: step.id, text: `could not diagnose: ${messageOf(error)}` });
  }
  return { findings: [], isPermanent: false };
}

/** Rejects with the signal's own reason, which `timers/promises` would wrap. */
export function sleep(ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = setTimeout(() => {
      signal.removeEventListener('abort', abort);
      resolve();
    }, ms);
    signal.addEventListener('abort', abort, { once: true });
  });
}
