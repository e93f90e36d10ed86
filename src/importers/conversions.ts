// Settings that several tools have, in Launchway's terms.

import { asDnsLabel } from '../config/fields.ts';
import { LONGEST_NAME } from '../config/schema.ts';
import { LONGEST_POOL_NAME, MAX_WORKERS } from '../config/sections/machines.ts';
import { defaultMinorOf, minorOf, SUPPORTED_MINORS } from '../config/versions.ts';
import { Redactor } from '../diagnosis/redaction/redactor.ts';
import { parseAddress } from '../net/address.ts';
import { SMALLEST_DISK_GB } from '../providers/aws/common/schema.ts';
import type { Draft } from './importer.ts';
import { changedTo, MappedValue, needed, type Setting, Unresolved } from './setting.ts';

export const OWN_SSH_KEY = 'Launchway generates its own SSH key, which `launchway ssh` uses';
export const OWN_ROLES = 'Launchway creates the IAM roles that the cluster needs';
export const OWN_SUBNETS = "Launchway divides the VPC's CIDR into subnets itself";
export const OWN_VOLUMES = 'disks are encrypted gp3 volumes';
export const OWN_IMAGE = "Launchway pins the OS vendor's newest AMI, and installs Kubernetes on it";
export const OWN_BOOT_SERVICE = "Launchway's boot service replaces Matchbox";
export const A_POOL = 'at least one pool, such as [{ name: general, count: 2 }]';
export const A_REGION = 'the region, such as eu-west-2';
export const ALREADY_THE_DEFAULT = 'Launchway already does this';

/** The setting's value, or a placeholder that asks for `what`. */
export function required(setting: Setting, what: string): MappedValue {
  return setting.text() ?? needed(what);
}

export function label(setting: Setting, longest: number, name = setting.word ?? ''): MappedValue {
  const tidied = asDnsLabel(name, longest);
  const change = `renamed to ${tidied}: a name can have up to ${longest} lower-case letters, digits and dashes`;
  return setting.as(tidied, tidied === name ? undefined : change);
}

export function clusterName(setting: Setting, longest = LONGEST_NAME): MappedValue {
  return setting.isSet ? label(setting, longest) : needed("the cluster's name");
}

export function poolName(setting: Setting, name?: string): MappedValue {
  return label(setting, LONGEST_POOL_NAME, name);
}

/** EKS chooses the patch version itself. */
export function version(setting: Setting, { isEks = false } = {}): MappedValue {
  const fallback = defaultMinorOf('upstream');
  if (!setting.isSet) return changedTo(fallback, `no version was set, so ${fallback} is used`);
  const asked = /^v?(\d+\.\d+(\.\d+)?)/.exec(setting.word ?? '')?.[1] ?? '';
  if (SUPPORTED_MINORS.includes(minorOf(asked))) {
    const kept = isEks ? minorOf(asked) : asked;
    const change = `${asked} became ${kept}, since EKS chooses the patch version`;
    return setting.as(kept, kept === asked ? undefined : change);
  }
  const range = `${SUPPORTED_MINORS[0]} to ${SUPPORTED_MINORS.at(-1)}`;
  return setting.as(fallback, `${setting.word} became ${fallback}, since Launchway supports ${range}`);
}

export function controlPlaneCount(setting: Setting): MappedValue | undefined {
  const count = Number(setting.word);
  const odd = Math.min(5, count | 1);
  if (!Number.isInteger(count) || odd === count) return setting.number();
  return setting.as(odd, `${count} became ${odd}, since a cluster has 1, 3 or 5 control planes`);
}

export function diskGb(setting: Setting, fallback?: number): MappedValue | undefined {
  if (!(Number(setting.word) < SMALLEST_DISK_GB)) return setting.number(fallback);
  return setting.as(SMALLEST_DISK_GB, `${setting.word} became ${SMALLEST_DISK_GB}, the minimum disk size of a node`);
}

export function secretReference(setting: Setting, env: string): MappedValue {
  const change = `put the secret in the environment variable ${env}`;
  return new MappedValue({ env }, { from: setting.isSet ? [setting] : [], change });
}

