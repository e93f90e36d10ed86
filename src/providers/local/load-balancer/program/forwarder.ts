import { createSocket, type RemoteInfo, type Socket as UdpSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import type { Route, Target } from './settings.ts';

export interface Forwarder {
  retarget(targets: Target[]): void;
  close(): Promise<void>;
  /** False once it has ended by itself. */
  isOpen(): boolean;
}

const CONNECT_MS = 2000;
const SESSION_MS = 120_000;
const MAX_SESSIONS = 4096;

/** Listens on a port, and passes each client to the first target that accepts it. Rejects if the port is taken. */
export async function forward(host: string, route: Route): Promise<Forwarder> {
  let { targets } = route;
  let turn = 0;
  const inTurn = (): Target[] => {
    const first = turn++ % (targets.length || 1);
    return [...targets.slice(first), ...targets.slice(0, first)];
  };
  const close = await (route.protocol === 'tcp' ? forwardTcp : forwardUdp)(host, route.port, inTurn);
  return { retarget: (next) => void (targets = next), close, isOpen: () => true };
}

type Close = () => Promise<void>;

async function forwardTcp(host: string, port: number, inTurn: () => Target[]): Promise<Close> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true, pauseOnConnect: true }, (client) => {
    clients.add(client.on('error', () => undefined).on('close', () => clients.delete(client)));
    relay(client, inTurn());
  });
  await once(server.listen(port, host), 'listening');
  return async () => {
    for (const client of clients) client.destroy();
    await once(server.close(), 'close');
  };
}

function relay(client: Socket, [target, ...others]: Target[]): void {
  if (client.destroyed) return;
  if (!target) return void client.resetAndDestroy();
  const upstream = connect({ ...target, allowHalfOpen: true, noDelay: true, timeout: CONNECT_MS });
  const tryNext = (): void => relay(client, others);
  upstream.on('timeout', () => upstream.destroy(new Error('timed out'))).on('error', tryNext);
  upstream.on('connect', () => {
    upstream.setTimeout(0).off('error', tryNext);
    upstream.on('error', () => client.destroyed || client.resetAndDestroy());
    if (client.destroyed) return void upstream.destroy();
    // After a clean close, what the client has sent must still be passed on.
    client.on('close', () => upstream.destroySoon());
    client.pipe(upstream).pipe(client);
  });
}

interface Session {
  send(datagram: Buffer): void;
  end(): void;
}

async function forwardUdp(host: string, port: number, inTurn: () => Target[]): Promise<Close> {
  const server = createSocket('udp4');
  const sessions = new Map<string, Session>();
  server.on('message', (datagram, client) => {
    const key = `${client.address}:${client.port}`;
    // A resolver uses a new port for each query. A Map gives its oldest entry first.
    if (!sessions.has(key) && sessions.size >= MAX_SESSIONS) sessions.values().next().value?.end();
    const session = sessions.get(key) ?? openSession(server, client, inTurn(), () => sessions.delete(key));
    if (session) sessions.set(key, session);
    session?.send(datagram);
  });
  await once(server.bind(port, host), 'listening').catch((error: unknown) => {
    server.close();
    throw error;
  });
  server.on('error', () => undefined);
  return async () => {
    for (const session of sessions.values()) session.end();
    await once(server.close(), 'close');
  };
}

/** A socket for each client, so that replies find their way back. A refusal moves it on to the next target. */
function openSession(server: UdpSocket, client: RemoteInfo, targets: Target[], onEnd: () => void): Session | undefined {
  if (targets.length === 0) return undefined;
  const socket = createSocket('udp4').on('message', (reply) => server.send(reply, client.port, client.address));
  const idle = setTimeout(end, SESSION_MS);
  let [isConnected, hasEnded] = [false, false];
  let waiting: Buffer[] = [];
  let last: Buffer | undefined;

  function end(): void {
    if (hasEnded) return;
    hasEnded = true;
    clearTimeout(idle);
    socket.close();
    onEnd();
  }
  function connectToNext(): void {
    const target = targets.shift();
    if (!target || hasEnded) return end();
    if (isConnected) socket.disconnect();
    isConnected = false;
    if (last) waiting = [last];
    socket.connect(target.port, target.host);
  }
  function send(datagram: Buffer): void {
    idle.refresh();
    if (!isConnected) return void waiting.push(datagram);
    last = datagram;
    socket.send(datagram);
  }
  socket.on('error', connectToNext).on('connect', () => {
    isConnected = true;
    for (const datagram of waiting.splice(0)) send(datagram);
  });
  connectToNext();
  return { send, end };
}
