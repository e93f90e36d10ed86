import { Failure } from '../../engine/finding.ts';
import { allFinished } from '../../engine/settle.ts';
import type { Checksum } from '../cache.ts';
import { ARCHITECTURES, type Architecture } from '../image-archive.ts';
import { ociArchive } from '../oci/image.ts';
import { imageNameOf, type Needs, type Part, type Source, type SourceImage } from '../source.ts';
import type { Contents, StoredImage } from './manifest.ts';
import type { Bundle } from './read.ts';

const PACK_AGAIN = 'run `launchway artifacts pack` again';

/** What `artifacts pack` took from another source, under that source's names. It needs no network and no cache. */
export function bundleSource(bundle: Bundle): Source {
  const { repository, imageNames, addOnNames, versions, nodeRoot } = bundle.manifest;
  const source: Source = {
    repository,
    imageNames: { ...imageNames, ...addOnNames },
    versions,
    etcdPatch: withEtcdPatch(bundle),
    nodeRoot: nodeRoot && { ...nodeRoot, layer: (step) => bundle.blob(nodeRoot.layer, step) },
    recipes(needs) {
      assertBundleHas(bundle, needs);
      return [];
    },
    part: async (name, architecture, step) => bundle.blob(partIn(bundle, name, architecture), step),
    async image(name, architecture, step) {
      const { root, blobs } = imageIn(bundle, name, architecture);
      return {
        name: imageNameOf(source, name),
        root: await bundle.blob(root, step),
        blobs: await allFinished(blobs.map((blob) => bundle.blob(blob, step))),
      };
    },
    images: async (names, architecture, step) =>
      ociArchive(await allFinished(names.map((name) => source.image(name, architecture, step)))),
  };
  return source;
}

function withEtcdPatch(bundle: Bundle): Source | undefined {
  const { etcdPatch: etcd, ...manifest } = structuredClone(bundle.manifest);
  if (!etcd) return undefined;
  manifest.imageNames.etcd = etcd;
  for (const { images, etcdPatch } of Object.values(manifest.architectures)) images.etcd = etcdPatch;
  return bundleSource({ ...bundle, manifest });
}

export function architecturesIn({ manifest }: Bundle): Architecture[] {
  return ARCHITECTURES.filter((architecture) => manifest.architectures[architecture]);
}

/** Throws unless the bundle has all of it. */
export function assertBundleHas(bundle: Bundle, needs: Needs): void {
  for (const architecture of needs.architectures) {
    for (const name of needs.parts) partIn(bundle, name, architecture);
    for (const name of needs.images) imageIn(bundle, name, architecture);
  }
  if (needs.nodeRoot && !bundle.manifest.nodeRoot) {
    throw missingFromBundle(
      bundle,
      'operating system for nodes that are containers',
      'pack the bundle from a cluster file with platform `local` and source `packages`',
    );
  }
}

function contentsFor(bundle: Bundle, architecture: Architecture, entry: string): Contents {
  const contents = bundle.manifest.architectures[architecture];
  if (contents) return contents;
  const held = architecturesIn(bundle);
  throw new Failure({
    code: 'architecture-unavailable',
    subject: bundle.path,
    cause: `the bundle was packed for ${held.join(' and ')}, and has no ${entry} for ${architecture}`,
    fix: `pack the bundle again: launchway artifacts pack --arch ${[...held, architecture].join(',')}`,
  });
}

function partIn(bundle: Bundle, name: Part, architecture: Architecture): Checksum {
  const blob = contentsFor(bundle, architecture, name).parts[name];
  if (!blob) throw missingFromBundle(bundle, name, PACK_AGAIN);
  return blob;
}

function imageIn(bundle: Bundle, name: SourceImage, architecture: Architecture): StoredImage {
  const image = contentsFor(bundle, architecture, `${name} image`).images[name];
  if (image) return image;
  const setting = name === 'keepalived' ? ', with a cluster file that sets `api.vip`' : '';
  throw missingFromBundle(bundle, `${name} image`, PACK_AGAIN + setting);
}

export function missingFromBundle({ path }: Bundle, entry: string, fix: string): Failure {
  return new Failure({
    code: 'bundle-incomplete',
    subject: path,
    cause: `the bundle has no ${entry}, which this cluster needs`,
    fix,
  });
}
