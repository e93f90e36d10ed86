import { imageNameOf, type Part } from '../../../../artifacts/source.ts';
import type { Payload } from '../../../../artifacts/tar.ts';
import type { Step } from '../../../../engine/step.ts';
import { sha256, writeFiles } from '../../../../host/files.ts';
import { INCOMING } from '../../../../host/layout.ts';
import { type Script, sh } from '../../../../host/shell.ts';
import type { Cluster } from '../../../../kubeadm/cluster.ts';
import { curl, readOnNode } from '../../../../kubeadm/node/delivery/download.ts';
import { downloadsFrom } from '../../../../kubeadm/node/delivery/draft.ts';
import { pullScript } from '../../../../kubeadm/node/delivery/pull.ts';
import { egressSetUp } from '../../../../kubeadm/node/egress.ts';
import { IMPORT, SYSTEM_STAMP, stamp, systemImagesOf } from '../../../../kubeadm/node/images.ts';
import type { Node } from '../../../../kubeadm/node/node.ts';
import { joinScript, setUpLabels, workerParts } from '../../../../kubeadm/node/self-join.ts';
import { SYSTEM_FILES, systemFiles, tuneKernel } from '../../../../ssh-node/system-files.ts';
import { installMissingTools } from '../../../../ssh-node/tools.ts';
import type { ScalingPool } from '../../common/pools.ts';
import { credentialKey, KEYS } from './bucket-access.ts';

export type Content = (step: Step) => Promise<Payload>;

/** What a pool's workers fetch from the bucket. */
export interface WorkerBootstrap {
  script: string;
  /** By key. A key stands for its content. */
  files: Map<string, Content>;
}

/** `model` is a control plane, whose system the workers have too. */
export async function bootstrapFor(
  cluster: Cluster,
  pool: ScalingPool,
  model: Node,
  workerRoleId: string,
  step: Step,
): Promise<WorkerBootstrap> {
  const { source, userArchives, egress } = cluster;
  const { architecture, labels, taints } = pool;
  const facts = await model.facts(step);
  const traits = { ...facts.traits, architecture, providerId: undefined };
  const published = downloadsFrom(cluster, traits);
  const files: WorkerBootstrap['files'] = new Map();

  function fromBucket(name: string, content: Content, to: string): Script {
    files.set(KEYS.file(name), content);
    return sh`s3_get ${KEYS.file(name)} ${to}`;
  }

  function loaded(name: string, content: Content, stamping: Script): Script {
    const archive = `${INCOMING}/images.tar`;
    return sh`${fromBucket(name, content, archive)}; { ${IMPORT}; } <${archive}; rm ${archive}\n${stamping}`;
  }

  const checksums = new Map<Part, string | undefined>();
  for (const part of workerParts(traits)) {
    checksums.set(part, await published?.sha256Of(part, architecture, (url) => readOnNode(cluster, model, url, step)));
  }
  function fetchPart(part: Part, to: string): Script {
    const name = `${part}-${source.versions[part]}-${architecture}`;
    if (!published) return fromBucket(name, (reading) => source.part(part, architecture, reading), to);
    return sh`${curl(published.urlOf(part, architecture), to)}; echo ${`${checksums.get(part)}  ${to}`} | sha256sum --check`;
  }

  function systemImages(): Script {
    const images = systemImagesOf(cluster, 'worker');
    const names = images.map((image) => imageNameOf(source, image));
    const stamping = stamp(names, SYSTEM_STAMP);
    if (!published) {
      const name = `images-${sha256(names.join()).slice(0, 16)}-${architecture}`;
      return loaded(name, (reading) => source.images(images, architecture, reading), stamping);
    }
    const pulls = images.map((image) => {
      const { script, request } = pullScript(imageNameOf(source, image), published.digestOf(image));
      return sh`base64 --decode <<<${request.toString('base64')} | (${script})`;
    });
    return sh`${[...pulls, stamping]}`;
  }

  const system = { isContainer: traits.sharesKernel };
  const script = joinScript(cluster, {
    like: { ...facts, traits },
    labels: { ...labels, ...setUpLabels(cluster) },
    taints,
    prepare: sh`
      instance=$(metadata instance-id); zone=$(metadata placement/availability-zone); address=$(metadata local-ipv4)
      name=${pool.name}\${instance#i}; provider_id=aws:///$zone/$instance
      ${egressSetUp(egress)}
      stage 'installing tools'
      ${installMissingTools()}
      ${writeFiles(systemFiles(system, '').filter(({ path }) => path !== SYSTEM_FILES.resolver))}
      ${tuneKernel(system)}`,
    fetchPart,
    bringImages: sh`${[
      systemImages(),
      ...userArchives.map((each) => loaded(each.sha256, async () => each, stamp(each.names, each.sha256))),
    ]}`,
    fetchCredential: (to) =>
      sh`for _ in {1..15}; do s3_get ${credentialKey(workerRoleId)} ${to} && break; sleep 1; done; [ -s ${to} ]`,
  });
  return { script: `${script.text}\n`, files };
}
