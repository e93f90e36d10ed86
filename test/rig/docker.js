// A real Docker daemon, in the sealed network and a root of its own. Run this file to fetch it.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { cache, step, systemRecipe } from './host-image.js';

/** Debian 12's dockerd cannot start a privileged container where a capability is withheld from root. */
const RECIPE = systemRecipe({
  kind: 'docker',
  suite: 'trixie',
  packages: ['docker.io', 'iptables', 'iproute2', 'procps'],
  setUp: 'apt-get clean',
});

const START = `
  set -e
  mount --bind "$1" "$1"; cd "$1"
  for folder in proc sys dev; do mount --rbind /$folder $folder; done
  # For the bind mounts of platform.mounts.
  mkdir -p ".$2"; mount --bind "$2" ".$2"
  # dockerd would raise the machine's limits on keys.
  mount -o bind,ro proc/sys/kernel proc/sys/kernel
  mkdir -p old var/lib/docker
  mount --bind var/lib/docker var/lib/docker
  pivot_root . old; cd /; umount --lazy old
  mount --make-rshared /
  exec dockerd --default-runtime staging --add-runtime staging=/staging-runc`;

/** runc allows no mount in /proc, so a hook puts a test's kernel configuration there. Go merges the repeated key. */
const HOOK = {
  path: '/bin/sh',
  args: ['sh', '-c', '/bin/mount --bind /config.gz proc/config.gz'],
};
const STAGING_RUNC = `#!/bin/sh
for argument; do
  if [ "\${previous:-}" = --bundle ] && [ -e /config.gz ]; then
    sed -i '1s#^{#{"hooks":{"createContainer":[${JSON.stringify(HOOK)}]},#' "$argument/config.json"
  fi
  previous=$argument
done
exec runc "$@"
`;

/** Docker's rules, and its policy of dropping what is forwarded, would stay in the way of later tests. */
const CLEAR_NETWORK =
  'ip link delete docker0; iptables -P FORWARD ACCEPT; for t in filter nat; do iptables -t $t -F; iptables -t $t -X; done';

/** Points DOCKER_HOST at it. `system` is the operating system that it reports. */
export async function startDocker({ system } = {}) {
  const root = mkdtempSync('/var/tmp/launchway-docker.');
  execFileSync('tar', ['--extract', '--file', (await cache.file(RECIPE, 'root.tar', step)).path, '--directory', root]);
  writeFileSync(join(root, 'staging-runc'), STAGING_RUNC, { mode: 0o755 });
  mkdirSync(join(root, 'client'));
  writeFileSync(join(root, 'client/config.json'), '{}');
  if (system) writeFileSync(join(root, 'usr/lib/os-release'), `PRETTY_NAME="${system}"\n`);
  const logged = `exec >"$1/dockerd.log" 2>&1; ${START}`;
  const daemon = spawn(
    'unshare',
    ['--mount', '--propagation', 'private', 'sh', '-c', logged, 'start', root, tmpdir()],
    {
      stdio: 'ignore',
    },
  );
  const closed = once(daemon, 'close');
  const kill = () => void daemon.kill();
  process.once('exit', kill);
  Object.assign(process.env, { DOCKER_HOST: `unix://${root}/run/docker.sock`, DOCKER_CONFIG: join(root, 'client') });

  const log = () => readFileSync(join(root, 'dockerd.log'), { encoding: 'utf8', flag: 'a+' });
  while (!log().includes('API listen on')) {
    if (daemon.exitCode !== null) throw new Error(`dockerd ended: ${log().slice(-2000)}`);
    await sleep(100);
  }
  return {
    /** What containers find in /proc/config.gz from now on. */
    stageKernelConfiguration: (gzipped) => writeFileSync(join(root, 'config.gz'), gzipped),
    async stop() {
      process.off('exit', kill);
      kill();
      await closed;
      execFileSync('sh', ['-c', CLEAR_NETWORK]);
      rmSync(root, { recursive: true });
      // Podman reads it too.
      delete process.env.DOCKER_CONFIG;
    },
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await cache.fill(RECIPE, step);
