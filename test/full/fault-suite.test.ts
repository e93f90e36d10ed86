import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import {
  ACCESS,
  CLONE,
  CONTROL_PLANE,
  CRASHING,
  FILL,
  HOST,
  POD_SECRET,
  ROUTE,
  SKEW,
  SQUAT,
  WORKLOAD,
} from '../faults/faults.ts';
import { GATEWAY, Hosts } from '../rig/hosts.js';
import { execute, launchway, MAIN, scratch } from '../support/cli.ts';
import { HostsCluster } from '../support/hosts-cluster.ts';
import { eventually } from '../support/test-cluster.ts';

// Stages each fault on one cluster, demands that the first finding names it within a minute, undoes it, and
// demands that `apply` then finishes. It prints the score and the median time at the end.

const LIMIT_MS = 60_000;
const REGISTRY_PASSWORD = 'the registry password';
const world = { hosts: undefined, cluster: undefined, kubectl: undefined, image: undefined };
const times = [];
let staged = 0;
let registry;

const errorsOf = ({ result }) => result.findings.filter(({ severity }) => severity === 'error');

beforeAll(async () => {
  const hosts = await Hosts.start(['cp-1', 'cp-2', 'cp-3', 'w-1']);
  await hosts.on('jump', `echo ${hosts.addressOf('cp-3')} stale.test >>/etc/hosts`);
  registry = createServer(({ url }, response) =>
    response.writeHead({ private: 403, popular: 429 }[url.split('/')[2]] ?? 404).end(),
  );
  await once(registry.listen(0, GATEWAY), 'listening');
  const registries = [
    {
      name: 'registry.test',
      mirror: `http://${GATEWAY}:${registry.address().port}`,
      username: 'bot',
      password: { env: 'FOR_REGISTRY' },
    },
  ];
  Object.assign(world, {
    hosts,
    cluster: new HostsCluster('faulty', hosts, ['cp-1', 'cp-2', 'cp-3'], ['w-1'], { registries }),
  });
  world.cluster.options.env.FOR_REGISTRY = REGISTRY_PASSWORD;
});

afterAll(async () => {
  const median = times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
  console.log(
    `Named ${times.length} of ${staged} faults; median ${(median / 1000).toFixed(1)} s, longest ${(Math.max(...times) / 1000).toFixed(1)} s`,
  );
  registry?.close();
  await world.hosts?.stop();
});

function expectNamed([first], { code, cause, subject }) {
  expect(first).toMatchObject({ code, severity: 'error', cause: expect.stringMatching(cause) });
  expect(first.subject).toMatch(subject);
  expect(first.evidence.join('') && first.fix).toBeTruthy();
}

/** Runs the command again and again, as the fault may take a moment to show. */
async function timeToName(fault, command, began = Date.now()) {
  for (;;) {
    const { result } = await world.cluster.run(...command);
    const ms = Date.now() - began;
    try {
      expectNamed(result.findings, fault);
    } catch (error) {
      if (ms > LIMIT_MS || command[0] === 'apply') {
        throw new Error(JSON.stringify(result.findings, null, 1), { cause: error });
      }
      continue;
    }
    expect(ms).toBeLessThan(LIMIT_MS);
    return ms;
  }
}

test('preflight tells of every fault on every host at once, and changes nothing', async () => {
  const { hosts, cluster } = world;
  await Promise.all([
    hosts.on('cp-1', `${SQUAT}; ${CLONE}`),
    hosts.on('cp-2', `${SKEW}; ${CLONE}`),
    hosts.on('cp-3', 'mkdir -p /var/lib/etcd/member'),
    hosts.on('w-1', FILL),
  ]);
  const outcome = await cluster.run('apply', '--yes');
  expect(
    errorsOf(outcome)
      .map(({ code, subject }) => `${code} ${subject}`)
      .sort(),
  ).toEqual(['clock-skew cp-2', 'disk-full w-1', 'host-taken cp-3', 'identity-duplicate cp-2', 'port-taken cp-1']);
  expect((await launchway(scratch(), ['doctor', '--from', outcome.result.archive])).codes).toEqual(outcome.codes);
  expect(await hosts.on('cp-1', 'ls /etc /opt /var/lib')).not.toContain('launchway');
  await Promise.all([
    hosts.on('cp-1', 'systemctl stop squatter; umount /etc/machine-id'),
    hosts.on('cp-2', 'rm /usr/local/bin/date; umount /etc/machine-id'),
    hosts.on('w-1', 'umount --lazy /var/log'),
  ]);
});

