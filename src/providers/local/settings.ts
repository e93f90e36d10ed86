import type { Settings } from '../../kubeadm/settings.ts';
import { hostPort } from '../../net/address.ts';
import { proxyUrlIn, proxyVariable } from '../../net/proxy-variables.ts';
import { LOOPBACK, registryAddress } from './context.ts';
import type { LocalRecord, LocalSpec } from './schema.ts';

/** The schemes that both containerd and curl know. */
const PROXY_SCHEMES = ['http', 'https', 'socks5', 'socks5h'];

export function hasLoadBalancer({ platform, components }: LocalSpec, { defaults }: LocalRecord): boolean {
  return platform.loadBalancer ?? (defaults?.loadBalancer === true && !components.some(({ use }) => use === 'metallb'));
}

/** The machine's proxies, by variable, if the nodes are to inherit them. */
export function machineProxies({ platform, proxy }: LocalSpec, { defaults }: LocalRecord): Map<string, URL> {
  if (proxy.http || proxy.https || !(platform.inheritProxy ?? defaults?.inheritProxy)) return new Map();
  const urls = (['http_proxy', 'https_proxy'] as const).map((name) => [name, proxyUrlIn(name, PROXY_SCHEMES)] as const);
  return new Map(urls.flatMap(([name, url]) => (url ? [[name, url]] : [])));
}

/** In a node, such an address is the node itself. */
export function isOnLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/.test(hostname);
}

/** Adds the cluster's registry, the machine's proxy and the kind of pod links to what the file says. */
export function localSettings(settings: Settings, spec: LocalSpec, record: LocalRecord): Settings {
  const proxies = machineProxies(spec, record);
  const [http, https] = ['http_proxy', 'https_proxy'].map((name) => {
    const url = proxies.get(name);
    // containerd's environment file has the value in single quotes.
    return url && !isOnLoopback(url) ? url.href.replaceAll("'", '%27') : undefined;
  });
  const exceptions = (http ?? https) ? (proxyVariable('no_proxy').match(/[\w.:/*[\]-]+/g) ?? []) : [];

  const { registry } = spec.platform;
  const address = registryAddress(record);
  const mirrors = (registry ? ['localhost', LOOPBACK] : []).map((host) => ({
    name: `${host}:${registry?.port}`,
    mirror: `http://${hostPort(address, registry?.port ?? 0)}`,
  }));
  return {
    ...settings,
    features: { ...settings.features, usesPtp: record.defaults?.ptp },
    registries: [...settings.registries.filter(({ name }) => !mirrors.some((own) => own.name === name)), ...mirrors],
    proxy: {
      http: settings.proxy.http ?? http,
      https: settings.proxy.https ?? https,
      noProxy: [...settings.proxy.noProxy, ...exceptions, ...(registry ? [address] : [])],
    },
  };
}
