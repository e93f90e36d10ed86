import type { Pins } from '../../config/pins.ts';
import { CLUSTER_DOMAIN } from '../../host/layout.ts';
import { type Script, sh } from '../../host/shell.ts';
import type { Settings } from '../settings.ts';

// How programs on a node reach mirrors: the proxy, and the private CAs.

export interface Egress {
  /** Empty without a proxy. The values hold its password. */
  variables: Record<string, string>;
  authorities: string;
}

/** Debian's and Flatcar's, and the RHEL family's. */
const SYSTEM_CA_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem'];

export function egress({ proxy, apiNames, authorities }: Settings, { network }: Pins, addresses: string[]): Egress {
  const direct = [
    ['localhost', '127.0.0.1', '.svc', `.${CLUSTER_DOMAIN}`, network.podCidr, network.serviceCidr],
    addresses,
    // curl knows no wildcard, and takes a leading dot to mean the same.
    [...apiNames, ...proxy.noProxy].map((name) => name.replace(/^\*\./, '.')),
  ].flat();
  const entries = Object.entries({
    http: proxy.http,
    https: proxy.https,
    no: (proxy.https ?? proxy.http) && [...new Set(direct)].join(','),
  });
  // Programs disagree about the case.
  const variables = entries.flatMap(([scheme, value]) =>
    value ? [`${scheme}_proxy`, `${scheme.toUpperCase()}_PROXY`].map((name) => [name, value]) : [],
  );
  return { variables: Object.fromEntries(variables) as Record<string, string>, authorities };
}

/** Sets up the rest of a script. `$authorities` is then a file of all that is trusted, or empty for the system's own. */
export function egressSetUp({ variables, authorities }: Egress): Script {
  const exports = Object.entries(variables).map(([name, value]) => sh`export ${`${name}=${value}`}`);
  const trust = sh`
    authorities=$(mktemp); trap 'rm -f "$authorities"' EXIT
    { cat ${SYSTEM_CA_BUNDLES} 2>/dev/null || :; printf '\\n%s' ${authorities}; } >"$authorities"
    chmod 644 "$authorities"`;
  return sh`${[...exports, authorities ? trust : sh`authorities=`]}`;
}