/** Splits a URL into the URL without credentials, and the credentials. */
export function splitLogin(
  setting: Setting,
  env: string,
): { url?: MappedValue; username?: MappedValue; secret?: MappedValue } {
  const { word } = setting;
  const url = word === undefined ? null : URL.parse(word.includes('://') ? word : `http://${word}`);
  if (!url) return { url: setting.isSet ? needed(`${setting.name} is not a URL`, setting) : undefined };
  const { username, password } = url;
  Object.assign(url, { username: '', password: '', search: '', hash: '' });
  return {
    url: setting.as(url.href.replace(/\/$/, '')),
    // With no password, the user's part is a token.
    username: password ? setting.as(decodeURIComponent(username)) : undefined,
    secret: username || password ? secretReference(setting, env) : undefined,
  };
}

/** Judges by format or key name. A secret cannot be imported into a key that takes no secret reference. */
export function holdsSecret(values: object): boolean {
  const redactor = new Redactor({});
  redactor.learnNamed(values);
  const text = JSON.stringify(values);
  return redactor.text(text) !== text;
}

/** From "key=value:Effect", or from a key and "value:Effect". */
export function taint(setting: Setting, text: string): MappedValue {
  const [, key, value, effect] = /^([^=:]*)(?:=([^:]*))?(?::(.*))?$/.exec(text) ?? [];
  return setting.as({ key, ...(value && { value }), effect });
}

/** From a list of objects, or a mapping from keys to "value:Effect". */
export function taints(setting: Setting): unknown[] {
  const effectOf = ({ word = '' }: Setting): string =>
    word.replace(/(?:^|-)(\w)/g, (_, first: string) => first.toUpperCase());
  return [
    ...setting.entries().map(([key, each]) => taint(each, `${key}=${each.word}`)),
    ...setting.items().map((each) => ({
      key: each.at('key').text(),
      value: each.at('value').text(),
      effect: each.at('effect').as(effectOf(each.at('effect'))),
    })),
  ];
}

export function endpointAccess(toPublic: Setting, toPrivate: Setting): MappedValue | undefined {
  const from = [toPublic, toPrivate].filter((each) => each.isOn || each.isOff);
  if (from.length === 0) return undefined;
  return new MappedValue(toPublic.isOff ? 'private' : toPrivate.isOn ? 'both' : 'public', { from });
}

function isAddress(text = ''): boolean {
  return parseAddress(text)?.family === 4;
}

/** Matchbox configurations list machines in three parallel lists. */
export function machines(listOf: (name: string) => Setting, more: (name: string) => Draft): unknown {
  const [names, macs, domains] = [listOf('names'), listOf('macs'), listOf('domains')];
  if (names.value instanceof Unresolved) return names.list();
  const length = Math.max(...[names, macs, domains].map((list) => list.items().length));
  return Array.from({ length }, (_, index) => {
    const [name, mac, domain] = [names.child(index), macs.child(index), domains.child(index)];
    return {
      name: name.isSet ? label(name, 63) : needed("the machine's name"),
      address: isAddress(domain.word)
        ? domain.text()
        : needed(`the IPv4 address of ${domain.word ?? 'the machine'}`, domain),
      mac: required(mac, 'the MAC address of the interface that the machine boots from'),
      ...more(name.word ?? ''),
    };
  });
}

/** The site's DHCP server already chains to Matchbox, and the boot service serves the same paths. */
export function metalPlatform(matchboxUrl: Setting, sshKeys: Setting): Draft {
  const url = URL.parse(matchboxUrl.word ?? '');
  const listen =
    url && isAddress(url.hostname)
      ? matchboxUrl.as(`${url.hostname}:${url.port || 80}`)
      : needed(`the IPv4 address and port that machines reach as ${url?.host ?? 'Matchbox'}`, matchboxUrl);
  const dhcp = new MappedValue('off', { comment: 'your DHCP server keeps chainloading /boot.ipxe' });
  const authorizedKeys = sshKeys.list() ?? needed('public keys for SSH');
  return { type: 'metal', boot: { listen, dhcp }, os: 'flatcar', ssh: { user: 'core' }, authorizedKeys };
}

/** For a platform whose machines the user has to create. */
export function hostsToSupply(prefix: string, count: Setting, fallback = 1): Draft[] {
  const asked = Number(count.word ?? fallback);
  if (!(asked <= MAX_WORKERS)) {
    return [{ name: `${prefix}-1`, address: needed(`as many hosts as ${count.name}`, count) }];
  }
  count.markHandled();
  return Array.from({ length: asked }, (_, index) => ({
    name: `${prefix}-${index + 1}`,
    address: needed('the IPv4 address of a machine that you create'),
  }));
}

export function onOwnHosts(platform: string): MappedValue {
  return changedTo('hosts', `Launchway cannot create machines on ${platform}, but can use existing ones`);
}
