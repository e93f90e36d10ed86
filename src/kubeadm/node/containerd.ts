import { posix } from 'node:path';
import { parse, type TomlTable, type TomlValue } from 'smol-toml';
import { tryOrUndefined } from '../../engine/lenient.ts';
import type { File } from '../../host/files.ts';
import { NODE_PATH } from '../../host/host.ts';
import {
  CNI_BIN,
  CNI_TEMPLATE,
  CONTAINERD,
  CONTAINERD_AUTHORITIES,
  CONTAINERD_CONFIG,
  CONTAINERD_DROP_IN,
  CONTAINERD_ENVIRONMENT,
  CONTAINERD_UNIT,
  OPTIONAL_MARK,
} from '../../host/layout.ts';
import type { Cluster, Desired } from '../cluster.ts';
import type { Settings } from '../settings.ts';
import { partPath } from './delivery/paths.ts';
import type { MachineTraits } from './machine.ts';

const REGISTRIES = `${CONTAINERD}/certs.d`;
const CA_FOLDER = posix.dirname(CONTAINERD_AUTHORITIES);

/** Version 3, which came with containerd 2, split the one CRI plugin in two. */
const CRI = 'io.containerd.grpc.v1.cri';
const RUNTIME = 'io.containerd.cri.v1.runtime';
const IMAGES = 'io.containerd.cri.v1.images';

/** What still means the same in a file of version 1, as Docker's package ships. */
const VERSIONLESS_KEYS = ['root', 'state', 'temp', 'oom_score', 'grpc', 'debug', 'metrics'];

export function readToml(text: string): TomlTable | undefined {
  return tryOrUndefined(() => parse(text));
}

/**
 * The host's own configuration with the cluster's settings laid over it, so its data folder and other
 * runtimes stay. Without one it is of version 2, which containerd 1.7 and 2 both read.
 */
export function containerdConfiguration(
  { source, settings, pins }: Desired,
  traits: MachineTraits,
  hostsOwn: string,
): TomlTable {
  const own = readToml(hostsOwn) ?? {};
  const version = Number(own.version ?? 1);
  const config =
    version > 1
      ? own
      : { version: 2, ...Object.fromEntries(Object.entries(own).filter(([key]) => VERSIONLESS_KEYS.includes(key))) };
  if (Array.isArray(config.disabled_plugins)) {
    config.disabled_plugins = config.disabled_plugins.filter((name) => !/\bcri\b/.test(JSON.stringify(name)));
  }

  const isSplit = version > 2;
  const runtime = tableAt(config, 'plugins', isSplit ? RUNTIME : CRI);
  const images = tableAt(config, 'plugins', isSplit ? IMAGES : CRI);
  if (isSplit) tableAt(images, 'pinned_images').sandbox = source.imageNames.pause;
  else images.sandbox_image = source.imageNames.pause;
  // A node that is a container may not be allowed to lower OOM scores.
  runtime.restrict_oom_score_adj = traits.sharesKernel;

  const cni = tableAt(runtime, 'cni');
  const plugins = traits.ownCniDirectory ?? CNI_BIN;
  // containerd 2.1 replaced the key with a list, and refuses a file that has both.
  if (cni.bin_dirs) cni.bin_dirs = [plugins];
  else cni.bin_dir = plugins;
  delete cni.conf_dir;
  if (settings.features.allocatesPodCidrs && pins.network.plugin === 'routed') cni.conf_template = CNI_TEMPLATE;

  const runc = tableAt(runtime, 'containerd', 'runtimes', 'runc');
  runc.runtime_type = 'io.containerd.runc.v2';
  tableAt(runc, 'options').SystemdCgroup = true;
  if (settings.registries.length > 0) addRegistries(tableAt(images, 'registry'), settings.registries);
  return config;
}

