import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { checksOf } from '../../src/diagnosis/checks.ts';
import { CAUSE_UNKNOWN, diagnose } from '../../src/diagnosis/diagnose.ts';
import { evidenceSchema } from '../../src/diagnosis/evidence.ts';
import { mergeFindings } from '../../src/diagnosis/merge-findings.ts';
import { writeSupportBundle } from '../../src/diagnosis/support-bundle.ts';
import { focusOn, watch } from '../../src/diagnosis/watch.ts';
import { execute, launchway, MAIN, quietStep, scratch } from '../support/cli.ts';

// Faults are written into the evidence of a healthy cluster, which has the nodes cp-1 and general-1.

const HEALTHY = evidenceSchema.parse(JSON.parse(readFileSync('test/fixtures/format-1/evidence.json', 'utf8')));

function evidenceWith(...faults) {
  const evidence = structuredClone(HEALTHY);
  for (const fault of faults) fault(evidence);
  return evidence;
}

const summary = (evidence) =>
  diagnose(evidence).map(
    ({ code, subject, symptomOf, severity }) =>
      `${symptomOf ? '> ' : ''}${severity === 'warning' ? '? ' : ''}${code} ${subject}`,
  );

const answer =
  (node, question, edit) =>
  ({ nodes }) => {
    nodes[node].answers[question] = edit(nodes[node].answers[question], Number(nodes[node].answers.clock[0]));
  };
const without = (text) => (lines) => lines.filter((line) => !line.includes(text));
const stopped = (node, unit) =>
  answer(node, `unit ${unit}`, () => ['LoadState=loaded', 'ActiveState=inactive', 'NRestarts=0']);
const notReady =
  (node) =>
  ({ api }) => {
    const object = api.nodes.find(({ metadata }) => metadata.name === node);
    object.metadata.creationTimestamp = '2020-01-01T00:00:00Z';
    object.status.conditions = [{ type: 'Ready', status: 'Unknown', message: 'Kubelet stopped posting node status.' }];
  };
const crashed =
  (name, restarts, lastLine, secondsAgo = 1) =>
  (evidence) => {
    answer('cp-1', 'processes', without(name))(evidence);
    answer('cp-1', 'listeners', without(`"${name}"`))(evidence);
    answer('cp-1', `log ${name}`, (_, now) => [
      `${now - secondsAgo} /var/log/pods/x/${name}/${restarts}.log`,
      lastLine,
    ])(evidence);
    delete evidence.nodes['cp-1'][name === 'etcd' ? 'etcd' : 'apiServer'];
    delete evidence.api;
  };

test('evidence of format 1 opens, and a healthy cluster gives no finding', () => {
  expect(diagnose(HEALTHY)).toEqual([]);
});

test('a cause is followed by its symptoms, down a chain', () => {
  const evidence = evidenceWith(
    answer('cp-1', 'certificates', without('etcd/server')),
    crashed('etcd', 4, 'gave up'),
    crashed('kube-apiserver', 3, 'gave up'),
  );
  expect(summary(evidence)).toEqual([
    'certificate-missing cp-1',
    '> container-crashing cp-1',
    '> etcd-quorum-lost cp-1',
    '> container-crashing cp-1',
  ]);
});

test("one node's fault does not explain another's", () => {
  const faults = [
    stopped('general-1', 'containerd'),
    stopped('general-1', 'kubelet'),
    answer('general-1', 'processes', () => []),
    notReady('general-1'),
  ];
  expect(summary(evidenceWith(...faults, answer('cp-1', 'routes', without('via'))))).toEqual([
    'unit-failing general-1',
    '> unit-failing general-1',
    '> node-not-ready general-1',
    'route-missing cp-1',
  ]);
});