test('remains of an earlier cluster', async () => {
  staged++;
  const fault = { code: 'host-taken', cause: /files from another cluster: \/var\/lib\/etcd\/member/, subject: 'cp-3' };
  onTestFinished(() => world.hosts.on('cp-3', 'rm -r /var/lib/etcd'));
  times.push(await timeToName(fault, ['doctor']));
});

test('an install that is slow but progressing gives no error, and nor does the healthy cluster', async () => {
  const { cluster } = world;
  let isDone = false;
  const install = cluster.apply().finally(() => (isDone = true));
  const meanwhile = [];
  const look = async () => {
    meanwhile.push(errorsOf(await cluster.run('doctor')));
    if (!isDone) await look();
  };
  await Promise.all([install, look()]);
  world.kubectl = await cluster.kubectl();
  world.image = cluster.source.imageNames.busybox;
  expect(meanwhile.length).toBeGreaterThan(3);
  expect(meanwhile.flat()).toEqual([]);

  const { result } = await cluster.succeed('health');
  expect(result.checks.filter(({ outcome }) => outcome !== 'passed')).toEqual([
    { name: 'NetworkPolicy enforcement', outcome: 'skipped' },
  ]);
  await eventually(() => world.kubectl('get', 'all', '-A', '-l', 'launchway/health', '-o', 'name'), 5).toBe('');
});

describe.each(Object.entries({ ACCESS, HOST, CONTROL_PLANE, WORKLOAD }))('%s', (_, faults) => {
  test.each(faults)('$name', async (fault) => {
    staged++;
    await fault.stage(world);
    let ms;
    try {
      ms = await timeToName(fault, [fault.command ?? 'doctor']);
      if (fault.apply) await timeToName(fault, ['apply', '--yes', '--timeout', '70s']);
    } finally {
      await fault.undo(world);
      await world.cluster.apply();
    }
    times.push(ms);
  });
});

test('two unrelated faults are both named, the archive says the same offline, and it holds no secret', async () => {
  const { cluster } = world;
  await Promise.all([CRASHING.stage(world), ROUTE.stage(world)]);
  const archive = join(scratch(), 'evidence.tar.gz');
  let live;
  await eventually(async () => {
    live = await cluster.run('doctor', '--save', archive, '--verbose');
    return errorsOf(live).map(({ code }) => code);
  }, 60).toEqual(['route-missing', 'container-crashing']);
  expect((await launchway(scratch(), ['doctor', '--from', archive])).result.findings).toEqual(live.result.findings);

  const { stderr } = await execute([process.execPath, MAIN, 'doctor'], { cwd: cluster.folder, ...cluster.options });
  expect(stderr).toContain('postgres://app:[redacted]@db [redacted]');
  expect(stderr).not.toMatch(/(?!\n)\p{Cc}/u);
  const shown = [gunzipSync(readFileSync(archive)), JSON.stringify(live.events), stderr].join();
  const { cluster: authority, secretsAtRest } = cluster.state.keys;
  for (const secret of [POD_SECRET, REGISTRY_PASSWORD, secretsAtRest, authority.key.split('\n')[1]]) {
    expect(shown).not.toContain(secret);
    expect(shown).not.toContain(Buffer.from(secret).toString('base64'));
  }
  await CRASHING.undo(world);
  await cluster.apply();
  await eventually(async () => errorsOf(await cluster.run('doctor')), 30).toEqual([]);
});
