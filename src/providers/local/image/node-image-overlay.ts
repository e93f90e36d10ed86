import { buffer } from 'node:stream/consumers';
import { type Layer, layerOfBytes } from '../../../artifacts/image-archive.ts';
import { payloadOf, type TarEntry, tarOf } from '../../../artifacts/tar.ts';
import { shellFile } from '../../../host/shell.ts';

export const ENTRYPOINT = '/usr/local/sbin/launchway-boot';
export const POD_RESOLV_CONF = '/run/launchway-resolv.conf';

const BOOT = shellFile(new URL('node-entrypoint.sh', import.meta.url), { pod_resolv_conf: POD_RESOLV_CONF });

/** Docker's resolver is on the node's loopback address, where no pod can reach it. */
const DNS_RELAY = `[Unit]
Description=Relays the DNS queries of pods to the container engine's resolver

[Service]
ExecStart=/usr/local/sbin/dns-relay --keep-in-foreground --conf-file=/dev/null --no-hosts --cache-size=0 --bind-interfaces --interface=eth0 --except-interface=lo
Restart=always
`;

const HOST_AFFECTING_UNITS = ['udevd', 'sysctl', 'modules-load', 'binfmt', 'pstore', 'logind'];
const UNWANTED_SERVICES = ['getty@', 'getty-static', 'console-getty', 'haproxy', 'docker-registry'];
/** They would run at each node's first boot, and rebuild what the image has or does not need. */
const UPDATE_SERVICES = ['ldconfig', 'systemd-journal-catalog-update'];
const UNWANTED_TIMERS = ['apt-daily', 'apt-daily-upgrade', 'fstrim'];
const MASKED_UNITS = [
  ...HOST_AFFECTING_UNITS.map((name) => `systemd-${name}.service`),
  ...[...UNWANTED_SERVICES, ...UPDATE_SERVICES].map((name) => `${name}.service`),
  ...UNWANTED_TIMERS.map((name) => `${name}.timer`),
];

/** What makes a Debian system with systemd safe to boot in a privileged container. */
export const OVERLAY: ({ path: string; text: string; mode?: number } | { path: string; linkTo: string })[] = [
  { path: ENTRYPOINT.slice(1), text: BOOT.text, mode: 0o755 },
  { path: 'etc/machine-id', text: '' },
  { path: 'etc/systemd/journald.conf', text: '[Journal]\nReadKMsg=no\nAudit=\nSystemMaxUse=100M\n' },
  { path: 'etc/systemd/system/dns-relay.service', text: DNS_RELAY },
  { path: 'etc/systemd/system/multi-user.target.wants/dns-relay.service', linkTo: '../dns-relay.service' },
  ...MASKED_UNITS.map((unit) => ({ path: `etc/systemd/system/${unit}`, linkTo: '/dev/null' })),
];

export async function overlayLayer(): Promise<Layer> {
  const entries = OVERLAY.map(
    (entry): TarEntry => ('text' in entry ? { ...entry, content: payloadOf(entry.text) } : entry),
  );
  return layerOfBytes(await buffer(tarOf(entries).read()));
}
