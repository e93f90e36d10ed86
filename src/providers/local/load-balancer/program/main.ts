import { createInterface } from 'node:readline';
import { Api } from './api.ts';
import { Controller } from './controller.ts';
import { forwardInContainer } from './engine-forwarder.ts';
import { forward } from './forwarder.ts';
import { LOOPBACK, type Settings, type Target } from './settings.ts';

async function main(settings: Settings): Promise<void> {
  // The first process of a container ignores a signal that it has no handler for.
  let close = (): Promise<void> => Promise.resolve();
  process.once('SIGTERM', () => void close().finally(() => process.exit(0)));

  if (settings.role === 'controller') {
    const { api, engine } = settings;
    const controller = new Controller(new Api(api), (route) =>
      engine ? forwardInContainer(engine, route) : forward(LOOPBACK, route),
    );
    close = () => controller.close();
    return controller.run();
  }
  const forwarders = await Promise.all(settings.routes.map((route) => forward('0.0.0.0', route)));
  if (!settings.followsInput) return;
  for await (const line of createInterface(process.stdin)) forwarders[0]?.retarget(JSON.parse(line) as Target[]);
  process.exit(0);
}

void main(JSON.parse(process.env.SETTINGS ?? '') as Settings);
