import { type File, firstDrift, writeFiles } from '../../host/files.ts';
import { readChecksums } from '../../host/lines.ts';
import { type Script, sh, shellFile } from '../../host/shell.ts';
import { halvesOf } from '../../net/address.ts';
import type { Firewall } from './firewall.ts';
import { type Chain, portRange, type Rule } from './rules.ts';

// The cluster has its own policies. Nodes stay in their zones, since a moved source loses what its old zone allows.

const PREFIX = 'launchway-';
const FOLDER = '/etc/firewalld';
const ZONE = `${PREFIX}pods`;
const ZONE_PATH = `${FOLDER}/zones/${ZONE}.xml`;
/** The zone's priority. */
const LAST = 32_000;

interface Policy {
  name: string;
  chain: Chain;
  egress: 'HOST' | 'ANY';
  /** Zones have 0. */
  priority: number;
}

/** firewalld filters no output, unless the user has written a policy for it. */
const POLICIES: Policy[] = [
  { name: `${PREFIX}input`, chain: 'input', egress: 'HOST', priority: -100 },
  { name: `${PREFIX}api`, chain: 'api', egress: 'HOST', priority: 100 },
  { name: `${PREFIX}forward`, chain: 'forward', egress: 'ANY', priority: -100 },
];
const PATHS = [...POLICIES.map(pathOf), ZONE_PATH];

const reload = (): Script => shellFile(new URL('firewalld-reload.sh', import.meta.url), { own_prefix: PREFIX });

export const firewalld: Firewall = {
  name: 'firewalld',
  question: sh`
    sha256sum ${PATHS} 2>/dev/null || :
    if systemctl is-active --quiet firewalld; then
      for kind in policies zones; do timeout 12 firewall-cmd --list-all-$kind 2>/dev/null || :; done
    fi`,

  compare(rules, answer) {
    const checksums = readChecksums(answer);
    const gaps = POLICIES.map((policy) => gapOf(policy, rules, answer));
    const missing = [
      ...gaps.flatMap((gap) => gap.missing),
      ...(isZoneMissing(rules, answer) ? rules.filter(isFromPods) : []),
    ];
    return {
      exists: PATHS.some((path) => checksums.has(path)) || gaps.some(({ isActive }) => isActive),
      missing: [...new Set(missing)],
      surplus: gaps.flatMap(({ surplus }) => surplus),
      staleFile: filesOf(rules, answer).find((file) => firstDrift([file], checksums))?.path,
    };
  },

  open(rules, answer) {
    const gaps = POLICIES.map((policy) => ({ ...policy, ...gapOf(policy, rules, answer) }));
    const edit = (name: string, verb: string, texts: string[]): Script[] =>
      texts.length > 0
        ? [sh`firewall-cmd --policy ${name} ${texts.map((text) => `--${verb}-rich-rule=${text}`)} >/dev/null`]
        : [];
    const edits = gaps.flatMap(({ name, missing, surplus }) => [
      ...edit(name, 'add', missing.map(richRule)),
      ...edit(name, 'remove', surplus),
    ]);
    // Only a reload activates a new policy or zone.
    return sh`
      ${writeFiles(filesOf(rules, answer))}
      ${gaps.every(({ isActive }) => isActive) && !isZoneMissing(rules, answer) ? edits : reload()}`;
  },

  // An error in the user's own files rules out a reload. The policies are then emptied, and go with the next one.
  close: () => sh`
    rm -f ${PATHS.flatMap((path) => [path, `${path}.old`])}
    if systemctl is-active --quiet firewalld && [[ " $(firewall-cmd --get-policies)" = *${` ${PREFIX}`}* ]]; then
      if firewall-cmd --quiet --check-config; then (
        ${reload()}
      ) else
        for name in ${POLICIES.map(({ name }) => name)}; do firewall-cmd --quiet --policy "$name" --remove-ingress-zone ANY || :; done
        for range in $(firewall-cmd --zone ${ZONE} --list-sources 2>/dev/null); do firewall-cmd --quiet --zone ${ZONE} --remove-source "$range"; done
      fi
    fi`,
};