test('a crash is named by its log, and with no rule for that the finding says so', () => {
  const [known] = diagnose(evidenceWith(crashed('kube-apiserver', 3, 'Error: unknown flag: --colour')));
  expect(known).toMatchObject({
    code: 'container-crashing',
    reason: 'flag-invalid',
    cause: expect.stringContaining('--colour'),
  });
  const [unknown] = diagnose(evidenceWith(crashed('kube-apiserver', 3, 'the moon is full')));
  expect(unknown.evidence).toEqual([CAUSE_UNKNOWN, 'the moon is full']);
});

test('what a run has stopped for the moment is no fault', () => {
  expect(
    summary(
      evidenceWith(
        stopped('cp-1', 'kubelet'),
        answer('cp-1', 'lock', () => ['held']),
      ),
    ),
  ).toEqual([]);
});

test("when all the nodes' clocks agree, it is this machine's that is named", () => {
  const ahead = (node) => answer(node, 'clock', (_, now) => [String(now + 3600)]);
  expect(summary(evidenceWith(ahead('general-1')))).toEqual(['clock-skew general-1']);
  expect(summary(evidenceWith(ahead('general-1'), ahead('cp-1')))).toEqual(['clock-skew this machine']);
  const slightly = (node) => answer(node, 'clock', (_, now) => [String(now + 90)]);
  expect(summary(evidenceWith(slightly('general-1')))).toEqual(['clock-skew general-1']);
  expect(summary(evidenceWith(slightly('general-1'), slightly('cp-1')))).toEqual(['? clock-skew this machine']);
});

test('the same cause on 50 nodes is shown once, with its symptoms once', () => {
  const told = (code, subject, more = {}) => ({
    code,
    severity: 'error',
    subject,
    cause: `${code} (${subject.length})`,
    evidence: [],
    fix: '',
    ...more,
  });
  const names = Array.from({ length: 50 }, (_, index) => `w-${index}`);
  const folded = mergeFindings([
    ...names.flatMap((name) => [told('disk-full', name), told('node-not-ready', name, { symptomOf: 'disk-full' })]),
    told('clock-skew', 'w-3'),
  ]);
  expect(folded).toMatchObject([
    { code: 'disk-full', subject: 'w-0, w-1, w-2 and 47 more', subjects: names },
    { code: 'node-not-ready', symptomOf: 'disk-full', subjects: names },
    { code: 'clock-skew', subject: 'w-3' },
  ]);
  expect(mergeFindings(folded)).toEqual(folded);
});

test('no rule breaks on answers that are missing or garbled', () => {
  const questions = Object.keys(HEALTHY.nodes['cp-1'].answers);
  const garbling = fc.tuple(
    fc.constantFrom('cp-1', 'general-1'),
    fc.constantFrom(...questions),
    fc.array(fc.string(), { maxLength: 3 }),
  );
  fc.assert(
    fc.property(fc.array(garbling, { maxLength: 8 }), (garblings) => {
      const findings = diagnose(
        evidenceWith(
          ...garblings.map(
            ([node, question, lines]) =>
              ({ nodes }) =>
                (nodes[node].answers[question] = lines),
          ),
        ),
      );
      expect(findings.filter(({ cause, fix }) => !cause || !fix || /undefined|NaN/.test(cause))).toEqual([]);
    }),
    { seed: 4, numRuns: 150 },
  );
});

test('a check that could not be made is skipped, and not passed', () => {
  const outcomes = checksOf(evidenceWith(crashed('kube-apiserver', 3, 'gave up'))).map(({ outcome }) => outcome);
  expect(outcomes.slice(0, 4)).toEqual(['skipped', 'passed', 'failed', 'passed']);
  expect(checksOf(evidenceWith(({ api }) => delete api.pods))[5].outcome).toBe('skipped');
  expect(new Set(outcomes.slice(5))).toEqual(new Set(['skipped']));
});

