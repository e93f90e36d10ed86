import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { forward } from '../../src/providers/local/load-balancer/program/forwarder.ts';
import { allocate, keyOf, nameOf } from '../../src/providers/local/load-balancer/program/routes.ts';

const host = '127.0.0.1';
const node = (name, address) => ({ metadata: { name }, status: { addresses: [{ type: 'InternalIP', address }] } });
const nodes = [node('a', '192.0.2.1'), node('b', '192.0.2.2')];
const service = (name, ports, { spec = {}, ip = '' } = {}) => ({
  metadata: { name, namespace: 'shop', creationTimestamp: name },
  spec: { type: 'LoadBalancer', ports: ports.map((each) => ({ nodePort: 30000, ...each })), ...spec },
  status: { loadBalancer: { ingress: ip ? [{ ip }] : undefined } },
});
const allocated = (services, slices = []) => allocate({ services, nodes, slices }, new Map());

test('a Service with a class, or with the address of another controller, is left alone', () => {
  const others = [
    service('class', [{ port: 80 }], { spec: { loadBalancerClass: 'example.test/lb' } }),
    service('metallb', [{ port: 80 }], { ip: '192.0.2.99' }),
    service('plain', [{ port: 80 }], { spec: { type: 'NodePort' } }),
  ];
  expect(allocated(others)).toEqual([]);
});

test('traffic goes to the nodes with ready pods, or to all while there is none', () => {
  const slice = (namespace, endpoints) => ({
    metadata: { namespace, labels: { 'kubernetes.io/service-name': 'web' } },
    endpoints,
  });
  const hostsWith = (...slices) =>
    allocated([service('web', [{ port: 80 }])], slices)[0].routes[0].targets.map((each) => each.host);
  const endpoints = [{ nodeName: 'a', conditions: { ready: false } }, { nodeName: 'b' }];
  expect(hostsWith(slice('shop', endpoints), slice('other', [{ nodeName: 'a' }]))).toEqual(['192.0.2.2']);
  expect(hostsWith(slice('shop', null))).toEqual(['192.0.2.1', '192.0.2.2']);
});

test('each port goes to one Service, stays with its holder, and every other claim is explained', () => {
  const port = fc.record({ port: fc.integer({ min: 1, max: 3 }), protocol: fc.constantFrom('TCP', 'UDP') });
  const claims = fc.array(fc.uniqueArray(port, { selector: JSON.stringify }), { maxLength: 5 });
  const property = fc.property(claims, (lists) => {
    const services = lists.map((ports, at) => service(`s${at}`, ports));
    const ownersOf = (all) => all.flatMap((each) => each.routes.map((route) => [keyOf(route), nameOf(each.service)]));
    // The oldest Service arrives last, and so would win but for the holders.
    const holders = new Map(ownersOf(allocated(services.slice(1))));
    const after = allocate({ services, nodes, slices: [] }, holders);
    const owners = ownersOf(after);
    expect(new Map(owners).size).toBe(owners.length);
    expect(owners).toEqual(expect.arrayContaining([...holders]));
    for (const each of after) expect(each.routes.length + each.problems.length).toBe(each.service.spec.ports.length);
  });
  fc.assert(property, { seed: 18 });
});

async function freePort() {
  const server = createServer().listen(0, host);
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function forwarded(protocol, target) {
  const [port, dead] = [await freePort(), await freePort()];
  const targets = [dead, target].map((each) => ({ host, port: each }));
  const forwarder = await forward(host, { protocol, port, targets });
  onTestFinished(() => forwarder.close());
  await expect(forward(host, { protocol, port, targets })).rejects.toThrow('EADDRINUSE');
  return port;
}

test('TCP passes a target that refuses, and a reply follows a half-closed request', async () => {
  const echo = createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket)).listen(0, host);
  onTestFinished(() => void echo.close());
  await once(echo, 'listening');
  const port = await forwarded('tcp', echo.address().port);
  const request = Buffer.alloc(3_000_000, 'abc');
  const replies = await Promise.all([1, 2, 3].map(() => buffer(connect(port, host).end(request))));
  expect(replies.map((reply) => reply.equals(request))).toEqual([true, true, true]);
});

test('UDP passes a target that refuses, and each client gets its own reply', async () => {
  const echo = createSocket('udp4').on('message', (text, from) => echo.send(text, from.port, from.address));
  onTestFinished(() => void echo.close());
  await once(echo.bind(0, host), 'listening');
  const port = await forwarded('udp', echo.address().port);
  const ask = async (text) => {
    const client = createSocket('udp4');
    client.send(text, port, host);
    return String((await once(client, 'message').finally(() => client.close()))[0]);
  };
  expect(await Promise.all(['a', 'b', 'c', 'd'].map(ask))).toEqual(['a', 'b', 'c', 'd']);
});
