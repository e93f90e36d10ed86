// Bundles what the compiler has written to dist.
import { rmSync, writeFileSync } from 'node:fs';
import { posix, relative, resolve, sep } from 'node:path';
import { build } from 'rolldown';

// This program runs in the containers of platform `local`, where there is no node_modules.
const folder = 'dist/providers/local/load-balancer';
await build({
  input: `${folder}/program/main.js`,
  platform: 'node',
  output: { file: `${folder}/program.cjs`, format: 'cjs', comments: false },
});

// Node spends more time finding and linking hundreds of modules than most commands take to run.
const CHUNKS = 'dist/cli/chunks';
// Each group becomes one file with all that its modules import, less what an earlier group has.
const COMMON = {
  program: ['cli/program', 'cli/output'],
  run: ['cli/commands', 'cli/progress', 'run/operate', 'commands/validate'],
  kubeadm: ['kubeadm/driver', 'run/pipeline'],
};
const groups = Object.entries(COMMON).map(([name, modules]) => ({
  name,
  test: (id) => modules.some((module) => id === resolve(`dist/${module}.js`)),
}));
rmSync(CHUNKS, { recursive: true, force: true });
await build({
  input: 'dist/cli/main.js',
  platform: 'node',
  // These read files of their own, or share objects that must be loaded only once.
  external: /^@(aws-sdk|smithy|cdktn)\//,
  checks: { ineffectiveDynamicImport: false },
  plugins: [
    {
      name: 'keep-import-meta-url',
      // Modules find shell programs and pages beside their own files.
      transform(code, id) {
        const path = relative('dist', id).split(sep).join(posix.sep);
        if (path.startsWith('..') || !code.includes('import.meta.url')) return null;
        return code.replaceAll('import.meta.url', `new URL(${JSON.stringify(`../../${path}`)}, import.meta.url)`);
      },
    },
  ],
  output: { dir: CHUNKS, format: 'esm', comments: false, minify: { mangle: false }, codeSplitting: { groups } },
});
writeFileSync('dist/cli/main.js', "#!/usr/bin/env node\nimport './chunks/main.js';\n");
