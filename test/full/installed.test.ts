import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { output } from '../support/cli.ts';
import { engineContents, NOTHING, TestCluster } from '../support/test-cluster.ts';

// scripts/test-full.sh installs the package before it seals the network.

test.each(['pack', 'git'])(
  "installed from %s, every dependency is the package's own copy of the tested version",
  (origin) => {
    const read = (path) => JSON.parse(readFileSync(path, 'utf8'));
    const locked = Object.entries(read('package-lock.json').packages).filter(
      ([path, { dev, devOptional }]) => path && !dev && !devOptional,
    );
    const installed = join(process.env.INSTALLATIONS, origin, 'node_modules/launchway');
    expect(locked.length).toBeGreaterThan(100);
    for (const [path, { version }] of locked) {
      expect(read(join(installed, path, 'package.json')).version, path).toBe(version);
    }
  },
);

test.each(['pack', 'git'])('installed from %s, the command and the library run a cluster', async (origin) => {
  const prefix = join(process.env.INSTALLATIONS, origin);
  const cluster = new TestCluster(origin);
  cluster.options = { main: join(prefix, 'node_modules/.bin/launchway') };
  onTestFinished(() => cluster.run('destroy', '--yes'));
  await cluster.apply();
  await cluster.expectWhole();

  const program = join(prefix, 'program.mjs');
  writeFileSync(
    program,
    `import { apply, destroy, plan } from 'launchway';
     const options = { file: process.argv[2] };
     const results = [await plan(options), await apply(options), await destroy(options)];
     console.log(JSON.stringify(results.map(({ ok, changes }) => [ok, changes])));`,
  );
  expect(await output([process.execPath, program, cluster.file])).toBe('[[true,0],[true,0],[true,6]]');
  expect(await engineContents()).toEqual(NOTHING);
});
