import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { engineContents, eventually, NOTHING, TestCluster, workers } from '../support/test-cluster.ts';

const cluster = new TestCluster('kill', workers(1));
cluster.options = { env: { STARTED_BY: 'the interruption test' } };
afterAll(() => cluster.run('destroy', '--yes'));

/** What the run started and is still alive, bar the engine's monitors of containers that are meant to stay. */
function descendants() {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const isOurs = readFileSync(`/proc/${pid}/environ`, 'utf8').includes('STARTED_BY=the interruption test');
      const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
      return isOurs && !/^\S*conmon /.test(command) ? [command] : [];
    } catch {
      return [];
    }
  });
}

test('an apply that is killed again and again finishes, with the keys that it first made', async () => {
  await cluster.interrupt('apply', { id: 'volume/' });
  const { keys } = cluster.state;

  await Promise.all([
    eventually(() => descendants().join(), 60).toContain('podman exec'),
    cluster.interrupt('apply', { type: 'transfer', id: 'kubernetes-image', delayMs: 1000 }),
  ]);
  await eventually(descendants, 5).toEqual([]);

  const { result, stoppedInMs } = await cluster.interrupt(
    'apply',
    { type: 'transfer', id: 'kubernetes-image' },
    'SIGINT',
  );
  expect(descendants()).toEqual([]);
  expect(stoppedInMs).toBeLessThan(5000);
  expect(result).toMatchObject({ ok: false, findings: [{ code: 'interrupted' }] });

  await cluster.interrupt('apply', { id: 'runtime/' });
  await cluster.interrupt('apply', { id: 'etcd', delayMs: 500 });
  await cluster.interrupt('apply', { id: 'kubeadm-settings', delayMs: 150 });
  await cluster.apply();
  expect(cluster.state.keys).toEqual(keys);
  await cluster.expectWhole();
});

test('a destroy that is killed finishes', async () => {
  await cluster.interrupt('destroy', { id: 'container/', delayMs: 100 });
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
});
