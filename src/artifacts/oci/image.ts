import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { jsonOf } from '../../engine/lenient.ts';
import { hexOf } from '../checksums.ts';
import { type Architecture, configOf, type Image, type Layer, layerOfBytes } from '../image-archive.ts';
import { type Payload, payloadOf, tarOf } from '../tar.ts';

export const DIGEST = /^sha256:[\da-f]{64}$/;
export const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
export const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';

/** An image as a registry holds it, with the layers of one architecture. */
export interface OciImage {
  name: string;
  /** The index or manifest that its tag names. */
  root: Layer;
  /** What the root leads to. */
  blobs: Layer[];
}

// A digest becomes a file's name, so its form is checked.
const descriptor = z.object({
  digest: z.string().regex(DIGEST),
  size: z.int().min(0),
  platform: z.object({ os: z.string(), architecture: z.string() }).optional(),
});
const mediaType = z.string().optional();
export const documentSchema = z.union([
  z.object({ mediaType, manifests: z.array(descriptor) }),
  z.object({ mediaType, config: descriptor, layers: z.array(descriptor) }),
]);

export type Descriptor = z.output<typeof descriptor>;
/** An index or a manifest, OCI's or Docker's. */
export type Document = z.output<typeof documentSchema>;

export function parseJson<Schema extends z.ZodType>(schema: Schema, bytes: Buffer): z.output<Schema> | undefined {
  return schema.safeParse(jsonOf(bytes.toString())).data;
}

export function manifestsFor(architecture: string, manifests: Descriptor[]): Descriptor[] {
  return manifests.filter(({ platform }) => platform?.os === 'linux' && platform.architecture === architecture);
}

/** Bottom first. */
export async function layersOf({ name, root, blobs }: OciImage, architecture: Architecture): Promise<Layer[]> {
  const blobOf = (wanted: Descriptor | undefined): Layer => {
    const blob = blobs.find(({ sha256 }) => sha256 === hexOf(wanted?.digest ?? ''));
    if (!blob) throw new Error(`${name} is incomplete`);
    return blob;
  };
  let found = await documentIn(root);
  if ('manifests' in found) found = await documentIn(blobOf(manifestsFor(architecture, found.manifests)[0]));
  return 'layers' in found ? found.layers.map(blobOf) : [];
}

export function ociImageOf(image: Image, architecture: Architecture): OciImage {
  const config = layerOfBytes(configOf(image, architecture));
  const manifest = {
    schemaVersion: 2,
    mediaType: OCI_MANIFEST,
    config: describe(config, 'application/vnd.oci.image.config.v1+json'),
    layers: image.layers.map((layer) => describe(layer, 'application/vnd.oci.image.layer.v1.tar')),
  };
  return { name: image.name, root: layerOfBytes(JSON.stringify(manifest)), blobs: [config, ...image.layers] };
}

/** An OCI layout. Each image keeps its root, so containerd records the digest that a pull would have. */
export async function ociArchive(images: OciImage[]): Promise<Payload> {
  const manifests = images.map(async ({ name, root }) => {
    const found = await documentIn(root);
    const type = found.mediaType ?? ('manifests' in found ? OCI_INDEX : OCI_MANIFEST);
    return {
      ...describe(root, type),
      annotations: { 'io.containerd.image.name': name, 'org.opencontainers.image.ref.name': name },
    };
  });
  const index = { schemaVersion: 2, mediaType: OCI_INDEX, manifests: await Promise.all(manifests) };
  const blobs = new Map(images.flatMap((image) => [image.root, ...image.blobs]).map((blob) => [blob.sha256, blob]));
  return tarOf([
    { path: 'oci-layout', content: payloadOf('{"imageLayoutVersion":"1.0.0"}') },
    { path: 'index.json', content: payloadOf(JSON.stringify(index)) },
    ...[...blobs].map(([sha256, content]) => ({ path: `blobs/sha256/${sha256}`, content })),
  ]);
}

export function describe({ sha256, size }: Layer, type: string): Descriptor & { mediaType: string } {
  return { mediaType: type, digest: `sha256:${sha256}`, size };
}

export async function documentIn(blob: Layer): Promise<Document> {
  return documentSchema.parse(JSON.parse((await buffer(blob.read())).toString()));
}
