// Servers as a user has them: containers with sshd that admit only the jump host, and that have no DNS.
import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { probeEngine } from '../../dist/providers/local/engine/engine.js';
import { ulimitOptions } from '../../dist/providers/local/engine/ulimits.js';
import { ENTRYPOINT } from '../../dist/providers/local/image/node-image-overlay.js';
import { nodeOptions } from '../../dist/providers/local/resources/node-container.js';
import { loadHostImage, step } from './host-image.js';

export const SUBNET = '192.0.2.0/24';
/** This machine's own address among the hosts, on which tests serve mirrors. */
export const GATEWAY = '192.0.2.1';
export const JUMP = '192.0.2.2';
export const SPARE_ADDRESS = '192.0.2.100';
const NETWORK = 'hosts';

const run = async (program, ...args) =>
  (await promisify(execFile)(program, args, { maxBuffer: 2 ** 26 })).stdout.trim();
const podman = (...args) => run('podman', ...args);

const PREPARE = `
  echo "$AUTHORIZED" >/etc/ssh/authorized_keys
  [ -f /etc/ssh/host_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/host_key
  echo "$SSHD" >/etc/ssh/sshd_config.d/access.conf
  mkdir -p /run/sshd; ln -sf /dev/null /etc/systemd/system/dns-relay.service
  exec "$@"`;

export class Hosts {
  /** Stands in for the user's ~/.ssh, and has a name that needs quoting. */
  folder = mkdtempSync(join(tmpdir(), `rig's "$(keys)" 100% `));
  identityFile = join(this.folder, '-id');
  knownHosts = join(mkdtempSync(join(tmpdir(), 'rig-')), 'Jürgen’s known hosts');
  configFile = join(this.folder, 'ssh_config');
  addresses = new Map();

  static async start(names, system = 'trixie') {
    const hosts = new Hosts();
    await run('ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', hosts.identityFile);
    writeFileSync(hosts.configFile, `UserKnownHostsFile "${hosts.knownHosts}"\n`);
    await podman('network', 'create', '--subnet', SUBNET, '--disable-dns', NETWORK);
    hosts.facts = (await probeEngine('podman', step)).facts;
    hosts.image = await loadHostImage(system);
    await Promise.all([
      hosts.#create('jump', JUMP, hosts.image, 'Port 2222', [], ['/usr/sbin/sshd', '-D', '-e']),
      ...names.map((name) => hosts.add(name)),
    ]);
    return hosts;
  }

  /** Gives a name its address, without starting a host on it. */
  addressOf(name) {
    if (!this.addresses.has(name)) this.addresses.set(name, `192.0.2.${11 + this.addresses.size}`);
    return this.addresses.get(name);
  }

  async add(name, suite) {
    const address = this.addressOf(name);
    const image = suite ? await loadHostImage(suite) : this.image;
    const sshd = `AllowUsers *@${JUMP}\nAllowTcpForwarding no`;
    // Its own name is not the node's, as on most servers.
    const options = ['--hostname', `Server${address.split('.')[3]}`, ...nodeOptions(this.facts, `host-${name}`)];
    await this.#create(name, address, image, sshd, options, [ENTRYPOINT, address]);
    await this.booted(name);
  }

  booted(name) {
    return this.on(
      name,
      'until systemctl is-active --quiet ssh multi-user.target 2>/dev/null; do sleep 0.1; done; systemctl is-system-running --wait || :',
    );
  }

  on(name, script) {
    return podman('exec', `host-${name}`, 'bash', '-euo', 'pipefail', '-c', script);
  }

  podman(verb, name, ...args) {
    return podman(verb, ...args, `host-${name}`);
  }

  async remove(name) {
    await podman('rm', '--force', '--time', '0', `host-${name}`);
    await podman('volume', 'rm', '--force', `host-${name}`);
  }

  /** The parts of a cluster file that name these hosts. */
  fields(controlPlanes, workers = []) {
    const listed = (names) => names.map((name) => ({ name, address: this.addressOf(name) }));
    const { identityFile, configFile } = this;
    return {
      platform: { type: 'hosts', ssh: { user: 'ops', jump: `guest@${JUMP}:2222`, identityFile, configFile } },
      controlPlane: { hosts: listed(controlPlanes) },
      workers: workers.length > 0 ? [{ name: 'general', hosts: listed(workers) }] : [],
    };
  }

  async stop() {
    await Promise.all(['jump', ...this.addresses.keys()].map((name) => this.remove(name)));
    await podman('network', 'rm', NETWORK);
    for (const folder of [this.folder, join(this.knownHosts, '..')]) rmSync(folder, { recursive: true });
  }

  #create(name, address, image, sshd, options, command) {
    const args = [
      ['run', '--detach', '--name', `host-${name}`, '--network', NETWORK, '--ip', address, '--dns', 'none'],
      ['--mac-address', `02:00:00:00:00:${Number(address.split('.')[3]).toString(16).padStart(2, '0')}`],
      ['--http-proxy=false', '--cap-add', 'SYS_CHROOT,AUDIT_WRITE'],
      this.facts.needsRunc ? ['--runtime', 'runc'] : [],
      ['--env', `AUTHORIZED=${readFileSync(`${this.identityFile}.pub`, 'utf8')}`, '--env', `SSHD=${sshd}`],
      [...ulimitOptions(), ...options, image, 'sh', '-ec', PREPARE, 'prepare', ...command],
    ];
    return podman(...args.flat());
  }
}
