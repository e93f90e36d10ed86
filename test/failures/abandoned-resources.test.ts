import { renameSync, rmSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { engineContents, TestCluster } from '../support/test-cluster.ts';

// Cluster API's user lost the tool's state, was left with orphans, and then met a second CA.

const lost = new TestCluster('lost');
const neighbour = new TestCluster('lost-too');
afterAll(() => Promise.all([lost, neighbour].map((cluster) => cluster.run('destroy', '--yes'))));

test('without state nothing is made twice, and destroy finds it all and spares the cluster beside it', {
  tags: 'full',
}, async () => {
  await neighbour.apply();
  const neighbourAlone = await engineContents();
  await lost.interrupt('apply', { id: 'runtime/' });
  const both = await engineContents();

  const namesake = new TestCluster('lost');
  for (const command of ['apply', 'destroy']) {
    expect(await namesake.run(command, '--yes')).toMatchObject({ status: 1, codes: ['name-taken'] });
  }

  rmSync(lost.stateFolder, { recursive: true });
  expect(await lost.run('apply', '--yes')).toMatchObject({ status: 1, codes: ['state-missing'] });
  const asked = await lost.run('destroy');
  expect(asked).toMatchObject({ status: 2, codes: ['confirmation-required'] });
  expect(asked.plan.changes.map(({ id }) => id).sort()).toEqual([
    'container/lost-cp-1',
    'container/lost_gateway',
    'container/lost_load-balancer',
    'network/lost_launchway',
    'volume/lost-cp-1',
  ]);
  expect(await engineContents()).toEqual(both);

  renameSync(lost.folder, `${lost.folder} moved`);
  expect(await namesake.run('destroy', '--yes')).toMatchObject({ status: 1, codes: ['data-loss-refused'] });
  renameSync(`${lost.folder} moved`, lost.folder);

  await lost.destroy();
  expect(await engineContents()).toEqual(neighbourAlone);
  await neighbour.expectWhole();
});
