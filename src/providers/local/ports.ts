import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { errnoOf, type Finding, finding } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import { runProgram } from '../../host/process.ts';
import { hostPort } from '../../net/address.ts';
import { LOOPBACK } from './context.ts';
import type { Engine } from './engine/engine.ts';
import { Inventory } from './engine/inventory.ts';
import { holds, type Port } from './engine/reports.ts';
import { LABELS } from './ownership.ts';

/** A port that this user may not bind counts as free: the engine binds it as root. */
export async function isFreePort({ port, protocol }: Port): Promise<boolean> {
  const socket = protocol === 'udp' ? createSocket('udp4').bind(port, LOOPBACK) : createServer().listen(port, LOOPBACK);
  const error: unknown = await once(socket, 'listening').catch((reason: unknown) => reason);
  await new Promise((resolve) => socket.close(() => resolve(undefined)));
  return errnoOf(error) !== 'EADDRINUSE';
}

export function describePort({ port, protocol }: Port): string {
  return hostPort(LOOPBACK, port) + (protocol === 'tcp' ? '' : `/${protocol}`);
}

/** `otherwise` completes "stop the holder, or ...". */
export async function portTaken(engine: Engine, port: Port, otherwise: string, step: Step): Promise<Finding> {
  const holder = await holderOf(engine, port, step);
  return finding({
    code: 'port-taken',
    subject: describePort(port),
    cause: `the port is in use${holder ? ` by ${holder}` : ''}`,
    fix: `stop ${holder ?? 'the process that listens on it'}, or ${otherwise}`,
  });
}

/** Only root sees the processes of other users. */
async function holderOf(engine: Engine, wanted: Port, step: Step): Promise<string | undefined> {
  const container = (await new Inventory(engine, '').all('container', step)).find((each) => holds(each, wanted));
  const cluster = container?.labels[LABELS.cluster];
  if (container) return cluster ? `cluster ${cluster}` : `the container ${container.name}`;

  const { port, protocol } = wanted;
  const listening = protocol === 'tcp' ? ['-sTCP:LISTEN'] : [];
  const [command, pattern] =
    process.platform === 'linux'
      ? [['ss', '-Hlnp', `--${protocol}`, 'sport', '=', `:${port}`], /\("(?<name>[^"]+)",pid=(?<pid>\d+)/]
      : [['lsof', '-nP', '-Fpc', `-i${protocol}:${port}`, ...listening], /^p(?<pid>\d+)\nc(?<name>.+)/m];
  const { name, pid } = pattern.exec((await runProgram(command, step)).stdout)?.groups ?? {};
  return name && `the process "${name}" (PID ${pid})`;
}
