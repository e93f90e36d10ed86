import { afterAll, expect, test } from 'vitest';
import { launchway, scratch } from '../support/cli.ts';
import { TestCluster } from '../support/test-cluster.ts';

// Lokomotive's user waited 25 minutes for "exited with status 1", and could not rerun.

const cluster = new TestCluster('stuck');
afterAll(() => cluster.run('destroy', '--yes'));

test('the failing container is named with its last log lines, and a rerun finishes', { tags: 'full' }, async () => {
  await cluster.interrupt('apply', { id: 'runtime/cp-1' });
  await cluster.onNode('cp-1', 'systemd-run --unit squatter socat TCP-LISTEN:6443,fork,reuseaddr OPEN:/dev/null');

  const { status, result, events } = await cluster.run('apply', '--yes');
  expect(status).toBe(1);
  expect(result.findings[0]).toMatchObject({ code: 'container-crashing', subject: 'cp-1' });
  expect(result.findings[0].cause).toContain('kube-apiserver');
  expect(result.findings[0].evidence.at(-1)).toContain('address already in use');
  expect(events.find(({ outcome }) => outcome === 'failed').ms).toBeLessThan(120_000);
  const offline = await launchway(scratch(), ['doctor', '--from', result.archive]);
  expect(offline.result.findings[0]).toMatchObject({ code: 'container-crashing', reason: 'port-taken' });

  // Sooner than any wait gives up by itself.
  const hurried = await cluster.run('apply', '--yes', '--timeout', '10s');
  expect(hurried.status).toBe(1);
  expect([hurried.codes[0], hurried.codes.at(-1)]).toEqual(['container-crashing', 'timed-out']);

  await cluster.onNode('cp-1', 'systemctl stop squatter');
  await cluster.apply();
  await cluster.expectWhole();
});
