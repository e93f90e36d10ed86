import { X509Certificate } from 'node:crypto';
import type { IssuedKubeconfig } from '../../driver/cluster-driver.ts';
import { Failure, type Finding, finding } from '../../engine/finding.ts';
import { entryName, kubeconfigOf } from '../../kube/kubeconfig.ts';
import type { State } from '../../state/state.ts';
import { ADMIN_GROUP } from '../control-plane/kubeadm-objects.ts';
import { issueClientCertificate } from './keys.ts';
import { trusted } from './trust.ts';

const DEFAULT_TTL_MS = 30 * 24 * 3_600_000;
const MAX_NAME_LENGTH = 64;

export async function issueKubeconfig(
  state: State,
  endpoint: string,
  { user, ttlMs = DEFAULT_TTL_MS }: { user?: string; ttlMs?: number },
): Promise<IssuedKubeconfig> {
  const identity = user === undefined ? { user: 'launchway-admin', group: ADMIN_GROUP } : { user };
  const { cert, key } = await issueClientCertificate(state.keys.cluster, identity, ttlMs);
  const name = entryName(state.name);
  const context = user === undefined ? name : `${user}@${name}`;
  const config = kubeconfigOf({ name, endpoint, ca: trusted(state, 'cluster') }, context, { cert, key });
  // No certificate is accepted once its CA has expired.
  const ends = [cert, state.keys.cluster.cert].map((pem) => Date.parse(new X509Certificate(pem).validTo));
  const expires = new Date(Math.min(...ends)).toISOString();
  return { config, expires, findings: ttlMs > DEFAULT_TTL_MS ? [longLived(user, expires)] : [] };
}

function longLived(user: string | undefined, expires: string): Finding {
  const rights = user === undefined ? '' : `deleting the role bindings of ${user} takes that user's rights away, and `;
  const cause = `this kubeconfig is valid until ${expires.slice(0, 10)}, and Kubernetes cannot revoke its certificate`;
  const fix = `prefer a shorter --ttl. If the kubeconfig leaks, ${rights}\`launchway certs rotate --ca\` revokes it, along with every other kubeconfig`;
  return finding({ code: 'kubeconfig-long-lived', subject: '--ttl', cause, fix }, 'warning');
}

/** Kubernetes gives rights of their own to names that start with "system:". */
export function checkUserName(user: string): void {
  const isPlain = /^[^\p{C}]+$/u.test(user) && user.length <= MAX_NAME_LENGTH;
  if (isPlain && !user.startsWith('system:')) return;
  throw new Failure({
    code: 'usage',
    subject: '--user',
    cause: `${JSON.stringify(user)} cannot be a user's name`,
    fix: `use up to ${MAX_NAME_LENGTH} printable characters that do not start with "system:"`,
  });
}
