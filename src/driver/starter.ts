import type { Pins } from '../config/pins.ts';
import { PINNED_DEFAULTS } from '../config/schema.ts';
import { defaultMinorOf, minorsOf } from '../config/versions.ts';

/** The cluster file that `init` writes, and the browser starts from. */
export interface Starter {
  /** `kubernetes` is the version that the file is going to ask for. */
  text(kubernetes?: string): string;
  /** What `init` asks, by the key that each answer sets. */
  questions: Record<string, string>;
  /** Says what `apply` will do next, and what it needs first. */
  nextStep: string;
}

/** Relative to the cluster file. */
export const SCHEMA_FILE = '.launchway/cluster.schema.json';

export const COUNT_QUESTIONS = { 'controlPlane.count': 'Control planes (1, 3 or 5)', 'workers.0.count': 'Workers' };

const NETWORK = `  # routed sets static routes between the nodes, which must be on one L2 segment. Choose cilium,
  # calico or flannel for nodes on several subnets. none installs no CNI plugin.
  plugin: ${PINNED_DEFAULTS.plugin}`;

/** A commented cluster file with these sections. */
export function starterText(sections: string, purpose = 'builds this cluster'): string {
  return `# yaml-language-server: $schema=./${SCHEMA_FILE}
# \`launchway apply\` ${purpose}. \`launchway schema\` describes every key.
apiVersion: launchway/v1
kind: Cluster
name: demo

${sections}

# components: # Helm releases, installed by the same apply
#   - use: traefik # from the catalogue
#   - { name: shop, chart: ./charts/shop, namespace: shop, values: { replicas: 2 }, needs: [traefik] }
`;
}

export function kubeadmStarterText(
  machines: string,
  { network = NETWORK, source = 'upstream' }: { network?: string; source?: Pins['source'] } = {},
): string {
  return starterText(`kubernetes:
  version: "${defaultMinorOf(source)}" # one of ${minorsOf(source).join(', ')}; the lock file pins the patch

${machines}

network:
${network}
  podCidr: ${PINNED_DEFAULTS.podCidr}
  serviceCidr: ${PINNED_DEFAULTS.serviceCidr}

artifacts:
  # upstream: from the projects' own releases and registries, or mirrors of them.
  # packages: from Debian and conda-forge; needs Linux, mmdebstrap and micromamba.
  # bundle: from one archive that \`launchway artifacts pack\` created.
  source: ${source}
  # images: [./my-app.tar] # archives to load on every node`);
}