const BAD_FLAG = 'Error: unknown flag: --colour';
test.each([
  ['at once, for a bad flag during the wait', [crashed('kube-apiserver', 1, BAD_FLAG)], [true]],
  ['never, for one from before the wait', Array(2).fill(crashed('kube-apiserver', 7, BAD_FLAG, 20)), [false, false]],
  [
    'after two more restarts',
    [3, 4, 5].map((restarts) => crashed('kube-apiserver', restarts, 'gave up')),
    [false, false, true],
  ],
  ['on the second sight of a stopped unit', Array(2).fill(stopped('cp-1', 'kubelet')), [false, true]],
  ['never, for a fault elsewhere', Array(2).fill(stopped('general-1', 'kubelet')), [false, false]],
])('a wait gives up %s', async (_, faults, expected) => {
  vi.useFakeTimers();
  const looks = faults.map((fault) => evidenceWith(fault));
  const look = watch({ collect: async () => looks.shift() }, focusOn('cp-1', 'kube-apiserver'));
  vi.advanceTimersByTime(10_000);
  const isPermanent = [];
  while (looks.length > 0) isPermanent.push((await look(quietStep())).isPermanent);
  vi.useRealTimers();
  expect(isPermanent).toEqual(expected);
});

test('doctor reads an archive or a log with no cluster file, and refuses other files by name', async () => {
  const folder = scratch();
  const run = (...args) => launchway(folder, ['doctor', ...args]);
  await writeSupportBundle(join(folder, 'sick.tar.gz'), evidenceWith(stopped('cp-1', 'containerd')), {});
  await writeSupportBundle(join(folder, 'newer.tar.gz'), { ...HEALTHY, formatVersion: 2 }, {});
  writeFileSync(join(folder, 'notes.txt'), 'all is well\n');
  expect(await run('--from', 'sick.tar.gz')).toMatchObject({ status: 1, codes: ['unit-failing'] });
  writeFileSync(join(folder, 'sick.tar'), gunzipSync(readFileSync(join(folder, 'sick.tar.gz'))));
  expect(await run('--from', 'sick.tar')).toMatchObject({ status: 1, codes: ['unit-failing'] });
  const reported = [{ code: 'download-failed', severity: 'error', subject: 'a', cause: 'b', evidence: [], fix: 'c' }];
  await writeSupportBundle(join(folder, 'failed.tar.gz'), { ...HEALTHY, reported }, {});
  expect(await run('--from', 'failed.tar.gz')).toMatchObject({ status: 1, codes: ['download-failed'] });
  expect(await run('--log', 'notes.txt')).toMatchObject({ status: 0, codes: [] });
  for (const args of [
    ['--from', 'notes.txt'],
    ['--from', 'newer.tar.gz'],
    ['--from', '.'],
    ['--log', 'sick.tar.gz'],
    ['--log', 'absent'],
  ]) {
    expect(await run(...args), args.join()).toMatchObject({ status: 2, codes: ['file-unreadable'] });
  }
  const input =
    'pull https://bot:hunter22@registry.example.com/v2: toomanyrequests: You have reached your pull rate limit\r\n';
  const piped = await execute([process.execPath, MAIN, 'doctor', '--log', '-'], { cwd: folder, input });
  expect(piped).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/registry-rate-limited[^]*bot:\[redacted\]@/),
  });
});

test('a cause that is seen directly is never put down to another fault', () => {
  const full = answer('cp-1', 'disks', () => ['0 1000000 900000 /var/log']);
  const faults = [answer('cp-1', 'routes', without('via')), crashed('kube-apiserver', 3, 'Error: unknown flag: --x')];
  expect(summary(evidenceWith(full, ...faults))).toEqual([
    'disk-full cp-1',
    'container-crashing cp-1',
    'route-missing cp-1',
  ]);
});

test("a socket that ss shows without an owner is not another's while the right program runs", () => {
  const evidence = structuredClone(HEALTHY);
  const { answers } = evidence.nodes['cp-1'];
  answers.listeners = answers.listeners.map((line) => line.replace(/users:\(\("kubelet".*/, ''));
  expect(diagnose(evidence)).toEqual([]);
  answers.processes = answers.processes.filter((line) => !line.includes('kubelet'));
  expect(diagnose(evidence)).toMatchObject([{ code: 'port-taken', subject: 'cp-1' }]);
});
