import { BINARIES, imageNameOf, type Part, type SourceImage, withProgress } from '../../../artifacts/source.ts';
import type { Payload } from '../../../artifacts/tar.ts';
import { hashJson } from '../../../engine/hash.ts';
import { Memo } from '../../../engine/memo.ts';
import { allFinished } from '../../../engine/settle.ts';
import { type Step, substep } from '../../../engine/step.ts';
import { run } from '../../../host/host.ts';
import { INCOMING, INSTALLED } from '../../../host/layout.ts';
import { type Script, sh } from '../../../host/shell.ts';
import type { Desired, Recorded } from '../../../kubeadm/cluster.ts';
import { downloadsFrom } from '../../../kubeadm/node/delivery/draft.ts';
import { installation } from '../../../kubeadm/node/delivery/parts.ts';
import { binDirectory, partPath } from '../../../kubeadm/node/delivery/paths.ts';
import { IMPORT, SYSTEM_STAMP, stamp, systemImagesOf } from '../../../kubeadm/node/images.ts';
import type { MachineTraits } from '../../../kubeadm/node/machine.ts';
import { runtimeParts } from '../../../kubeadm/node/runtime.ts';
import type { LocalContext } from '../context.ts';
import { SHARED } from '../mount-point.ts';
import { buildInContainer } from './build-container.ts';
import type { NodeImage } from './node-image.ts';

// Sending the binaries and images to each node would take as long as all the rest of an apply. They are sent once, into
// an image that later clusters share. A node's own resources then find them in place, and would repair any difference.

const ROLES = ['worker', 'control-plane'] as const;
type Role = (typeof ROLES)[number];

const STORE = '/var/lib/containerd';
const STORE_PARTS = ['content.v1.content', 'metadata.v1.bolt', 'snapshotter.v1.overlayfs'].map(
  (name) => `io.containerd.${name}`,
);
const XATTRS = ['--xattrs', '--xattrs-include=*', '--numeric-owner'];

/** A command, and what it reads from standard input. */
interface Stage {
  label: string;
  script: Script;
  /** Of the input. */
  checksums: string[];
  input(step: Step): Promise<Payload>;
}

/** The node image with this cluster's binaries and system images, unless nodes are to download their own. */
export function kubernetesImage(
  context: LocalContext,
  cluster: Desired & Recorded,
  traits: MachineTraits,
  base: NodeImage,
): NodeImage {
  if (downloadsFrom(cluster, traits) || !context.inventory.engine.facts.canCommit) return base;
  return new Memo(async (asking: Step) => {
    const parts = [...runtimeParts(traits), ...BINARIES];
    const preparing = allFinished([
      ...parts.map((part) => partStage(cluster, traits, part, asking)),
      ...ROLES.map((role) => imageStage(cluster, traits, role, asking)),
    ]);
    await allFinished<unknown>([base.get(asking), preparing]);
    const [from, stages] = [await base.get(asking), await preparing];
    const content = hashJson([
      from,
      LINK_BINARIES.text,
      stages.map(({ script, checksums }) => [script.text, checksums]),
    ]);
    const name = `localhost/launchway/node:${cluster.pins.kubernetes}-${content.slice(0, 12)}`;
    await buildInContainer(context, { name, from, volumeAt: STORE }, asking, (host) =>
      substep(asking, 'kubernetes-image', `add Kubernetes to the node image, as ${name}`, async (step) => {
        for (const { label, script, ...stage } of stages) {
          const input = withProgress(await stage.input(step), label, step);
          await run(host, { purpose: `add ${label}`, script, input, seconds: 900 }, step);
        }
        await run(host, { purpose: 'link the binaries', script: LINK_BINARIES }, step);
      }),
    );
    return name;
  });
}

async function partStage({ source, settings }: Desired, traits: MachineTraits, part: Part, step: Step): Promise<Stage> {
  const file = await source.part(part, traits.architecture, step);
  const [draft, path] = [`${INCOMING}/${part}`, partPath(part, source.versions[part])];
  const script = sh`
    mkdir -p ${INCOMING} "$(dirname ${path})"; cat >${draft}
    [ "$(stat -c %s ${draft})" = ${file.size} ] || { echo "the transfer was incomplete" >&2; exit 1; }
    ${installation(part, draft, path, binDirectory(traits), settings.features)}`;
  return { label: part, script, checksums: [file.sha256], input: async () => file };
}

/** Saves containerd's store with a role's images unpacked. The control plane's archive has only what it adds. */
async function imageStage(cluster: Desired & Recorded, traits: MachineTraits, role: Role, step: Step): Promise<Stage> {
  const { source } = cluster;
  const earlier: SourceImage[] = role === 'worker' ? [] : systemImagesOf(cluster, 'worker');
  const images = systemImagesOf(cluster, role).filter((image) => !earlier.includes(image));
  const found = await allFinished(images.map((image) => source.image(image, traits.architecture, step)));
  const layers = sh`find ${`${STORE}/${STORE_PARTS[0]}`} -type f -size +1M`;
  const script = sh`
    PATH=${partPath('containerd', source.versions.containerd)}/bin:$PATH
    printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/run/containerd.toml
    containerd --config /run/containerd.toml </dev/null >/run/containerd.log 2>&1 &
    until ctr --connect-timeout 100ms version >/dev/null 2>&1; do
      kill -0 $! 2>/dev/null || { tail /run/containerd.log >&2; exit 1; }
      sleep 0.05
    done
    ${IMPORT}
    ${stamp(
      images.map((image) => imageNameOf(source, image)),
      SYSTEM_STAMP,
    )}
    # A layer that is unpacked is not read again.
    ${layers} -printf 'sha256:%f\n' | xargs -r ctr --namespace k8s.io content delete
    kill $!; wait
    ${layers} -delete
    mkdir -p ${SHARED}
    tar --create ${XATTRS} --listed-incremental /run/store.list --file ${`${SHARED}/${role}.tar`} --directory ${STORE} ${STORE_PARTS}`;
  return {
    label: `${role} images`,
    script,
    checksums: found.map(({ root }) => root.sha256),
    input: (reading) => source.images(images, traits.architecture, reading),
  };
}

const LINK_BINARIES = sh`
  rm -rf ${INCOMING}
  for folder in ${INSTALLED}/*; do mv "$folder" ${SHARED}/; ln -s ${SHARED}/"\${folder##*/}" "$folder"; done`;

/** Runs the command that follows it. A volume on which containerd has never run first gets the image's store. */
export function seedStore(role: Role): string[] {
  const archives = ROLES.slice(0, ROLES.indexOf(role) + 1).map((each) => `${SHARED}/${each}.tar`);
  const script = sh`
    if [ -e ${archives[0] ?? ''} ] && [ -z "$(ls -A ${STORE} 2>/dev/null)" ]; then
      rm -rf ${STORE}.part; mkdir -m 711 ${STORE}.part
      for archive in ${archives}; do tar --extract ${XATTRS} --file "$archive" --directory ${STORE}.part; done
      mv -T ${STORE}.part ${STORE}
    fi
    exec "$@"`;
  return ['sh', '-ec', script.text, 'seed-store'];
}
