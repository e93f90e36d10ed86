import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as secure } from 'node:tls';
import { errnoOf, messageOf } from '../../engine/finding.ts';
import { timeoutSignal } from '../../engine/signals.ts';
import type { Step } from '../../engine/step.ts';
import type { Host } from '../../host/host.ts';
import type { EndpointRecord } from '../evidence.ts';

export type Endpoint = Pick<EndpointRecord, 'host' | 'port' | 'targets'>;

const LAYER_MS = 4000;

/** Connects as kubectl would, layer by layer: DNS, TCP, TLS. If that fails, it tries from a node too. */
export async function tryEndpoint(
  endpoint: Endpoint,
  ca: string,
  node: Host | undefined,
  step: Step,
): Promise<EndpointRecord> {
  const { host, port } = endpoint;
  const soon = (): { signal: AbortSignal } => ({ signal: timeoutSignal(LAYER_MS, step.signal) });
  const handshake = async (socket: Duplex): Promise<void> => {
    const secured = secure({ socket, ca, servername: 'kubernetes' });
    await once(secured, 'secureConnect', soon()).finally(() => secured.on('error', () => undefined).destroy());
  };

  let addresses: string[] = [];
  let layer: 'name' | 'port' | 'tls' = 'name';
  let socket: Duplex | undefined;
  try {
    addresses = (await lookup(host, { all: true })).map(({ address }) => address);
    layer = 'port';
    socket = connect({ host, port });
    await once(socket, 'connect', soon());
    layer = 'tls';
    await handshake(socket);
    return { ...endpoint, addresses, worksFromNode: true };
  } catch (error) {
    step.signal.throwIfAborted();
    const failure = { layer, error: errnoOf(error)?.replace('ABORT_ERR', 'ETIMEDOUT') ?? messageOf(error) };
    const fromNode = node
      ?.connect(port, step, host)
      .then((stream) => handshake(stream).finally(() => stream.destroy()));
    const worksFromNode = await fromNode?.then(() => true).catch(() => false);
    return { ...endpoint, addresses, failure, worksFromNode: worksFromNode ?? false };
  } finally {
    socket?.destroy();
  }
}
