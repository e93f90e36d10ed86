import type { PackagePins } from '../../config/pins.ts';
import { factsOf } from '../../config/versions.ts';
import { Failure } from '../../engine/finding.ts';
import { allFinished } from '../../engine/settle.ts';
import type { Step } from '../../engine/step.ts';
import type { Cache, Recipe } from '../cache.ts';
import {
  type Architecture,
  type Image,
  imageArchive,
  type Layer,
  layerOf,
  THIS_ARCHITECTURE,
} from '../image-archive.ts';
import { ociImageOf } from '../oci/image.ts';
import { BINARIES, imageNameOf, type Part, type Source, type SourceImage } from '../source.ts';
import { condaRecipe } from './conda.ts';
import { debianRecipe, etcdRecipe, keepalivedRecipe } from './debian.ts';
import { iptablesRecipe } from './iptables.ts';
import { runtimeRecipe } from './runtime.ts';

/** The layers of each image. Each comes from the recipe that names it, or else from Debian. */
const LAYERS: Partial<Record<SourceImage, string[]>> = {
  pause: ['busybox'],
  busybox: ['busybox'],
  etcd: ['etcd'],
  haproxy: ['haproxy'],
  keepalived: ['busybox', 'keepalived'],
  coredns: ['libc', 'coredns'],
  'kube-apiserver': ['libc', 'kube-apiserver'],
  'kube-controller-manager': ['libc', 'kube-controller-manager'],
  'kube-scheduler': ['libc', 'kube-scheduler'],
  'kube-proxy': ['libc', 'nft', 'iptables', 'kube-proxy'],
};

/** Not upstream's repository, because these are not upstream's images. */
export const REPOSITORY = 'localhost/launchway';

const ENTRYPOINTS: Partial<Record<SourceImage, string[]>> = { pause: ['/pause'], coredns: ['coredns'] };
const KUBERNETES_LAYERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'];

/** Binaries from Debian and conda-forge, and images assembled from them here. */
export function packagesSource(version: string, pins: PackagePins, cache: Cache): Source {
  assertLinux();
  const architecture = THIS_ARCHITECTURE;
  const debian = debianRecipe(pins, architecture);
  const kubernetes = kubernetesRecipe(version);
  const coredns = { name: 'coredns', version: pins.coredns, packages: ['coredns'], programs: [], layers: ['coredns'] };
  const runtime = runtimeRecipe(debian, cache);

  const ownRecipes: Record<string, Recipe> = {
    coredns: condaRecipe(coredns),
    keepalived: keepalivedRecipe(pins, architecture),
    iptables: iptablesRecipe(debian, cache),
    ...(pins.etcdFrom && { etcd: etcdRecipe(pins.etcdFrom, pins, architecture) }),
  };
  const recipeOf = (name: string): Recipe =>
    KUBERNETES_LAYERS.includes(name) ? kubernetes : (ownRecipes[name] ?? debian);
  const recipeOfPart = (part: Part): Recipe => (BINARIES.some((name) => name === part) ? kubernetes : runtime);
  const layer = async (name: string, step: Step): Promise<Layer> =>
    layerOf(await cache.file(recipeOf(name), `${name}.tar`, step));
  const assemble = async (image: SourceImage, step: Step): Promise<Image> => ({
    name: imageNameOf(source, image),
    layers: await allFinished((LAYERS[image] ?? []).map((name) => layer(name, step))),
    entrypoint: ENTRYPOINTS[image],
  });

  const source: Source = {
    repository: REPOSITORY,
    imageNames: {
      pause: `${REPOSITORY}/pause:${factsOf(version).pause}`,
      busybox: `${REPOSITORY}/busybox:${pins.debian}`,
      haproxy: `${REPOSITORY}/haproxy:${pins.debian}`,
      keepalived: `${REPOSITORY}/keepalived:${pins.debian}`,
      etcd: `${REPOSITORY}/etcd:${pins.etcd}-0`,
      coredns: `${REPOSITORY}/coredns:v${pins.coredns}`,
      'kube-apiserver': `${REPOSITORY}/kube-apiserver:v${version}`,
      'kube-controller-manager': `${REPOSITORY}/kube-controller-manager:v${version}`,
      'kube-scheduler': `${REPOSITORY}/kube-scheduler:v${version}`,
      'kube-proxy': `${REPOSITORY}/kube-proxy:v${version}`,
    },
    versions: {
      kubeadm: version,
      kubelet: version,
      kubectl: version,
      containerd: pins.containerd,
      runc: pins.debian,
      'cni-plugins': pins.debian,
    },
    nodeRoot: { id: debian.key, architecture, hasServices: true, layer: (step) => layer('root', step) },
    recipes(needs) {
      for (const each of needs.architectures) assertNativeArchitecture(each);
      const ofParts = needs.parts.map(recipeOfPart);
      const ofImages = needs.images.flatMap((image) => LAYERS[image]?.map(recipeOf) ?? []);
      const base = needs.nodeRoot || ofParts.includes(runtime) ? [debian] : [];
      return [...new Set([...base, ...ofParts, ...ofImages])];
    },
    async part(name, wanted, step) {
      assertNativeArchitecture(wanted);
      return layerOf(await cache.file(recipeOfPart(name), name, step));
    },
    async images(names, wanted, step) {
      assertNativeArchitecture(wanted);
      return imageArchive(await allFinished(names.map((name) => assemble(name, step))), architecture);
    },
    async image(name, wanted, step) {
      assertNativeArchitecture(wanted);
      return ociImageOf(await assemble(name, step), architecture);
    },
  };
  return source;
}

export function kubernetesRecipe(version: string): Recipe {
  const packages = ['kubernetes-server', 'kubernetes-node', 'kubernetes-client'];
  return condaRecipe({ name: 'kubernetes', version, packages, programs: BINARIES, layers: KUBERNETES_LAYERS });
}

export function assertLinux(): void {
  if (process.platform === 'linux') return;
  throw new Failure({
    code: 'source-unavailable',
    subject: 'artifacts.source',
    cause: 'source `packages` builds with Linux tools, and this machine is not Linux',
    fix: 'run Launchway in a Linux virtual machine',
  });
}

/** Debian's packages are set up by running them. */
export function assertNativeArchitecture(architecture: Architecture): void {
  assertPackaged(architecture);
  if (architecture === THIS_ARCHITECTURE) return;
  throw new Failure({
    code: 'architecture-unavailable',
    subject: 'artifacts.source',
    cause: `source \`packages\` builds only for this machine's architecture, ${THIS_ARCHITECTURE}, and ${architecture} is needed`,
    fix: `use source \`upstream\`; or run \`launchway artifacts pack\` on an ${architecture} machine, and use that bundle`,
  });
}

/** As the build matrices of conda-forge's kubernetes-feedstock and coredns-feedstock have it. */
export function assertPackaged(architecture: Architecture): void {
  if (architecture === 'amd64') return;
  throw new Failure({
    code: 'architecture-unavailable',
    subject: 'artifacts.source',
    cause: `source \`packages\` takes Kubernetes and CoreDNS from conda-forge, which has no Linux builds of them for ${architecture}`,
    fix: 'set `artifacts.source` to `upstream`, or use a bundle that was packed from it',
  });
}
