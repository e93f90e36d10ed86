import { expect, onTestFinished, test } from 'vitest';
import { engineContents, NOTHING, removeKubernetesImages, TestCluster, workers } from '../support/test-cluster.ts';
import { APPLY_POINTS, DESTROY_POINTS } from './kill-points.ts';

const rounds = APPLY_POINTS.map((point, index) => [point, DESTROY_POINTS[index % DESTROY_POINTS.length]]);

test.each(rounds)('apply killed at %j, and destroy at %j', async (inApply, inDestroy) => {
  const cluster = new TestCluster('sweep', workers(2));
  onTestFinished(() => cluster.run('destroy', '--yes'));

  if (inApply.id === 'kubernetes-image') await removeKubernetesImages();
  await cluster.interrupt('apply', inApply);
  const firstKeys = cluster.state?.keys;
  await cluster.apply();
  if (firstKeys) expect(cluster.state.keys).toEqual(firstKeys);
  await cluster.expectWhole();

  await cluster.interrupt('destroy', inDestroy);
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
  expect(cluster.state).toBeUndefined();
});
