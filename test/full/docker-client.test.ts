import { spawn } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { output, scratch } from '../support/cli.ts';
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

test("an engine's error in the build of the node image is the only finding, and a rerun finishes", async () => {
  const cluster = new TestCluster('unsaved', { platform: { type: 'local', engine: 'podman' } });
  onTestFinished(() => cluster.run('destroy', '--yes'));
  const [folder, real] = [scratch(), await output(['which', 'podman'])];
  const script = `#!/bin/sh\n[ "$1" != commit ] || { echo 'Error: layer too large' >&2; exit 125; }\nexec ${real} "$@"\n`;
  writeFileSync(join(folder, 'podman'), script, { mode: 0o755 });
  cluster.options = { env: { PATH: `${folder}:${process.env.PATH}` } };
  expect((await cluster.run('apply', '--yes')).result.findings).toMatchObject([
    { code: 'command-failed', evidence: ['Error: layer too large'] },
  ]);
  cluster.options = {};
  await cluster.apply();
  await cluster.destroy();
  expect(await engineContents()).toEqual(NOTHING);
});
