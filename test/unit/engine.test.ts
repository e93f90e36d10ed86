import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { converge, reconcileOnce } from '../../src/engine/execute.ts';
import { Failure, finding, NotYet } from '../../src/engine/finding.ts';
import { inDependencyOrder } from '../../src/engine/graph.ts';
import { assess } from '../../src/engine/plan.ts';
import { timeoutSignal } from '../../src/engine/signals.ts';
import { OutOfTime } from '../../src/engine/step.ts';
import { waitFor } from '../../src/engine/wait.ts';
import { agree } from '../../src/run/consent.ts';
import { quietStep } from '../support/cli.ts';

const resource = (id, overrides = {}) => ({
  id,
  needs: [],
  observe: async () => 'there',
  diff: (seen) => (seen ? undefined : { action: 'create', reason: 'absent' }),
  reconcile: async () => {},
  ...overrides,
});
const absent = { observe: async () => undefined };
const silent = { observe: () => Promise.reject(new NotYet('no answer')) };
const cause = finding({ code: 'root', subject: 'node', cause: 'it crashes', fix: 'mend it' });

test('a resource that is reconciled inside another can ask for a new plan', async () => {
  const inner = resource('inner', { ...absent, reconcile: async () => 'replan' });
  const outer = resource('outer', { ...absent, reconcile: (_seen, step) => reconcileOnce(inner, step) });
  expect(await converge([outer], { permit() {} }, quietStep())).toMatchObject({ needsReplan: true });
});

test('a timeout fires after a garbage collection, and takes a listener for every node', async () => {
  setFlagsFromString('--expose-gc');
  const signal = timeoutSignal(500, new AbortController().signal);
  const warn = vi.spyOn(process, 'emitWarning');
  const fired = Promise.all(Array.from({ length: 20 }, () => once(signal, 'abort')));
  await setImmediate();
  runInNewContext('gc')();
  await fired;
  expect(signal.reason.name).toBe('TimeoutError');
  expect(warn).not.toHaveBeenCalled();
});

test('a graph with a cycle, an unknown need or a repeated id is rejected', () => {
  expect(() => inDependencyOrder([resource('a', { needs: ['b'] }), resource('b', { needs: ['a'] })])).toThrow(
    'cycle: a, b',
  );
  expect(() => inDependencyOrder([resource('a', { needs: ['b'] })])).toThrow('not in the graph');
  expect(() => inDependencyOrder([resource('a'), resource('a')])).toThrow('same id');
});

test('a resource starts when its own needs are met, without waiting for a slow neighbour', async () => {
  let release;
  const slow = resource('slow', {
    ...absent,
    reconcile: () => new Promise((resolve) => (release = resolve)),
  });
  const third = resource('third', { ...absent, needs: ['second'], reconcile: async () => release() });
  const graph = [slow, resource('first'), resource('second', { needs: ['first'] }), third];
  expect(await converge(graph, { permit() {} }, quietStep())).toEqual({ changes: 2, findings: [], unfinished: [] });
});

describe('a plan', () => {
  test('takes what is inside a missing thing as missing, and puts off what it cannot see behind one', async () => {
    const graph = [
      resource('node', absent),
      resource('unit', { ...silent, needs: ['node'], inside: 'node' }),
      resource('addon', { ...silent, needs: ['unit'] }),
    ];
    const { plan, failures } = await assess(graph, {}, quietStep());
    expect(plan.changes.map(({ id }) => id)).toEqual(['node', 'unit']);
    expect(plan.unchecked).toEqual([{ id: 'addon', reason: 'after node' }]);
    expect(failures).toEqual([]);
  });

  test('reports silence that nothing accounts for, and plans no change for it', async () => {
    const { plan, failures } = await assess([resource('api', silent)], {}, quietStep());
    expect(plan.changes).toEqual([]);
    expect(failures).toMatchObject([{ code: 'not-answering', subject: 'api' }]);
  });

  test('has a digest that follows both the changes and what is wanted', async () => {
    const digest = async (overrides, desired) =>
      (await assess([resource('a', overrides)], desired, quietStep())).plan.digest;
    const digests = [await digest(absent, 1), await digest(absent, 1), await digest(absent, 2), await digest({}, 1)];
    expect(digests.map((each) => each === digests[0])).toEqual([true, true, false, false]);
  });
});

describe('consent', () => {
  const graph = [resource('a', absent), resource('b', { needs: ['a'] }), resource('c')];
  const permitOf = async (consent, resources = graph) =>
    (await agree(await assess(resources, {}, quietStep()), consent, quietStep())).permit;

  test('to a plan covers what follows from it, and nothing beside it', async () => {
    const permit = await permitOf({ confirm: () => true });
    expect(() => permit({ id: 'b', reason: 'drift' })).not.toThrow();
    expect(() => permit({ id: 'c', reason: 'drift' })).toThrow('not in the plan');
  });

  test('is not assumed from a plan that was empty, or from a no', async () => {
    const permit = await permitOf({ confirm: () => true }, [resource('api', silent)]);
    expect(() => permit({ id: 'api', reason: 'drift' })).toThrow('not in the plan');
    await expect(permitOf({ confirm: () => false })).rejects.toThrow('not confirmed');
  });

  test('to a loss goes by id, also for one that shows only during the run', async () => {
    const permit = await permitOf({ allowDataLoss: ['a'] });
    expect(() => permit({ id: 'a', reason: 'gone', dataLoss: 'all' })).not.toThrow();
    expect(() => permit({ id: 'b', reason: 'gone', dataLoss: 'all' })).toThrow(
      expect.objectContaining({
        message: 'b: the change was refused because it would lose all',
        findings: [expect.objectContaining({ evidence: ['planned change: gone'] })],
      }),
    );
  });
});

describe('a wait', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  async function failureOf(overrides, step = quietStep()) {
    const began = Date.now();
    const wait = { subject: 'node', awaited: 'the API', seconds: 300, probe: silent.observe, ...overrides };
    const ended = waitFor(step, wait).catch((error) => ({ error, seconds: (Date.now() - began) / 1000 }));
    await vi.runAllTimersAsync();
    return ended;
  }

  test('ends with its last reason, which it tells once and not at every try', async () => {
    const step = quietStep();
    const { error, seconds } = await failureOf({ diagnose: () => Promise.reject(new Error('also down')) }, step);
    expect(seconds).toBe(300);
    expect(error.findings).toMatchObject([{ code: 'wait-expired', cause: 'waited 300 s for the API: no answer' }]);
    expect(step.events.filter(({ type }) => type === 'waiting')).toHaveLength(1);
  });

  test('ends early when the cause cannot heal', async () => {
    const { error, seconds } = await failureOf({
      diagnose: async () => ({ findings: [cause], isPermanent: true }),
    });
    expect([seconds, error.findings]).toEqual([10, [cause]]);
  });

  test('does not retry a permanent error', async () => {
    const { error, seconds } = await failureOf({ probe: () => Promise.reject(new Failure(cause)) });
    expect([seconds, error.findings]).toEqual([0, [cause]]);
  });

  test('still diagnoses when the whole run is out of time', async () => {
    const stopper = new AbortController();
    setTimeout(() => stopper.abort(new OutOfTime(2000)), 2000);
    const diagnose = async ({ signal }) => ({ findings: signal.aborted ? [] : [cause], isPermanent: false });
    const { error, seconds } = await failureOf({ diagnose }, quietStep(stopper.signal));
    expect([seconds, error.findings.map(({ code }) => code)]).toEqual([2, ['root', 'wait-expired']]);
  });
});
