import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

// npm ignores a package's lock file, and a shrinkwrap too unless the package comes from a registry.
test('the package bundles every dependency, so that users get the tested versions', () => {
  const { dependencies, bundleDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(bundleDependencies).toEqual(Object.keys(dependencies));
});

test('what a dependency needs as a peer is a dependency too, because npm neither bundles nor installs it otherwise', () => {
  const locked = Object.entries(JSON.parse(readFileSync('package-lock.json', 'utf8')).packages);
  expect(locked.filter(([, { peer, dev }]) => peer && !dev).map(([path]) => path)).toEqual([]);
});
