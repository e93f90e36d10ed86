import { readFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import type { PackagePins } from '../../config/pins.ts';
import { Failure } from '../../engine/finding.ts';
import { type Step, transferReporter } from '../../engine/step.ts';
import { sha256 } from '../../host/files.ts';
import { runProgram } from '../../host/process.ts';
import { type Script, sh } from '../../host/shell.ts';
import type { Cache, Recipe } from '../cache.ts';
import type { Architecture } from '../image-archive.ts';
import { runPackageTool } from './client.ts';

export const NODE_PACKAGES = [
  ['systemd', 'systemd-sysv', 'dbus', 'procps', 'iproute2', 'nftables', 'iptables', 'socat', 'dnsmasq-base'],
  ['containerd', 'runc', 'containernetworking-plugins', 'ca-certificates', 'haproxy', 'netbase'],
  // The load balancer and the registry of platform `local`.
  ['nodejs', 'docker-registry'],
].flat();
const IMAGE_PACKAGES = ['etcd-server', 'etcd-client', 'busybox-static', 'catatonit'];

/** Creates an image layer from the given files, with the shared libraries of any binaries among them. */
const CUT_LAYER = sh`cut_layer() {
    name=$1; shift
    { printf '%s\\n' "$@"; ldd "$@" 2>/dev/null | grep -o '[[:space:]]/[^ ]*' | tr -d '[:blank:]'; } | sort -u |
      tar --create --dereference --hard-dereference --file "/layers/$name.tar" --files-from -
  }`;

/** Runs inside the new system. Its text is part of the cache key, and so of the node image's name. */
const CUT_LAYERS = sh`
  set -e
  mkdir -p /layers /tools/bin /tools/tmp
  ${CUT_LAYER}
  cut_layer libc /lib/*/libresolv.so.2 /lib/*/libpthread.so.0 /lib/*/libdl.so.2
  cut_layer etcd /usr/bin/etcd /usr/bin/etcdctl
  cut_layer haproxy /usr/sbin/haproxy
  # Without it nft lists "tcp" as 6, and kube-proxy then deletes every Service at its next full sync.
  cut_layer nft /usr/sbin/nft /etc/protocols

  cp /usr/bin/busybox /usr/bin/catatonit /tools/bin/
  for applet in $(busybox --list); do [ -e "/tools/bin/$applet" ] || ln -s busybox "/tools/bin/$applet"; done
  printf '#!/bin/sh\\n[ "$1" = -v ] || exec catatonit -P\\n' >/tools/pause
  chmod 755 /tools/pause; chmod 1777 /tools/tmp
  tar --create --file /layers/busybox.tar --directory /tools bin tmp pause

  dpkg-query --show >/layers/versions.txt
  dpkg --purge ${IMAGE_PACKAGES}
  rm -r /tools`;

/** One Debian system gives `root.tar` for nodes, and the layers that CUT_LAYERS names. */
export function debianRecipe(pins: PackagePins, architecture: Architecture): Recipe {
  const etcd = pins.etcdFrom ? undefined : pins.etcd;
  const inputs = sha256(JSON.stringify([pins.containerd, etcd, NODE_PACKAGES, CUT_LAYERS.text]));
  return {
    key: `debian-${pins.debian}-${architecture}-${inputs.slice(0, 8)}`,
    description: `Debian ${pins.debian} with containerd ${pins.containerd}${etcd ? ` and etcd ${etcd}` : ''}`,
    async make(output, _scratch, step) {
      const system = { suite: pins.debian, architecture, packages: [...NODE_PACKAGES, ...IMAGE_PACKAGES] };
      await bootstrap({ ...system, cut: CUT_LAYERS, root: join(output, 'root.tar') }, output, step);
      await checkVersion(output, pins.debian, 'containerd', pins);
      if (!pins.etcdFrom) await checkVersion(output, pins.debian, 'etcd', pins);
    },
  };
}

/** Extracts the matching files of that system into `folder`, and returns their paths, sorted. */
export async function extractFromRoot(
  debian: Recipe,
  cache: Cache,
  wanted: RegExp,
  folder: string,
  step: Step,
): Promise<string[]> {
  const { extract } = await import('tar/extract');
  const { path: file } = await cache.file(debian, 'root.tar', step);
  const paths: string[] = [];
  const filter = (path: string): boolean => wanted.test(posix.normalize(path)) && paths.push(posix.normalize(path)) > 0;
  await extract({ file, cwd: folder, strict: true, preserveOwner: false, filter });
  return paths.sort();
}

const CUT_ETCD = sh`
  set -e
  mkdir -p /layers
  ${CUT_LAYER}
  cut_layer etcd /usr/bin/etcd*
  dpkg-query --show >/layers/versions.txt`;

/** For an etcd from another suite than the rest. */
export function etcdRecipe(suite: string, pins: PackagePins, architecture: Architecture): Recipe {
  const system = { suite, architecture, packages: ['etcd-server', 'etcd-client'], cut: CUT_ETCD, root: '/dev/null' };
  return {
    key: `etcd-${pins.etcd}-${suite}-${architecture}-${sha256(CUT_ETCD.text).slice(0, 8)}`,
    description: `etcd ${pins.etcd} from Debian ${suite}`,
    async make(output, _scratch, step) {
      await bootstrap(system, output, step);
      await checkVersion(output, suite, 'etcd', pins);
    },
  };
}

/** Debian's keepalived will not start without its build options. It also looks up users, and writes to /run. */
const CUT_KEEPALIVED = sh`
  set -e
  mkdir -p /layers
  ${CUT_LAYER}
  cut_layer keepalived /usr/sbin/keepalived /etc/keepalived/keepalived.config-opts /etc/passwd /etc/group
  tar --append --no-recursion --file /layers/keepalived.tar /run`;

/** Built separately, since only a cluster with a virtual IP needs it. */
export function keepalivedRecipe({ debian }: PackagePins, architecture: Architecture): Recipe {
  const system = { suite: debian, architecture, packages: ['keepalived'], cut: CUT_KEEPALIVED, root: '/dev/null' };
  return {
    key: `keepalived-${debian}-${architecture}-${sha256(CUT_KEEPALIVED.text).slice(0, 8)}`,
    description: `keepalived from Debian ${debian}`,
    make: (output, _scratch, step) => bootstrap(system, output, step),
  };
}

interface System {
  suite: string;
  architecture: Architecture;
  packages: string[];
  /** Leaves the files to keep in /layers. */
  cut: Script;
  /** Where the system itself goes, as a tar. */
  root: string;
}

export async function bootstrap(
  { suite, architecture, packages, cut, root }: System,
  output: string,
  step: Step,
): Promise<void> {
  const args = [
    ['--variant=minbase', `--architectures=${architecture}`],
    `--include=${packages.join(',')}`,
    ['doc', 'locale', 'man'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
    `--customize-hook=${sh`chroot "$1" sh -c ${cut.text}`.text}`,
    `--customize-hook=${sh`sync-out /layers ${output}`.text}`,
    '--customize-hook=rm -r "$1/layers"',
  ].flat();
  await mmdebstrap(args, suite, root, step);
}

export async function mmdebstrap(options: string[], suite: string, target: string, step: Step): Promise<void> {
  // mmdebstrap takes none of this machine's settings for apt, and a mirror that is a snapshot needs this one.
  const { stdout: freshness } = await runProgram(['apt-config', 'dump', 'Acquire::Check-Valid-Until'], step);
  const inherited = freshness.trim() ? [`--aptopt=${freshness.trim()}`] : [];
  // In its own mount namespace, a killed build cannot leave this machine's /dev mounted in its folder.
  const args = ['--mode=unshare', '--verbose', ...inherited, ...options, suite, target];
  const runOptions = { env: { LC_ALL: 'C' }, onErrorLine: aptProgress(step) };
  await runPackageTool('mmdebstrap', args, `Debian ${suite}`, step, runOptions);
}

const UNITS: Record<string, number> = { B: 1, kB: 1e3, MB: 1e6 };

/** Follows apt's "Need to get 80.5 MB" and "Get:3 ... [455 kB]" lines, and mmdebstrap's stages. */
export function aptProgress(step: Step): (line: string) => void {
  let report: ((bytes: number) => void) | undefined;
  let bytes = 0;
  return (line) => {
    const [, total, fetched, unit = ''] = /^(?:Need to get ([\d.,]+)|Get:\d+ .*\[([\d.,]+)) ([kM]?B)/.exec(line) ?? [];
    const size = Math.round(Number((total ?? fetched)?.replaceAll(',', '')) * (UNITS[unit] ?? 0));
    if (total) [report, bytes] = [transferReporter(step, 'downloading', size), 0];
    if (fetched) report?.((bytes += size));
    if (line.startsWith('Fetched ') && report) {
      report = undefined;
      step.emit({ type: 'waiting', id: step.id, awaited: 'dpkg', reason: 'unpacking and setting up' });
    }
  };
}

const PACKAGE_OF = { containerd: 'containerd', etcd: 'etcd-server' };

async function checkVersion(
  output: string,
  suite: string,
  pin: keyof typeof PACKAGE_OF,
  pins: PackagePins,
): Promise<void> {
  const installed = await readFile(join(output, 'versions.txt'), 'utf8');
  const shipped = new RegExp(`^${PACKAGE_OF[pin]}\\t(?:\\d+:)?([\\d.]+)`, 'm').exec(installed)?.[1];
  if (shipped === pins[pin]) return;
  throw new Failure({
    code: 'artifact-unavailable',
    subject: `${pin} ${pins[pin]}`,
    cause: `Debian ${suite} ships ${pin} ${shipped}, not the pinned version`,
    fix: `to accept it, set packages.${pin} to ${shipped} in the lock file`,
  });
}
