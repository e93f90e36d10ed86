import { z } from 'zod';
import type { ClusterSpec } from '../config/schema.ts';
import { readSecret } from '../config/secret.ts';
import { parseEndpoint } from '../config/sections/api.ts';
import { extraCaCertificates, readCertificates } from '../config/trust.ts';
import { readText, YamlSource } from '../config/yaml/yaml-source.ts';
import { Failure } from '../engine/finding.ts';
import type { PlatformRecord } from '../state/state.ts';
import type { Features } from './features.ts';

/** The cluster file's settings for nodes, with the files and secrets that it names read in. */
export interface Settings {
  flags: ClusterSpec['kubernetes']['flags'];
  kubeProxy: Record<string, unknown>;
  /** For the API's certificate, besides those that every cluster has. */
  apiNames: string[];
  vip: string | undefined;
  oidc: (NonNullable<ClusterSpec['api']['oidc']> & { authorities?: string }) | undefined;
  audit: (NonNullable<ClusterSpec['api']['audit']> & { policy?: unknown }) | undefined;
  /** The URLs hold the password. */
  proxy: { http?: string; https?: string; noProxy: string[] };
  registries: { name: string; mirror?: string; login?: { username: string; password: string } }[];
  /** PEM, or empty. */
  authorities: string;
  delivery: ClusterSpec['artifacts']['delivery'];
  features: Features;
  maintenance: ClusterSpec['maintenance'];
  backup: ClusterSpec['backup'];
}

/** What a provider adds to them. */
export interface PlatformSettings<Spec = ClusterSpec, Saved = PlatformRecord> {
  features?: Features;
  /** The SANs of the API server's certificate, given those that the file names. Without `record`, the fixed ones. */
  apiNames?(named: string[], spec: Spec, record?: Saved): string[];
  amendSettings?(settings: Settings, spec: Spec, record: Saved): Settings;
}

export async function readSettings(spec: ClusterSpec, platform: PlatformSettings): Promise<Settings> {
  const { kubernetes, api, registries, artifacts } = spec;
  const { oidc, audit, vip } = api;
  return {
    flags: kubernetes.flags,
    kubeProxy: kubernetes.kubeProxy,
    apiNames: apiNamesOf(spec, platform),
    vip,
    oidc: oidc && { ...oidc, authorities: oidc.caFile && (await readCertificates(oidc.caFile)) },
    audit: audit?.enabled ? { ...audit, policy: audit.policyFile && (await readPolicy(audit.policyFile)) } : undefined,
    proxy: await readProxy(spec.proxy),
    registries: await Promise.all(
      registries.map(async ({ name, mirror, username, password }, index) => ({
        name,
        mirror,
        login:
          username && password
            ? { username, password: await readSecret(password, `registries[${index}].password`) }
            : undefined,
      })),
    ),
    authorities: await extraCaCertificates(spec),
    delivery: artifacts.delivery,
    features: platform.features ?? {},
    maintenance: spec.maintenance,
    backup: spec.backup,
  };
}

export function apiNamesOf(spec: ClusterSpec, platform: PlatformSettings, record?: PlatformRecord): string[] {
  const { endpoint, vip, extraNames } = spec.api;
  const named = [endpoint && parseEndpoint(endpoint)?.host, vip, ...extraNames].filter((name) => name !== undefined);
  return platform.apiNames?.(named, spec, record) ?? named;
}

/** Most mirrors speak HTTPS, so a file that names one proxy means it for both. */
async function readProxy(proxy: ClusterSpec['proxy']): Promise<Settings['proxy']> {
  const { http, https = http, username, password, noProxy } = proxy;
  const login = username && password ? [username, await readSecret(password, 'proxy.password')] : [];
  const userInfo = login.length > 0 ? `${login.map(encodeURIComponent).join(':').replaceAll("'", '%27')}@` : '';
  const withLogin = (url: string | undefined): string | undefined =>
    url && new URL(url).origin.replace('//', () => `//${userInfo}`) + defaultPort(url);
  return { http: withLogin(http), https: withLogin(https), noProxy };
}

/** curl would take a proxy without a port to be on 1080. */
function defaultPort(url: string): string {
  const { port, protocol } = new URL(url);
  return port ? '' : protocol === 'https:' ? ':443' : ':80';
}

const auditPolicy = z.looseObject({
  apiVersion: z.literal('audit.k8s.io/v1'),
  kind: z.literal('Policy'),
  rules: z.array(z.looseObject({ level: z.enum(['None', 'Metadata', 'Request', 'RequestResponse']) })).min(1),
});

/** An API server does not start on a policy that it cannot read. */
async function readPolicy(path: string): Promise<unknown> {
  const source = new YamlSource(path, await readText(path));
  const { data, error } = auditPolicy.safeParse(source.value);
  if (data) return data;
  const mistakes = error.issues.map(({ path: at, message }) => ({
    offset: source.offsetOf(at, 'value'),
    cause: `the file is not an audit Policy: ${[...at, message].join(': ')}`,
    fix: 'set apiVersion: audit.k8s.io/v1, kind: Policy, and rules that each have a level',
  }));
  throw new Failure(...source.findings(mistakes));
}
