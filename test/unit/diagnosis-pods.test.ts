import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CAUSE_UNKNOWN, diagnose } from '../../src/diagnosis/diagnose.ts';
import { evidenceSchema } from '../../src/diagnosis/evidence.ts';
import { mergeFindings } from '../../src/diagnosis/merge-findings.ts';

const HEALTHY = JSON.parse(readFileSync('test/fixtures/format-1/evidence.json', 'utf8'));
const WEEK = 7 * 86_400;
const ago = (seconds) => new Date(HEALTHY.takenAt - seconds * 1000).toISOString();

const container = (fields) => ({ name: 'app', image: 'app:1', ready: false, restartCount: 0, ...fields });
const RUNNING = container({ ready: true });
const ended = (exitCode, reason) => ({ terminated: { exitCode, reason, finishedAt: ago(5) } });
const waiting = (reason, message) => container({ state: { waiting: { reason, message } } });
const looping = (reason = 'Error') => ({
  ...waiting('CrashLoopBackOff'),
  restartCount: 9,
  lastState: ended(137, reason),
});
const unscheduled = (reason, message) => ({
  phase: 'Pending',
  conditions: [{ type: 'PodScheduled', status: 'False', reason, message }],
});

const pod = (status, { age = WEEK, name = 'web', ...spec } = {}) => ({
  metadata: { name, namespace: 'shop', uid: name, creationTimestamp: ago(age) },
  spec: { nodeName: 'general-1', containers: [], ...spec },
  status: { phase: 'Running', ...status },
});

const findingsFor = (pods, logs) => diagnose(evidenceSchema.parse({ ...HEALTHY, api: { ...HEALTHY.api, pods, logs } }));

test.each([
  [
    'an init container that succeeded at its third try',
    pod({
      conditions: [{ type: 'Ready', status: 'True' }],
      initContainerStatuses: [container({ ready: true, restartCount: 2, state: ended(0) })],
      containerStatuses: [RUNNING],
    }),
    '',
  ],
  [
    'a Job of which one container has finished',
    pod({ containerStatuses: [container({ state: ended(0) }), RUNNING] }, { restartPolicy: 'Never' }),
    '',
  ],
  [
    'a server that keeps finishing',
    pod({ containerStatuses: [container({ restartCount: 4, state: ended(0) })] }),
    'error container-crashing',
  ],
  [
    'a new pod that is too large for the only worker',
    pod(unscheduled('Unschedulable', '1 Insufficient cpu, 3 node(s) had untolerated taint(s)'), { age: 1 }),
    'error pod-unschedulable',
  ],
  ...[
    ['services have not yet been read at least once, cannot construct envvars', 'warning pod-not-ready'],
    ['secret "login" not found', 'error pod-not-ready'],
  ].map(([message, expected]) => [
    message,
    pod({ phase: 'Pending', containerStatuses: [waiting('CreateContainerConfigError', message)] }, { age: 20 }),
    expected,
  ]),
  ['a pod behind a scheduling gate', pod(unscheduled('SchedulingGated')), ''],
  [
    'a new pod that waits for the old one to go',
    pod(unscheduled('Unschedulable', "1 node(s) didn't match pod anti-affinity rules"), { age: 1 }),
    'warning pod-unschedulable',
  ],
  [
    'a pod long since failed',
    pod({ phase: 'Failed', containerStatuses: [waiting('ImagePullBackOff')] }),
    'warning image-missing',
  ],
  [
    'a pull that is told to wait',
    pod({ phase: 'Pending', containerStatuses: [waiting('ErrImagePull', 'pull QPS exceeded')] }, { age: 3 }),
    'warning image-missing',
  ],
  [
    'a long pull',
    pod({ phase: 'Pending', containerStatuses: [waiting('ContainerCreating')] }, { age: 600 }),
    'warning pod-not-ready',
  ],
  [
    'an endless one',
    pod({ phase: 'Pending', containerStatuses: [waiting('ContainerCreating')] }),
    'error pod-not-ready',
  ],
  [
    'a second container that is killed',
    pod({ containerStatuses: [container(), looping('OOMKilled')] }),
    'error out-of-memory',
  ],
])('%s', (_, subject, expected) => {
  expect(
    findingsFor([subject])
      .map(({ severity, code }) => `${severity} ${code}`)
      .join(),
  ).toBe(expected);
});

test('a pull error that no rule knows is not put down to the name', () => {
  const [found] = findingsFor([pod({ containerStatuses: [waiting('ImagePullBackOff', 'the moon is full')] })]);
  expect(found.evidence).toEqual([CAUSE_UNKNOWN, 'the moon is full']);
  expect(found.fix).not.toContain('name');
});