function pathOf({ name }: Policy): string {
  return `${FOLDER}/policies/${name}.xml`;
}

function activeSection(name: string, listing: string[]): string | undefined {
  return new RegExp(`^${name} \\(active\\)\\n((?:\\s.*\\n)*)`, 'm').exec(`${listing.join('\n')}\n`)?.[1];
}

function isFromPods({ chain, destination }: Rule): boolean {
  return chain === 'forward' && destination === undefined;
}

/**
 * Version 2, whose zones have priorities, applies no policy between two interfaces that are in no zone, as pods' are. So
 * the pod CIDR gets a zone that allows nothing, and that yields to any of the user's. It is bound in halves, because two
 * zones may not name the same source.
 */
function zoneSources(rules: Rule[], listing: string[]): string[] {
  const hasPriorities = listing.some((line) => /^\s+ingress-priority:/.test(line));
  return hasPriorities ? rules.filter(isFromPods).flatMap(({ source = '' }) => halvesOf(source)) : [];
}

function isZoneMissing(rules: Rule[], listing: string[]): boolean {
  const bound = activeSection(ZONE, listing)?.split(/\s+/);
  return zoneSources(rules, listing).some((source) => !bound?.includes(source));
}

/** Compares a policy, as firewall-cmd lists it, with the rules of its chain. */
function gapOf(
  { name, chain }: Policy,
  rules: Rule[],
  listing: string[],
): { isActive: boolean; missing: Rule[]; surplus: string[] } {
  const section = activeSection(name, listing);
  const inForce: string[] = section?.match(/(?<=^\s+)rule .*/gm) ?? [];
  const wanted = rules.filter((rule) => rule.chain === chain);
  const texts = wanted.map(richRule);
  return {
    isActive: section !== undefined,
    missing: wanted.filter((rule) => !inForce.includes(richRule(rule))),
    surplus: inForce.filter((text) => !texts.includes(text)),
  };
}

/** The parts of a rich rule, which has the same ones as text and as XML. */
function elementsOf(rule: Rule): string[] {
  const { source, destination, protocol, port } = rule;
  return [
    source && `source address="${source}"`,
    destination && `destination address="${destination}"`,
    protocol && (port ? `port port="${portRange(rule, '-')}" protocol="${protocol}"` : `protocol value="${protocol}"`),
    'accept',
  ].flatMap((element) => element || []);
}

function richRule(rule: Rule): string {
  return `rule family="ipv4" ${elementsOf(rule).join(' ')}`;
}

function filesOf(rules: Rule[], listing: string[]): File[] {
  const sources = zoneSources(rules, listing);
  const zone = [
    `<zone ingress-priority="${LAST}" egress-priority="${LAST}">`,
    ...sources.map((source) => `  <source address="${source}"/>`),
    '</zone>',
  ];
  return [
    ...POLICIES.map((policy) => policyFile(policy, rules)),
    ...(sources.length > 0 ? [xmlFile(ZONE_PATH, zone)] : []),
  ];
}

function policyFile(policy: Policy, rules: Rule[]): File {
  const { chain, egress, priority } = policy;
  return xmlFile(pathOf(policy), [
    `<policy priority="${priority}" target="CONTINUE">`,
    ...rules
      .filter((rule) => rule.chain === chain)
      .flatMap((rule) => ['  <rule family="ipv4">', ...elementsOf(rule).map((each) => `    <${each}/>`), '  </rule>']),
    '  <ingress-zone name="ANY"/>',
    `  <egress-zone name="${egress}"/>`,
    '</policy>',
  ]);
}

function xmlFile(path: string, lines: string[]): File {
  return { path, content: ['<?xml version="1.0" encoding="utf-8"?>', ...lines, ''].join('\n'), mode: '644' };
}
