import { Failure, type FindingText, NotYet } from '../../../engine/finding.ts';
import { fresh, type Step } from '../../../engine/step.ts';
import type { Host } from '../../../host/host.ts';
import { lastLines, type Outcome, runInTerminal, streamThrough } from '../../../host/process.ts';
import { hostPort } from '../../../net/address.ts';
import { LABELS } from '../ownership.ts';
import type { Engine } from './engine.ts';
import type { Inventory } from './inventory.ts';
import { describeStatus, type EngineObject } from './reports.ts';

/** Errors that mean the engine could not exec into the container, rather than that the command failed. */
const NOT_REACHED =
  /^(Error: .*(container|exec)|Error response from daemon|(cannot|failed to) connect to|error during connect)/i;
const KILLED = 137;

function whyNotReached({ status, stdout, stderr }: Outcome): string | undefined {
  if (status === 0) return undefined;
  if (status === KILLED) return 'a command was killed, perhaps because the container stopped';
  // Docker prints this one on stdout.
  const runtimeFailure = /^OCI runtime exec failed.*/m.exec(stdout)?.[0];
  return runtimeFailure ?? lastLines(stderr, 1).find((line) => NOT_REACHED.test(line));
}

/** A node reached by `exec` alone, so it works where container addresses do not, as on macOS. */
export function containerHost(engine: Engine, container: string, name: string, outages?: Outages): Host {
  const exec = ['exec', '--interactive'];
  let wasRefused = false;
  return {
    name,
    async exec(command, step, options) {
      const outcome = await engine.attempt([...exec, container, ...command], step, options);
      const reason = whyNotReached(outcome);
      if (reason) {
        await outages?.explain(container, name, step);
        throw new NotYet(`${container}: ${reason}`);
      }
      outages?.reached(container);
      return outcome;
    },
    async connect(port, step, address = '127.0.0.1') {
      if (wasRefused) await outages?.explain(container, name, step);
      wasRefused = false;
      const target = `TCP:${hostPort(address, port)},nodelay`;
      const stream = streamThrough([engine.name, ...exec, container, 'socat', '-', target]);
      return stream.on('error', ({ message }) => void (wasRefused ||= NOT_REACHED.test(message)));
    },
    enter(command, output, { signal }) {
      const terminal = process.stdin.isTTY && output.isTTY ? ['--tty'] : [];
      const options = [...terminal, '--env', 'KUBECONFIG=/etc/kubernetes/admin.conf'];
      const program = command.length > 0 ? command : ['bash', '--login'];
      return runInTerminal([engine.name, ...exec, ...options, container, ...program], output, signal);
    },
  };
}

/** If no container of the cluster with this UID runs, as after `stop` or a reboot. */
export function stoppedFault(containers: EngineObject[], uid: string | undefined): FindingText | undefined {
  const own = containers.filter(({ labels }) => uid !== undefined && labels[LABELS.uid] === uid);
  const subject = own[0]?.labels[LABELS.cluster];
  if (subject === undefined || own.some(({ status }) => status !== 'exited')) return undefined;
  return { code: 'node-down', subject, cause: 'the cluster is stopped', fix: 'run `launchway start`' };
}

const STOPPED = ['exited', 'stopped', 'paused'];
/** Long enough for a restart. */
const GRACE_MS = 8000;

/** Distinguishes a stopped node container from one that is restarting or not yet created. */
export class Outages {
  readonly #inventory: Inventory;
  readonly #reached = new Set<string>();
  readonly #downSince = new Map<string, number>();

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
  }

  reached(container: string): void {
    this.#reached.add(container);
    this.#downSince.delete(container);
  }

  /** Call after a failed exec. If the container is down, throws NotYet, and a Failure after the grace period. */
  async explain(container: string, node: string, step: Step): Promise<void> {
    const all = await this.#inventory.all('container', fresh(step));
    const seen = all.find(({ name }) => name === container);
    const stopped = stoppedFault(all, seen?.labels[LABELS.uid]);
    if (stopped) throw new Failure(stopped);
    if (seen ? !STOPPED.includes(seen.status) : !this.#reached.has(container)) {
      this.#downSince.delete(container);
      return;
    }
    const earlier = this.#downSince.get(container);
    const since = earlier !== undefined && earlier >= (step.notBefore ?? 0) ? earlier : performance.now();
    this.#downSince.set(container, since);
    const cause = `the container ${container} is ${describeStatus(seen?.status ?? 'missing')}`;
    if (performance.now() - since < GRACE_MS) throw new NotYet(cause);
    throw new Failure({ code: 'node-down', subject: node, cause, fix: 'run `launchway apply`, which starts it' });
  }
}
