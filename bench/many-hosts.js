// What commands cost for each host, at 3 and at 100. The hosts are real sshds, each with a network and
// an /etc of its own inside one test host, which is also the second of two jump hosts on the way.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { Hosts } from '../test/rig/hosts.js';
import { execute, growth, MAIN, measure, ms } from './measure.js';

const SIZES = [3, 100];
/** No Kubernetes runs on these hosts, so some end with findings, and so with status 1. */
const COMMANDS = ['validate', 'status', 'doctor', 'certs status', 'kubeconfig', 'ssh n-0 -- true'];
const addressOf = (index) => `198.51.100.${10 + index}`;

const START_TARGETS = `
  printf 'AllowTcpForwarding yes\\n' >/etc/ssh/sshd_config.d/access.conf; systemctl restart ssh
  ip link add targets type bridge; ip address add 198.51.100.1/24 dev targets; ip link set targets up
  for index in $(seq 0 ${SIZES[0] + SIZES[1] - 1}); do
    ip netns add t$index; ip link add t$index type veth peer eth0 netns t$index; ip link set t$index master targets up
    ip -n t$index address add 198.51.100.$((10 + index))/24 dev eth0; ip -n t$index link set eth0 up
    cp -a /etc /tmp/etc$index; systemd-id128 new >/tmp/etc$index/machine-id
    nsenter --net=/run/netns/t$index unshare --mount sh -c "mount --bind /tmp/etc$index /etc; /usr/sbin/sshd -o PidFile=none"
  done`;

/** A host that is claimed gets a whole survey in a plan, where a new one gets only a first look. */
async function claimHosts(file, count) {
  // With an empty cache there is nothing to send, and the run is ended before it has failed to fetch anything.
  const child = spawn(process.execPath, [MAIN, '-f', file, 'artifacts', 'push', '--yes', '--json'], {
    env: { ...process.env, LAUNCHWAY_CACHE_DIR: `${file}.cache` },
  });
  const closed = once(child, 'close');
  let [claimed, last] = [0, ''];
  for await (last of createInterface(child.stdout)) {
    const { type, id, outcome } = JSON.parse(last);
    if (type === 'finished' && id.startsWith('host/') && outcome === 'changed' && ++claimed === count) {
      child.kill('SIGINT');
    }
  }
  await closed;
  if (claimed < count) throw new Error(`claimed ${claimed} of ${count} hosts: ${last.slice(0, 2000)}`);
}

/** Launchway and every process that it has started, with shared pages counted once. */
function megabytesOf(marker) {
  const kilobytes = readdirSync('/proc').map((pid) => {
    try {
      if (!readFileSync(`/proc/${pid}/environ`, 'utf8').includes(marker)) return 0;
      return Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1]);
    } catch {
      return 0;
    }
  });
  return kilobytes.reduce((sum, each) => sum + each, 0) * 1.024e-3;
}

async function measurePlan(file, count) {
  const began = performance.now();
  const child = spawn(process.execPath, [MAIN, '-f', file, 'plan', '--json', '--verbose'], {
    env: { ...process.env, MEASURED: file },
  });
  let megabytes = 0;
  const sampler = setInterval(() => (megabytes = Math.max(megabytes, megabytesOf(`MEASURED=${file}`))), 250);
  const [output, [status]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  clearInterval(sampler);
  if (status !== 0) throw new Error(output.slice(-2000));
  const trips = output.match(/"text":"\$ ssh (?!-G)/g).length;
  return { trips: trips / count, megabytes: megabytes / count, time: performance.now() - began };
}

export async function manyHosts() {
  const hosts = await Hosts.start(['inner']);
  const folder = mkdtempSync(join(tmpdir(), 'launchway-bench-'));
  try {
    await hosts.on('inner', START_TARGETS);
    const { ssh } = hosts.fields([]).platform;
    const platform = { type: 'hosts', ssh: { ...ssh, jump: `${ssh.jump},guest@${hosts.addressOf('inner')}` } };
    const costs = [];
    for (const [first, count] of [[0, SIZES[0]], SIZES]) {
      const [controlPlane, ...workers] = Array.from({ length: count }, (_, index) => ({
        name: `n-${index}`,
        address: addressOf(first + index),
      }));
      const file = join(folder, `${count}.yaml`);
      const machines = { controlPlane: { hosts: [controlPlane] }, workers: [{ name: 'general', hosts: workers }] };
      const document = {
        apiVersion: 'launchway/v1',
        kind: 'Cluster',
        name: `of-${count}`,
        platform,
        ...machines,
        artifacts: { source: 'packages' },
      };
      writeFileSync(file, JSON.stringify(document));
      await claimHosts(file, count);
      const runs = [];
      for (const command of COMMANDS) {
        const words = [process.execPath, MAIN, '-f', file, ...command.split(' ')];
        runs.push(await measure(() => execute(words, { allowed: [0, 1] })));
      }
      costs.push({ ...(await measurePlan(file, count)), runs });
    }
    const [few, many] = costs;
    const row = (name, key, unit) => [
      `plan's ${name} for each host, 100 / 3`,
      many[key] / few[key],
      1,
      `${many[key].toFixed(2)} / ${few[key].toFixed(2)}${unit}`,
    ];
    return [
      row('round trips', 'trips', `; ${ms(many.time)} / ${ms(few.time)} in all`),
      row('memory', 'megabytes', ' MB'),
      ...COMMANDS.map((command, at) => growth(command, 'host', SIZES, [few.runs[at], many.runs[at]])),
    ];
  } finally {
    await hosts.stop();
    rmSync(folder, { recursive: true });
  }
}