test("an application's log is not answered with advice for the cluster", () => {
  const logs = { 'shop/web': ['listen tcp :8080: bind: address already in use'] };
  expect(findingsFor([pod({ containerStatuses: [looping()] })], logs)).toMatchObject([
    { reason: 'port-taken', fix: expect.stringContaining('kubectl -n shop logs') },
  ]);
});

test('the pods of one workload are told once, and those of another apart', () => {
  const names = ['web-7d9f8b6c5d-x2k4p', 'web-7d9f8b6c5d-q8n7z', 'db-0', 'db-1', 'bank'];
  const folded = mergeFindings(findingsFor(names.map((name) => pod({ containerStatuses: [looping()] }, { name }))));
  expect(folded.map(({ subjects }) => subjects?.length ?? 1)).toEqual([2, 2, 1]);
});

const NO_SECRET = 'MountVolume.SetUp failed for volume "login" : secret "login" not found';
const event = (reason, message, age) => ({ involvedObject: { uid: 'web' }, reason, message, lastTimestamp: ago(age) });
const withEvents = (api) => diagnose(evidenceSchema.parse({ ...HEALTHY, api: { ...HEALTHY.api, ...api } }));
const CREATING = { phase: 'Pending', containerStatuses: [waiting('ContainerCreating')] };
const SANDBOX_READY = { type: 'PodReadyToStartContainers', status: 'True', lastTransitionTime: ago(100) };

test.each([
  ['the pod has been scheduled', CREATING, [event('FailedScheduling', '3 node(s) had untolerated taint(s)', 5)]],
  ['a pull has begun', CREATING, [event('FailedMount', NO_SECRET, 200), event('Pulling', 'Pulling image', 200)]],
  ['the sandbox is ready', { ...CREATING, conditions: [SANDBOX_READY] }, [event('FailedMount', NO_SECRET, 200)]],
  ['the kubelet has stopped repeating it', CREATING, [event('FailedMount', NO_SECRET, 700)]],
  [
    'the container has started',
    { containerStatuses: [container({ state: { running: { startedAt: ago(150) } } })] },
    [event('FailedMount', NO_SECRET, 200)],
  ],
])('a Warning event is not the present fault once %s', (_, status, events) => {
  const pods = [pod(status, { age: 900 })];
  expect(withEvents({ pods, events })).toEqual(withEvents({ pods, events: [] }));
});

test('a Warning event that came after the last progress is the present fault', () => {
  const events = [event('Pulling', 'Pulling image', 300), event('FailedMount', NO_SECRET, 100)];
  expect(withEvents({ pods: [pod(CREATING, { age: 900 })], events })).toMatchObject([
    { severity: 'error', evidence: expect.arrayContaining([`FailedMount: ${NO_SECRET}`]) },
  ]);
});

test("a PVC's events from before its StorageClass existed are not the present fault", () => {
  const metadata = (name, age) => ({ name, uid: name, creationTimestamp: ago(age) });
  const findingsAfter = (age) =>
    withEvents({
      claims: [{ metadata: metadata('web', 60), spec: { storageClassName: 'fast' }, status: { phase: 'Pending' } }],
      storageClasses: [{ metadata: metadata('fast', 30), provisioner: 'example.test/fast' }],
      events: [event('ProvisioningFailed', 'no volume was made', age)],
    });
  expect(findingsAfter(40)).toMatchObject([{ code: 'claim-unbound', severity: 'warning' }]);
  expect(findingsAfter(20)).toMatchObject([{ code: 'claim-unbound', severity: 'error' }]);
});

test.each([
  [
    'has no manifest for it',
    waiting(
      'ErrImagePull',
      'rpc error: code = NotFound desc = failed to pull and unpack image "app:1": no match for platform in manifest: not found',
    ),
    [],
  ],
  ['is for one other', container({ state: ended(255, 'Error') }), ['exec /usr/local/bin/gunicorn: exec format error']],
])("an image that lacks the node's architecture is named at first sight, if it %s", (_, status, log) => {
  expect(findingsFor([pod({ containerStatuses: [status] }, { age: 5 })], { 'shop/web': log })).toMatchObject([
    {
      severity: 'error',
      reason: 'architecture-mismatch',
      cause: expect.stringMatching(/app:1.*architecture/),
      fix: expect.stringContaining('multi-architecture'),
    },
  ]);
});

test('a killed container with a memory limit is put down to that limit, unless a probe has failed', () => {
  const containers = [{ name: 'app', resources: { limits: { memory: '24Mi' } } }];
  const pods = [pod({ containerStatuses: [looping('Error')] }, { containers })];
  expect(withEvents({ pods })).toMatchObject([
    { code: 'out-of-memory', cause: expect.stringContaining('probably for using more memory than its limit of 24Mi') },
  ]);
  const events = [event('Unhealthy', 'Liveness probe failed: timeout', 10)];
  expect(withEvents({ pods, events })).toMatchObject([{ code: 'container-crashing' }]);
});
