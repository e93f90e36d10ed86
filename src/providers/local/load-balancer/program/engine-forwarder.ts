import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Forwarder } from './forwarder.ts';
import { ENGINE_SOCKET, type EngineSettings, LOOPBACK, type Route, RUN_PROGRAM, type Settings } from './settings.ts';

/** Docker 25 to 29 accept this version of the API, and Podman accepts any. */
const CONTAINERS = '/v1.44/containers';

/**
 * Runs a container that publishes the port, as `docker run --rm --interactive` would. It ends with its input, and so
 * with this process, however that ends.
 */
export async function forwardInContainer(engine: EngineSettings, route: Route): Promise<Forwarder> {
  const name = `${engine.prefix}-${route.protocol}-${route.port}`;
  const published = `${route.port}/${route.protocol}`;
  const settings: Settings = { role: 'forwarder', routes: [route], followsInput: true };
  const remove = (): Promise<unknown> => call('DELETE', `${name}?force=true`).catch(() => undefined);
  await remove();
  await call('POST', `create?name=${name}`, {
    Image: engine.image,
    Cmd: RUN_PROGRAM,
    Env: [`PROGRAM=${process.env.PROGRAM}`, `SETTINGS=${JSON.stringify(settings)}`],
    Labels: engine.labels,
    ExposedPorts: { [published]: {} },
    AttachStdin: true,
    OpenStdin: true,
    StdinOnce: true,
    HostConfig: {
      AutoRemove: true,
      NetworkMode: engine.network,
      PortBindings: { [published]: [{ HostIp: LOOPBACK, HostPort: String(route.port) }] },
    },
  });
  const input = await attach(name);
  await call('POST', `${name}/start`).catch(async (error: unknown) => {
    input.destroy();
    await remove();
    throw error;
  });
  return {
    retarget: (targets) => void input.write(`${JSON.stringify(targets)}\n`),
    isOpen: () => input.writable && !input.readableEnded,
    async close() {
      await remove();
      input.destroy();
    },
  };
}

async function attach(name: string): Promise<Socket> {
  const path = `${CONTAINERS}/${name}/attach?stream=true&stdin=true&stdout=true`;
  const headers = { Connection: 'Upgrade', Upgrade: 'tcp' };
  const sent = request({ socketPath: ENGINE_SOCKET, method: 'POST', path, headers }).end();
  sent.on('response', ({ statusCode }) => sent.destroy(new Error(`attaching to ${name} gave status ${statusCode}`)));
  const [, socket] = (await once(sent, 'upgrade')) as [IncomingMessage, Socket];
  return socket.on('error', () => undefined).resume();
}

async function call(method: string, path: string, body?: object): Promise<void> {
  const headers = { 'Content-Type': 'application/json' };
  const sent = request({ socketPath: ENGINE_SOCKET, method, path: `${CONTAINERS}/${path}`, headers });
  const [response] = (await once(sent.end(body && JSON.stringify(body)), 'response')) as [IncomingMessage];
  const answer = await text(response);
  if ((response.statusCode ?? 500) >= 300) throw new Error((JSON.parse(answer) as { message: string }).message);
}
