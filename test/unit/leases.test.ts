import { expect, test } from 'vitest';
import { isHeldByPredecessor } from '../../src/kubeadm/control-plane/leases.ts';

const STARTED = Date.parse('2027-01-01T10:00:00Z');

test.each([
  ['an earlier process on the host', 'cp-1_8d1f', '2027-01-01T09:59:58.123456Z', true],
  ['the running process', 'cp-1_8d1f', '2027-01-01T10:00:01.000000Z', false],
  ['a host with a longer name', 'cp-10_8d1f', '2027-01-01T09:59:58.000000Z', false],
  ['nobody', '', '2027-01-01T09:59:58.000000Z', false],
  ['a holder that never renewed it', 'cp-1_8d1f', undefined, false],
])('a Lease that is held by %s', (_holder, holderIdentity, renewTime, isReleased) => {
  expect(isHeldByPredecessor({ spec: { holderIdentity, renewTime } }, 'cp-1', STARTED)).toBe(isReleased);
});

test('a Lease is kept if the start of the process is unknown', () => {
  const spec = { holderIdentity: 'cp-1_8d1f', renewTime: '2027-01-01T09:59:58.000000Z' };
  expect(isHeldByPredecessor({ spec }, 'cp-1', Number.NaN)).toBe(false);
});