function addRegistries(registry: TomlTable, registries: Settings['registries']): void {
  if (registries.some(({ mirror }) => mirror)) {
    registry.config_path = REGISTRIES;
    // The older ways to say the same, with which containerd refuses to start once there is a config_path.
    delete registry.mirrors;
    for (const host of Object.keys(registry.configs ?? {})) delete tableAt(registry, 'configs', host).tls;
  }
  for (const { name, mirror, login } of registries) {
    // containerd looks credentials up by the server that it talks to, and for a mirror by the image's registry.
    const mirrors = mirror ? [new URL(mirror).host] : [];
    const servers = [name === 'docker.io' ? 'registry-1.docker.io' : name, name, ...mirrors];
    for (const server of login ? servers : []) tableAt(registry, 'configs', server).auth = { ...login };
  }
}

function tableAt(root: TomlTable, ...path: string[]): TomlTable {
  const isTable = (value: TomlValue | undefined): value is TomlTable =>
    typeof value === 'object' && !Array.isArray(value);
  return path.reduce((table, key) => {
    const child = table[key];
    return isTable(child) ? child : (table[key] = {});
  }, root);
}

export function containerdEnvironment({ variables, authorities }: Cluster['egress']): Record<string, string> {
  return {
    ...variables,
    // Go trusts these folders besides the system's bundle, so the host's own trust store is left alone.
    ...(authorities && { SSL_CERT_DIR: `${CA_FOLDER}:/etc/ssl/certs:/etc/pki/tls/certs` }),
  };
}

/** Everything but the configuration itself: the unit, and what mirrors, a proxy and private CAs call for. */
export function containerdFiles({ source, settings, egress }: Desired, traits: MachineTraits): File[] {
  const optional = (path: string, ...lines: string[]): File => ({
    path,
    content: [OPTIONAL_MARK, ...lines, ''].join('\n'),
  });
  const assignments = Object.entries(containerdEnvironment(egress)).map(([name, value]) => `${name}='${value}'`);
  const service = [
    ...(assignments.length > 0 ? [`EnvironmentFile=${CONTAINERD_ENVIRONMENT}`] : []),
    // Flatcar's unit names a file under /usr.
    ...(traits.readOnlyUsr && traits.hasContainerd
      ? ['ExecStart=', `ExecStart=containerd --config ${CONTAINERD_CONFIG}`]
      : []),
  ];
  return [
    ...(traits.hasContainerd ? [] : [unit(source.versions)]),
    ...(service.length > 0 ? [{ ...optional(CONTAINERD_DROP_IN, '[Service]', ...service), mode: '644' } as const] : []),
    ...(assignments.length > 0 ? [optional(CONTAINERD_ENVIRONMENT, ...assignments)] : []),
    ...(egress.authorities ? [optional(CONTAINERD_AUTHORITIES, egress.authorities)] : []),
    ...settings.registries.flatMap(({ name, mirror }) =>
      mirror ? optional(`${REGISTRIES}/${name}/hosts.toml`, ...mirrorLines(mirror)) : [],
    ),
  ];
}

/** As the `server` too, so that a mirror's failure is told as that, and not as the registry being out of reach. */
function mirrorLines(mirror: string): string[] {
  const url = JSON.stringify(mirror.replace(/\/+$/, ''));
  const options = ['capabilities = ["pull", "resolve"]', `override_path = ${new URL(mirror).pathname !== '/'}`];
  return [`server = ${url}`, ...options, `[host.${url}]`, ...options];
}

function unit(versions: Cluster['source']['versions']): File {
  const bin = `${partPath('containerd', versions.containerd)}/bin`;
  const runcFolder = partPath('runc', versions.runc).replace(/\/runc$/, '');
  const content = `[Unit]
Description=The container runtime
After=network.target dbus.service

[Service]
Type=notify
Environment=PATH=${bin}:${runcFolder}:${NODE_PATH}
ExecStart=${bin}/containerd
Restart=always
RestartSec=2
# Containers have cgroups of their own, and outlive a restart.
Delegate=yes
KillMode=process
TasksMax=infinity
LimitNPROC=infinity
LimitNOFILE=1048576
OOMScoreAdjust=-999

[Install]
WantedBy=multi-user.target
`;
  return { path: CONTAINERD_UNIT, content, mode: '644' };
}
