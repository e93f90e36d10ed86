import fc from 'fast-check';
import { expect, test } from 'vitest';
import { planText } from '../../src/cli/text.ts';
import { makePlan } from '../../src/engine/plan.ts';
import { outlineOf } from '../../src/engine/plan-outline.ts';

const WORKER = ['runtime', 'programs', 'kubelet'];
const CLUSTER = { name: 'demo', platform: 'hosts', version: '1.34.1', controlPlanes: 1, workers: 2, components: [] };

const create = (id) => ({ id, action: 'create', reason: `create ${id}` });
const newNode = (node, kinds = WORKER) => kinds.map((kind) => create(`${kind}/${node}`));
const planOf = (changes, more = {}) => ({ changes, unchecked: [], digest: 'abc', ...more });
const textOf = (plan, verbose = false) => planText(plan, (_, text) => text, verbose);
const subjectsOf = (changes) => outlineOf(planOf(changes)).rows.map(({ subject }) => subject);
const summaryOf = (...args) =>
  Object.fromEntries(outlineOf(planOf(...args)).summary.map(({ label, values }) => [label, values.join('; ')]));

test('a plan begins with a summary, and has one line for nodes with the same steps', () => {
  const changes = [
    ...newNode('cp-1', [...WORKER, 'control-plane']),
    ...newNode('w-1'),
    create('etcd'),
    ...newNode('w-2'),
  ];
  expect(textOf(planOf(changes, { cluster: { ...CLUSTER, components: ['traefik', 'httpbin'] } }))).toBe(
    `Cluster:     demo (platform hosts)
Kubernetes:  1.34.1
Nodes:       1 control plane node, 2 workers
Components:  traefik, httpbin
Restarts:    none expected
Data loss:   none expected

  + node cp-1       set up runtime, binaries, kubelet, control-plane
  + nodes w-1, w-2  set up runtime, binaries, kubelet
  + etcd            create etcd

11 changes (some share a line; --verbose lists each one). Plan digest: abc`,
  );
  for (const { id } of changes) expect(textOf(planOf(changes), true)).toContain(`+ ${id} `);
});

test('the summary of an upgrade shows both versions, each restart once, and each loss with its id', () => {
  const update = { action: 'update', reason: 'upgrade', restarts: 'kubelet on w-1' };
  const changes = [
    { id: 'programs/w-1', ...update },
    { id: 'kubelet/w-1', ...update },
    { id: 'node/w-3', action: 'delete', reason: 'remove', dataLoss: 'its volumes' },
  ];
  expect(summaryOf(changes, { cluster: { ...CLUSTER, runningVersion: '1.33.4' } })).toMatchObject({
    Kubernetes: '1.33.4 -> 1.34.1',
    Deletes: 'node/w-3',
    Restarts: 'kubelet on w-1',
    'Data loss': 'node/w-3 loses its volumes',
  });
});

test('the summary promises nothing that the plan does not show', () => {
  expect(summaryOf([{ id: 'volume/a', action: 'delete', reason: 'destroy' }])).toEqual({ Deletes: 'volume/a' });
  expect(summaryOf([{ id: 'kubelet/a', action: 'update', reason: 'drift' }])).not.toHaveProperty('Restarts');
  expect(summaryOf([create('state')], { unchecked: [{ id: 'etcd', reason: 'after state' }] })).toEqual({});
  const cluster = { name: 'theirs', platform: 'existing', components: ['web'] };
  expect(Object.keys(summaryOf([], { cluster }))).toEqual(['Cluster', 'Components', 'Restarts', 'Data loss']);
});

test('machines, disks, and other resources that share a name with a node keep their own lines', () => {
  const others = ['system/web', 'host/web', 'component/web', 'role/web'];
  expect(subjectsOf([...others.map(create), ...newNode('web')])).toEqual([...others, 'node web']);
});

test('updates are grouped only if they have the same reason, which is still shown', () => {
  const update = (node, reason) => ({ id: `images/${node}`, action: 'update', reason });
  const { rows } = outlineOf(planOf([update('a', 'load 1'), update('b', 'load 2'), update('c', 'load 1')]));
  expect(rows).toMatchObject([
    { subject: 'nodes a, c', reason: 'images: load 1' },
    { subject: 'images/b', reason: 'load 2' },
  ]);
});

test('what a change restarts is not part of the digest', () => {
  const digestOf = (more) => makePlan([{ ...create('etcd'), ...more }], [], {}).digest;
  expect(digestOf({ restarts: 'etcd on cp-1' })).toBe(digestOf({}));
});

test('no change is dropped, and none with a loss, a restart, details or a removal is ever hidden', () => {
  const sometimes = (value) => fc.constantFrom(undefined, undefined, undefined, value);
  const change = fc.record({
    id: fc
      .tuple(fc.constantFrom(...WORKER, 'etcd-member', 'system'), fc.nat(8))
      .map(([kind, node]) => `${kind}/w-${node}`),
    action: fc.constantFrom('create', 'create', 'update', 'update', 'replace', 'delete'),
    reason: fc.constantFrom('one', 'another'),
    dataLoss: sometimes('its data'),
    restarts: sometimes('kubelet'),
    details: sometimes(['+ line']),
  });
  fc.assert(
    fc.property(fc.uniqueArray(change, { selector: ({ id }) => id, size: 'max', maxLength: 40 }), (changes) => {
      const [{ rows }, text] = [outlineOf(planOf(changes)), textOf(planOf(changes))];
      const covered = rows.flatMap(({ subject, grouped }) => grouped?.map(({ id }) => id) ?? subject);
      expect(covered.sort()).toEqual(changes.map(({ id }) => id).sort());
      for (const { id, ...difference } of changes) {
        const { action, dataLoss, restarts, details } = difference;
        if (dataLoss || restarts || details || action === 'delete' || action === 'replace') {
          expect(rows).toContainEqual({ subject: id, ...difference });
        }
        if (dataLoss) expect(text).toMatch(new RegExp(`^  . ${id} .*\n +LOSES ${dataLoss}$`, 'm'));
      }
    }),
    { seed: 20270102, numRuns: 300 },
  );
});
