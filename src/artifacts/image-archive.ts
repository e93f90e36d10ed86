import { sha256 } from '../host/files.ts';
import { type CachedFile, readChunks } from './cache.ts';
import { type Payload, payloadOf, type TarEntry, tarOf } from './tar.ts';

export const ARCHITECTURES = ['amd64', 'arm64'] as const;
export type Architecture = (typeof ARCHITECTURES)[number];
export const architectureNamed = (name = ''): Architecture => (/(arm|aarch)64$/.test(name) ? 'arm64' : 'amd64');
export const THIS_ARCHITECTURE: Architecture = architectureNamed(process.arch);

/** Bytes with a known checksum: a layer of an image, or any other file. */
export type Layer = Payload & { sha256: string };

export interface Image {
  name: string;
  layers: Layer[];
  entrypoint?: string[];
}

export const PATH = 'PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

export function layerOf({ path, size, sha256: digest }: CachedFile): Layer {
  return { size, sha256: digest, read: () => readChunks(path) };
}

export function layerOfBytes(content: string | Buffer): Layer {
  return { ...payloadOf(content), sha256: sha256(content) };
}

/** The layers must be uncompressed, so that their checksums are also their diff IDs. */
export function configOf({ layers, entrypoint }: Image, architecture: Architecture): string {
  return JSON.stringify({
    architecture,
    os: 'linux',
    config: { Env: [PATH], Entrypoint: entrypoint },
    rootfs: { type: 'layers', diff_ids: layers.map((layer) => `sha256:${layer.sha256}`) },
  });
}

/** Images in the format of `docker save`, which containerd, Podman and Docker all load. */
export function imageArchive(images: Image[], architecture: Architecture): Payload {
  const entries = new Map<string, TarEntry>();
  const add = (path: string, content: Payload): string => {
    entries.set(path, { path, content });
    return path;
  };
  const manifest = images.map((image) => {
    const config = configOf(image, architecture);
    return {
      Config: add(`${sha256(config)}.json`, payloadOf(config)),
      RepoTags: [image.name],
      Layers: image.layers.map((layer) => add(`${layer.sha256}.tar`, layer)),
    };
  });
  add('manifest.json', payloadOf(JSON.stringify(manifest)));
  return tarOf([...entries.values()]);
}
