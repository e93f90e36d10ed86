import { X509Certificate } from 'node:crypto';
import { tryOrUndefined } from '../engine/lenient.ts';
import { KUBECONFIGS, KUBELET_CERTIFICATE, KUBERNETES, PKI } from './layout.ts';
import { captures } from './lines.ts';
import { type Script, sh } from './shell.ts';

// The certificates on a node, for the plan that reissues them and the diagnosis that explains them.

/** Each line is a path, and then the first certificate in that file. No key is ever read out. */
export const CERTIFICATE_QUESTION: Script = sh`
  awk 'FNR == 1 { done = 0; inside = 0 }
       /client-certificate-data:/ { print FILENAME, $2 }
       /END CERTIFICATE/ && !done { print FILENAME, body; done = 1; inside = 0 }
       inside { sub(/\\r$/, ""); body = body $0 }
       /BEGIN CERTIFICATE/ && !done { inside = 1; body = "" }' \\
    $(ls ${PKI}/{,etcd/}*.crt ${KUBECONFIGS.map((name) => `${KUBERNETES}/${name}.conf`)} ${KUBELET_CERTIFICATE} 2>/dev/null) /dev/null || :`;

/** By path. One that cannot be read is `undefined`. */
export function readCertificates(answer: string[]): Map<string, X509Certificate | undefined> {
  const read = (encoded: string): X509Certificate | undefined =>
    tryOrUndefined(() => new X509Certificate(Buffer.from(encoded, 'base64')));
  return new Map(captures(answer, /^(\S+) (\S*)/).map(([path = '', encoded = '']) => [path, read(encoded)]));
}

export const CA_NAMES = ['cluster', 'etcd', 'frontProxy'] as const;
export type CaName = (typeof CA_NAMES)[number];

export const DAY_MS = 86_400_000;
/** How long before its expiry a certificate is reported and renewed. */
export const NOTICE_MS: number = 30 * DAY_MS;

export function caOf(path: string): CaName {
  if (path.includes('etcd')) return 'etcd';
  return path.includes('front-proxy') ? 'frontProxy' : 'cluster';
}

/** `caBundle` is one certificate or several, as PEM. */
export function isSignedBy(certificate: X509Certificate, caBundle: string): boolean {
  return caBundle
    .split(/(?=-----BEGIN CERTIFICATE)/)
    .some((ca) => certificate.verify(new X509Certificate(ca).publicKey));
}

export function msLeft(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo) - Date.now();
}

export function namesIn(certificate: X509Certificate | undefined): string[] {
  return certificate?.subjectAltName?.split(', ').map((name) => name.replace(/^.*?:/, '')) ?? [];
}

/** Why a certificate must be reissued, if it must. `withinMs` counts one that is about to expire. */
export function reissueReason(certificate: X509Certificate | undefined, ca: string, withinMs = 0): string | undefined {
  if (!certificate) return 'is unreadable';
  if (!isSignedBy(certificate, ca)) return 'is signed by a different CA';
  const leftMs = msLeft(certificate);
  if (leftMs <= 0) return 'has expired';
  return leftMs < withinMs ? `expires soon, on ${new Date(certificate.validTo).toISOString().slice(0, 10)}` : undefined;
}
