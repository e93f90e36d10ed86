import { accessSync, constants } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { PINNED_DEFAULTS } from '../config/schema.ts';
import { DEFAULT_MINOR, SUPPORTED_MINORS } from '../config/versions.ts';
import { errnoOf, Failure } from '../engine/finding.ts';

export type StarterSource = 'packages' | 'upstream';

/** Writes a commented cluster file, never over another, and returns the artifact source it chose. */
export async function init(platform: string, file: string): Promise<StarterSource> {
  if (platform !== 'local') {
    const cause = 'this version has no such platform';
    throw new Failure({ code: 'usage', subject: platform, cause, fix: 'run `launchway init local`' });
  }
  const source = process.platform === 'linux' && isOnPath('micromamba') ? 'packages' : 'upstream';
  await writeFile(file, starter(source), { flag: 'wx' }).catch((error: unknown) => {
    if (errnoOf(error) !== 'EEXIST') throw error;
    const cause = 'it exists already, and was left as it is';
    throw new Failure({ code: 'usage', subject: file, cause, fix: 'name another file with -f' });
  });
  return source;
}

function isOnPath(program: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => {
    try {
      accessSync(join(folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

function starter(source: StarterSource): string {
  return `# \`launchway apply\` builds this cluster. \`launchway schema\` describes every key.
apiVersion: launchway/v1
kind: Cluster
name: demo

kubernetes:
  version: "${DEFAULT_MINOR}" # one of ${SUPPORTED_MINORS.join(', ')}; the lock file pins the patch

platform:
  type: local # each node is a container under Podman or Docker
  # ports:
  #   - { host: 8080, node: 30080 } # 127.0.0.1:8080 leads to NodePort 30080

controlPlane:
  count: 1 # or 3, to outlive the loss of one

workers: # with none, the control planes run your workloads
  - name: general
    count: 2
    # labels: { tier: web }
    # taints: [{ key: dedicated, value: web, effect: NoSchedule }]

network:
  # routed is a bridge on each node and routes between them. It needs the nodes on one link and
  # enforces no NetworkPolicy, so it is not for a cluster that must keep pods apart.
  plugin: ${PINNED_DEFAULTS.plugin}
  podCidr: ${PINNED_DEFAULTS.podCidr}
  serviceCidr: ${PINNED_DEFAULTS.serviceCidr}

artifacts:
  # packages: from Debian and conda-forge; needs Linux, mmdebstrap and micromamba.
  # upstream: from the projects' own releases; not available in this version.
  source: ${source}
  # images: [./my-app.tar] # archives to load on every node
`;
}
