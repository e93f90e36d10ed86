import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { engineContents, eventually, NOTHING, TestCluster, workers } from '../support/test-cluster.ts';

const SOCKET = '/run/containers/docker.sock';

test("Docker's client runs a cluster through Podman's compatible socket", async () => {
  const cluster = new TestCluster('client', { platform: { type: 'local', engine: 'docker' }, ...workers(1) });
  vi.stubEnv('DOCKER_HOST', `unix://${SOCKET}`);
  expect(await cluster.run('plan')).toMatchObject({ status: 1, codes: ['engine-stopped'] });

  const service = spawn('podman', ['system', 'service', '--time', '0', `unix://${SOCKET}`], {
    stdio: 'ignore',
  });
  onTestFinished(async () => {
    await cluster.run('destroy', '--yes');
    service.kill();
  });
  await eventually(() => existsSync(SOCKET)).toBe(true);

  await cluster.apply();
  await cluster.expectWhole();
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
});
