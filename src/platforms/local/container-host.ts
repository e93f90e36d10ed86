import { NotYet } from '../../engine/finding.ts';
import type { Host } from '../../host/host.ts';
import { lastLines, runInTerminal, streamThrough } from '../../host/process.ts';
import type { Engine } from './engine.ts';

/** How each engine says that it could not get into a container, as against a command failing there. */
const NOT_REACHED = /^(Error: |Error response from daemon: |OCI runtime exec failed|Cannot connect to)/;
const ENGINE_STATUSES = [1, 125, 126, 255];
const KILLED = 137;

/** A node reached by `exec` alone, so it works where container addresses do not, as on macOS. */
export function containerHost(engine: Engine, container: string, name: string): Host {
  return {
    name,
    async exec(command, step, options) {
      const outcome = await engine.attempt(['exec', '--interactive', container, ...command], step, options);
      const [last = ''] = lastLines(outcome.stderr, 1);
      const aboutContainer = NOT_REACHED.test(last) && /container|daemon|exec/i.test(last);
      if (ENGINE_STATUSES.includes(outcome.status) && aboutContainer)
        throw new NotYet(`${container}: ${last}`);
      if (outcome.status === KILLED) throw new NotYet(`${container}: a command was killed, as when it stops`);
      return outcome;
    },
    connect: (port) =>
      streamThrough([
        engine.name,
        'exec',
        '--interactive',
        container,
        'socat',
        '-',
        `TCP:127.0.0.1:${port},nodelay`,
      ]),
    enter(command, signal) {
      const terminal = process.stdin.isTTY && process.stdout.isTTY ? ['--tty'] : [];
      const environment = ['--env', 'KUBECONFIG=/etc/kubernetes/admin.conf'];
      const program = command.length > 0 ? command : ['bash', '--login'];
      return runInTerminal(
        [engine.name, 'exec', '--interactive', ...terminal, ...environment, container, ...program],
        signal,
      );
    },
  };
}
