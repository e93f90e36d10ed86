import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { Duplex, type Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { errnoOf, Failure, NotYet } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import { quote } from './shell.ts';

/**
 * Runs a command in a process group that ends when descriptor 3 closes. The kernel closes it when
 * Launchway dies, so children stop even after a SIGKILL, which no handler of ours could see.
 */
const SUPERVISOR_SCRIPT = `
grace=$1; shift
trap 'stopped=1' TERM USR1
{
  trap '' TERM; read -r _ <&3
  kill -USR1 $$; sleep "$grace"; kill -TERM 0; sleep 3; kill -KILL 0
} </dev/null >/dev/null 2>&1 &
"$@" 3<&-
status=$?
[ -z "$stopped" ] || kill -KILL 0
kill -KILL $!; wait $! 2>/dev/null
exit $status`;

export const NOT_FOUND = 127;

export interface RunOptions {
  /** Secrets go here, never into arguments. It is not logged. */
  input?: AsyncIterable<Buffer | string> | string[];
  env?: NodeJS.ProcessEnv;
  seconds?: number;
  /** How long it may go on after the run has stopped, if cutting it off would do more harm. */
  graceSeconds?: number;
  onErrorLine?(line: string): void;
}

export interface Outcome {
  status: number;
  stdout: string;
  stderr: string;
}

export interface Background {
  /** Never rejects: a command that could not start has the status NOT_FOUND. */
  status: Promise<number>;
  stop(this: void): void;
}

type Child = Background & { process: ChildProcessWithoutNullStreams };

function start(command: string[], { env, graceSeconds = 0 }: RunOptions = {}): Child {
  const child = spawn('/bin/sh', ['-c', SUPERVISOR_SCRIPT, 'launchway', String(graceSeconds), ...command], {
    detached: true,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  const status = new Promise<number>((resolve) => {
    child.once('close', (code) => resolve(code ?? 128));
    child.once('error', () => resolve(NOT_FOUND));
  });
  return { process: child, status, stop: () => child.stdio[3]?.destroy() };
}

/** Runs a program until it exits. A non-zero status is returned, not thrown. */
export async function runProgram(command: string[], step: Step, options: RunOptions = {}): Promise<Outcome> {
  const { input = [], seconds = 60 } = options;
  step.signal.throwIfAborted();
  const began = Date.now();
  const child = start(command, options);
  let overdue = false;
  const timer = setTimeout(() => {
    overdue = true;
    child.stop();
  }, seconds * 1000);
  step.signal.addEventListener('abort', child.stop);

  const errorLines: string[] = [];
  createInterface(child.process.stderr).on('line', (line) => {
    errorLines.push(line);
    options.onErrorLine?.(line);
  });
  const fed = pipeline(input, child.process.stdin).then(
    () => undefined,
    (error: Error) => error,
  );
  const [stdout, status] = await Promise.all([text(child.process.stdout), child.status]);
  clearTimeout(timer);
  step.signal.removeEventListener('abort', child.stop);

  const summary = `$ ${command.map(quote).join(' ')}  # status ${status}, ${Date.now() - began} ms`;
  step.emit({ type: 'detail', id: step.id, text: [summary, ...errorLines].join('\n') });
  step.signal.throwIfAborted();
  if (overdue) throw new NotYet(`\`${command.slice(0, 2).join(' ')}\` did not finish within ${seconds} s`);
  // A program may stop reading, and its status then tells why. Failing to read our own input is different.
  const inputError = await fed;
  if (inputError && !STOPPED_READING.includes(errnoOf(inputError) ?? '')) throw inputError;
  return { status, stdout, stderr: errorLines.join('\n') };
}

const STOPPED_READING = ['EPIPE', 'ECONNRESET', 'ENOTCONN', 'ERR_STREAM_PREMATURE_CLOSE', 'ERR_STREAM_DESTROYED'];

/** A program's standard output, for output that is large or not text. Throws at its end if the program failed. */
export async function* outputOf(command: string[], step: Step): AsyncIterable<Buffer> {
  const { process: child, status, stop } = start(command);
  step.signal.addEventListener('abort', stop);
  child.stdin.end();
  const stderr = text(child.stderr);
  try {
    yield* child.stdout;
    const outcome = { status: await status, stdout: '', stderr: await stderr };
    step.signal.throwIfAborted();
    if (outcome.status !== 0) throw commandFailed(command[0] ?? '', `run \`${command.map(quote).join(' ')}\``, outcome);
  } finally {
    step.signal.removeEventListener('abort', stop);
    stop();
  }
}

/** Starts a program that goes on until it is stopped. Its standard input stays open until then. */
export function runInBackground(command: string[], options: Pick<RunOptions, 'env' | 'onErrorLine'>): Background {
  const { process: child, status, stop } = start(command, options);
  child.stdout.resume();
  createInterface(child.stderr).on('line', (line) => options.onErrorLine?.(line));
  return {
    status,
    stop() {
      child.stdin.destroy();
      stop();
    },
  };
}

/**
 * A program's standard input and output as one stream. Destroying the stream stops the program.
 * `afterZeroByte` skips output up to the first zero byte, such as what a login shell prints.
 */
export function streamThrough(command: string[], { afterZeroByte = false } = {}): Duplex {
  const { process: child, status, stop } = start(command);
  const stream = new Duplex({
    read: () => child.stdout.resume(),
    write: (chunk: Buffer, _encoding, done) => child.stdin.write(chunk, () => done()),
    destroy(error, done) {
      stop();
      child.stdin.destroy();
      child.stdout.destroy();
      done(error);
    },
  });
  // The program's last line of stderr, below, says more than a broken pipe does.
  child.stdin.on('error', () => undefined);
  let hasBegun = !afterZeroByte;
  child.stdout.on('data', (chunk: Buffer) => {
    const from = hasBegun ? 0 : chunk.indexOf(0) + 1;
    hasBegun ||= from > 0;
    if (hasBegun && !stream.push(chunk.subarray(from))) child.stdout.pause();
  });
  void Promise.all([text(child.stderr as Readable), status]).then(([stderr, code]) => {
    if (code === 0) stream.push(null);
    else stream.destroy(new Error(lastLines(stderr, 1)[0] ?? `${command[0]} exited with status ${code}`));
  });
  return stream;
}

/** Gives the terminal to a program, and returns its status. It reads `preface` ahead of the user's input. */
export function runInTerminal(
  [program = '', ...args]: string[],
  output: NodeJS.WriteStream,
  signal: AbortSignal,
  preface = '',
): Promise<number> {
  return new Promise((resolve, reject) => {
    const { stdin } = spawn(program, args, { stdio: [preface ? 'pipe' : 'inherit', output, 'inherit'], signal })
      .once('error', (error) => reject(signal.aborted ? signal.reason : error))
      .once('close', (code) => {
        if (stdin) process.stdin.destroy();
        resolve(code ?? 1);
      });
    if (!stdin) return;
    stdin.on('error', () => undefined).write(preface);
    process.stdin.pipe(stdin);
  });
}

export function lastLines(output: string, count: number): string[] {
  return output
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '')
    .slice(-count);
}

export function commandFailed(subject: string, purpose: string, outcome: Outcome): Failure {
  return new Failure({
    code: 'command-failed',
    subject,
    cause: `could not ${purpose} (exit status ${outcome.status})`,
    evidence: lastLines(outcome.stderr || outcome.stdout, 10),
    fix: 'fix the error shown above',
  });
}
