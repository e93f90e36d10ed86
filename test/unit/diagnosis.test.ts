import { expect, test } from 'vitest';
import { judgeNode } from '../../src/diagnosis/node-rules.ts';
import { judgePod } from '../../src/diagnosis/pod-rules.ts';

const node = ({ containerd = 'active', kubeletRestarts = 0, restarts = [0, 0] }) => ({
  node: 'cp-1',
  units: [
    { name: 'containerd', state: containerd, restarts: 0, log: ['containerd says'] },
    { name: 'kubelet', state: 'active', restarts: kubeletRestarts, log: ['kubelet says'] },
  ],
  containers: ['etcd', 'kube-apiserver'].map((name, index) => ({
    name,
    restarts: restarts[index],
    log: [`${name} says`],
  })),
});
const verdict = ({ hopeless, findings: [{ code, evidence }] }) => [hopeless, code, ...evidence];

test.each([
  [
    'a failed runtime, over all above it',
    {},
    { containerd: 'failed', restarts: [5, 5] },
    [true, 'unit-failing', 'containerd says'],
  ],
  ['a kubelet that keeps exiting', {}, { kubeletRestarts: 2 }, [true, 'unit-failing', 'kubelet says']],
  [
    'the container that loops, over one that runs',
    {},
    { restarts: [0, 2] },
    [true, 'container-crashing', 'kube-apiserver says'],
  ],
  ['etcd, when both loop', {}, { restarts: [2, 2] }, [true, 'container-crashing', 'etcd says']],
  [
    'old restarts, without giving up',
    { restarts: [0, 7] },
    { restarts: [0, 7] },
    [false, 'container-crashing', 'kube-apiserver says'],
  ],
  [
    'the kubelet, for a container that never started',
    {},
    { restarts: [] },
    [false, 'container-not-started', 'kubelet says'],
  ],
])('a node is diagnosed by %s', (_, first, now, expected) => {
  expect(verdict(judgeNode(node(first), node(now)))).toEqual(expected);
});

test.each([
  [{ state: { waiting: { reason: 'ImagePullBackOff' } } }, [true, 'image-missing', 'Failed: event']],
  [
    { state: { waiting: {} }, restartCount: 3, lastState: { terminated: { exitCode: 1 } } },
    [true, 'container-crashing', 'log'],
  ],
  [
    { state: { waiting: {} }, restartCount: 1, lastState: { terminated: { exitCode: 1 } } },
    [false, 'container-crashing', 'log'],
  ],
  [
    { state: { running: {} }, restartCount: 9, lastState: { terminated: { exitCode: 1 } } },
    [false, 'pod-not-ready', 'Failed: event', 'log'],
  ],
])('a pod whose container is %j', (container, expected) => {
  const pod = {
    metadata: { name: 'dns' },
    spec: {},
    status: { phase: 'Running', containerStatuses: [container] },
  };
  expect(verdict(judgePod({ pod, warnings: [{ reason: 'Failed', message: 'event' }], log: ['log'] }))).toEqual(
    expected,
  );
});
