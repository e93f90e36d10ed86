import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gather, run } from '../../src/host/host.ts';
import { runProgram } from '../../src/host/process.ts';
import { sh } from '../../src/host/shell.ts';
import { execute, quietStep, scratch } from '../support/cli.ts';

const thisMachine = { name: 'here', exec: runProgram };

async function isAlive(pid) {
  return /^[^Z]/.test((await execute(['ps', '-o', 'stat=', '-p', pid])).stdout.trim());
}

test('any text stays one word, through two shells', async () => {
  const nasty = fc.string({ unit: fc.constantFrom(...`'"\\$\`(){}*?~!#&;|<> \t\n-=aé`.split('')) });
  await fc.assert(
    fc.asyncProperty(fc.array(nasty, { minLength: 1 }), async (words) => {
      const script = sh`sh -c ${sh`printf '%s\\0' ${words}`.text}`;
      expect(await run(thisMachine, { purpose: 'echo', script }, quietStep())).toBe(`${words.join('\0')}\0`);
    }),
    { seed: 3, numRuns: 60 },
  );
});

test('a script and its input reach the host, and neither reaches the log', async () => {
  const step = quietStep();
  const command = {
    purpose: 'keep a secret',
    script: sh`printf %s ${'hunter2'}; cat`,
    input: [Buffer.from('\0swordfish')],
  };
  expect(await run(thisMachine, command, step)).toBe('hunter2\0swordfish');
  expect(JSON.stringify(step.events)).not.toMatch(/hunter2|swordfish/);
});

test('a script that is cut off on the way does not run', async () => {
  const marker = join(scratch(), 'ran');
  const exec = (command, step) => runProgram(command, step, { input: [sh`touch ${marker}; echo`.text] });
  await expect(run({ name: 'far', exec }, { purpose: 'touch', script: sh`` }, quietStep())).rejects.toThrow(
    'could not touch',
  );
  expect(existsSync(marker)).toBe(false);
});

test('several questions take one round trip', async () => {
  const answers = await gather(
    thisMachine,
    'ask',
    { a: sh`echo 1; echo 2`, none: sh`:`, b: sh`printf 3` },
    quietStep(),
  );
  expect(answers).toEqual({ a: ['1', '2'], none: [], b: ['3'] });
});

test('a program that stops reading gives its own status, and a missing one 127', async () => {
  const input = Array(64).fill(Buffer.alloc(65_536));
  expect(await runProgram(['sh', '-c', 'echo no >&2; exit 3'], quietStep(), { input })).toMatchObject({
    status: 3,
    stderr: 'no',
  });
  expect(await runProgram(['launchway-no-such-program'], quietStep())).toMatchObject({ status: 127 });
});

test('an abort ends a program that ignores SIGTERM, and its children', async () => {
  const stopper = new AbortController();
  let pid;
  const onErrorLine = (line) => {
    pid ??= line;
    stopper.abort(new Error('stop'));
  };
  const command = ['sh', '-c', 'trap "" TERM; sleep 600 & echo $! >&2; wait'];
  await expect(runProgram(command, quietStep(stopper.signal), { onErrorLine })).rejects.toThrow('stop');
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test('a program with a grace period finishes first, and no longer than it needs', async () => {
  const marker = join(scratch(), 'finished');
  const began = Date.now();
  const command = ['sh', '-c', 'sleep 1; touch "$0"', marker];
  await expect(runProgram(command, quietStep(AbortSignal.timeout(300)), { graceSeconds: 30 })).rejects.toThrow(
    'timeout',
  );
  expect([existsSync(marker), Date.now() - began < 20_000]).toEqual([true, true]);
});

test('children end when Launchway is killed outright', async () => {
  const program = `import { runProgram } from './dist/host/process.js';
    await runProgram(['sh', '-c', 'sleep 600 & echo $! >&2; wait'], { signal: AbortSignal.any([]) }, { onErrorLine: console.log });`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', program]);
  const pid = String(await once(parent.stdout, 'data')).trim();
  expect(await isAlive(pid)).toBe(true);
  parent.kill('SIGKILL');
  await expect.poll(() => isAlive(pid), { timeout: 5000 }).toBe(false);
});
