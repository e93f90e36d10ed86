import { stringify } from 'yaml';

export interface Kubeconfig {
  apiVersion: 'v1';
  kind: 'Config';
  clusters: { name: string; cluster: Record<string, string> }[];
  users: { name: string; user: Record<string, unknown> }[];
  contexts: { name: string; context: { cluster: string; user: string } }[];
  'current-context': string;
}

/** kubectl reads YAML 1.1, in which a bare `no` is a boolean. */
export const YAML_1_1 = { version: '1.1', lineWidth: 0 } as const;

const base64 = (text: string): string => Buffer.from(text).toString('base64');

/** One cluster, one user and one context. `userName` names the context too. Nodes' checksums depend on the key order. */
export function buildKubeconfig(
  name: string,
  cluster: Record<string, string>,
  user: Record<string, unknown>,
  userName = name,
): Kubeconfig {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name: userName, user }],
    contexts: [{ name: userName, context: { cluster: name, user: userName } }],
    'current-context': userName,
  };
}

/** The credentials are given as PEM, or as the path of one file that holds both. */
export function kubeconfigOf(
  cluster: { name: string; endpoint: string; ca: string },
  context: string,
  credentials: { cert: string; key: string } | string,
): Kubeconfig {
  const server = `https://${cluster.endpoint}`;
  const user =
    typeof credentials === 'string'
      ? { 'client-certificate': credentials, 'client-key': credentials }
      : { 'client-certificate-data': base64(credentials.cert), 'client-key-data': base64(credentials.key) };
  return buildKubeconfig(cluster.name, { server, 'certificate-authority-data': base64(cluster.ca) }, user, context);
}

/** kubectl runs `command` for a token. */
export function execKubeconfig(
  { name, server, caData }: Record<'name' | 'server' | 'caData', string>,
  [command, ...args]: string[],
): Kubeconfig {
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command, args, interactiveMode: 'IfAvailable' };
  return buildKubeconfig(name, { server, 'certificate-authority-data': caData }, { exec });
}

export function kubeconfigText(config: Kubeconfig): string {
  return stringify(config, YAML_1_1);
}

/** Of the cluster, its administrator and their context, in the kubeconfigs that Launchway issues. */
export function entryName(cluster: string): string {
  return `launchway-${cluster}`;
}
