import { expect, test } from 'vitest';
import { SIGNATURES } from '../../src/diagnosis/signatures/catalogue.ts';
import { ChangeLog, describeChanged } from '../../src/engine/changed.ts';
import { converge } from '../../src/engine/execute.ts';
import { diffLines, flattened } from '../../src/engine/setting-diff.ts';
import { describeDestroyed, describeWorking } from '../../src/run/outcome.ts';
import { quietStep } from '../support/cli.ts';

test('a run that fails or is interrupted lists what it removed, and what it left half done', async () => {
  const stopper = new AbortController();
  const step = quietStep(stopper.signal);
  const resource = (id, action, needs, reconcile) => ({
    id,
    needs,
    observe: async () => true,
    diff: () => action && { action, reason: id },
    reconcile,
  });
  const interrupt = () => {
    stopper.abort(new Error('Ctrl-C'));
    stopper.signal.throwIfAborted();
  };
  await converge(
    [
      resource('in-place', undefined, []),
      resource('node/a', 'delete', [], async () => {}),
      resource('component/b', 'update', ['node/a'], () => Promise.reject(new Error('no'))),
      resource('component/c', 'create', ['component/b'], async () => {}),
      resource('etcd', 'replace', ['node/a'], () => new Promise((resolve) => setImmediate(resolve)).then(interrupt)),
    ],
    { permit() {} },
    step,
  );
  const log = new ChangeLog();
  for (const event of step.events) log.take(event);
  expect(describeChanged(log.changed)).toEqual([
    'This run removed: node/a.',
    'This run may have partly replaced: etcd.',
    'This run may have partly changed: component/b.',
  ]);
  expect(describeChanged([])).toEqual(['Nothing was changed.']);
});

test('destroy says that nothing is left only if it removed something, searched everywhere and kept nothing', () => {
  const say = (fields) => describeDestroyed({ name: 'dev', changes: 2, findings: [], ...fields }).join(' ');
  expect(say({})).toBe('Removed 2 resources. Nothing that Launchway created is left.');
  expect(say({ changes: 0 })).toBe('No cluster named dev was found, so nothing was removed.');
  expect(say({ left: ['a backup'] })).toBe('Removed 2 resources. Left: a backup.');
  expect(say({ findings: [{}] })).not.toContain('Nothing');
});

test('only a cluster that was seen to work is said to', () => {
  expect(describeWorking({})).not.toContain('works');
  expect(describeWorking({ verified: { nodes: 2, components: 0 } })).toContain('both nodes are Ready');
  expect(describeWorking({ verified: { nodes: 3, components: 2 } })).toBe(
    'The cluster works: all 3 nodes are Ready, a pod on each reached a Service by name, and 2 components are ready',
  );
});

test('settings are compared by path, and pools by name', () => {
  const before = {
    api: { audit: { keepDays: 7 } },
    workers: [
      { name: 'a', count: 1 },
      { name: 'b', count: 1 },
    ],
  };
  const after = {
    api: { extraNames: ['x', 'y'] },
    workers: [
      { name: 'b', count: 2 },
      { name: 'a', count: 1 },
    ],
  };
  expect(diffLines(flattened(before), flattened(after), (key, value) => `${key}: ${value}`)).toEqual([
    '- api.audit.keepDays: 7',
    '+ api.extraNames: [x, y]',
    '- workers[b].count: 1',
    '+ workers[b].count: 2',
  ]);
});

test('no fix advises a reset, since a log may be of a cluster that still has its data', () => {
  const advice = SIGNATURES.flatMap(({ fix, candidates = [] }) => [fix, ...candidates.map(({ check }) => check)]);
  expect(advice.length).toBeGreaterThan(100);
  expect(advice.filter((text) => /kubeadm reset|\breset (the|any|that) (node|host|cluster)/.test(text))).toEqual([]);
});
