import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiSettings } from './settings.ts';

const REQUEST_MS = 10_000;
const WATCH_SECONDS = 300;
const WATCH_START_MS = 3000;
const RECONNECT_MS = 1000;

export class Api {
  readonly #agent: Agent;
  readonly #server: { host: string; port: number };

  constructor({ host, port, ...credentials }: ApiSettings) {
    this.#agent = new Agent({ ...credentials, servername: 'kubernetes', keepAlive: true });
    this.#server = { host, port };
  }

  async list<T>(path: string): Promise<T[]> {
    return (JSON.parse(await text(await this.#send('GET', path))) as { items: T[] }).items;
  }

  async write(method: 'POST' | 'PATCH', path: string, body: object): Promise<void> {
    await text(await this.#send(method, path, body));
  }

  /** Calls back whenever the collection may have changed. It never returns. */
  async watch(path: string, onChange: () => void): Promise<never> {
    const query = `${path}?watch=true&timeoutSeconds=${WATCH_SECONDS}`;
    for (;;) {
      try {
        // A connection that the gateway drops as it starts can stay open at this end.
        const response = await this.#send('GET', query, undefined, WATCH_START_MS);
        response.socket.setTimeout(WATCH_SECONDS * 1000 + REQUEST_MS).setKeepAlive(true, WATCH_START_MS);
        // A new watch does not tell of what was deleted before it began.
        onChange();
        for await (const _ of response) onChange();
      } catch {
        // The API server is starting or stopped.
      }
      await sleep(RECONNECT_MS);
    }
  }

  async #send(method: string, path: string, body?: object, timeout = REQUEST_MS): Promise<IncomingMessage> {
    const headers = { 'Content-Type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
    const sent = request({ ...this.#server, agent: this.#agent, method, path, headers, timeout });
    sent.on('timeout', () => sent.destroy(new Error(`${method} ${path} timed out`))).on('error', () => undefined);
    const [response] = (await once(sent.end(body && JSON.stringify(body)), 'response')) as [IncomingMessage];
    if ((response.statusCode ?? 500) >= 300) throw new Error(`${method} ${path}: ${await text(response)}`);
    return response;
  }
}
