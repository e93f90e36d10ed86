import { z } from 'zod';
import { ADD_ONS } from '../../config/add-ons.ts';
import { pinsSchema } from '../../config/pins.ts';
import { OWN_IMAGES } from '../../config/well-known.ts';
import { TOOLS } from '../components/supply.ts';
import { ARCHITECTURES } from '../image-archive.ts';
import { PARTS, SYSTEM_IMAGES } from '../source.ts';

// A bundle is a plain tar: the manifest, its checksum, and then each file once, named by its checksum.

export const BUNDLE_FORMAT = 1;
export const MANIFEST = 'launchway-bundle.json';
export const MANIFEST_CHECKSUM = `${MANIFEST}.sha256`;

export function entryOf(sha256: string): string {
  return `blobs/${sha256}`;
}

const blob = z.object({ sha256: z.string().regex(/^[\da-f]{64}$/), size: z.int().min(0) });
const architecture = z.enum(ARCHITECTURES);
/** Names and versions end up in paths, units and manifests on the nodes. */
const imageName = z.string().regex(/^\w[\w./:-]*$/);
const version = z.string().regex(/^\w[\w.-]*$/);

const image = z.object({ root: blob, blobs: z.array(blob) });

const contents = z.object({
  parts: z.partialRecord(z.enum(PARTS), blob),
  images: z.partialRecord(z.enum([...SYSTEM_IMAGES, ...ADD_ONS]), image),
  etcdPatch: image.optional(),
});

const components = z.object({
  helm: version.optional(),
  /** By the machine that they run on. */
  tools: z.record(z.string(), z.partialRecord(z.enum(TOOLS), blob)),
  charts: z.array(z.object({ address: z.string(), version: z.string(), archive: blob })),
  own: z.partialRecord(z.enum(OWN_IMAGES), imageName),
  /** By containerd's name for each, with the blobs of every architecture. */
  images: z.record(z.string().regex(/^\w[\w./:@-]*$/), image),
});

export const manifestSchema = z.object({
  formatVersion: z.literal(BUNDLE_FORMAT),
  kubernetes: pinsSchema.shape.kubernetes,
  repository: imageName,
  imageNames: z.record(z.enum(SYSTEM_IMAGES), imageName),
  /** Of those that it has. */
  addOnNames: z.partialRecord(z.enum(ADD_ONS), imageName).optional(),
  /** The etcd patch release that members must run before a minor upgrade. */
  etcdPatch: imageName.optional(),
  versions: z.record(z.enum(PARTS), version),
  architectures: z.partialRecord(architecture, contents),
  nodeRoot: z.object({ id: z.string(), architecture, hasServices: z.boolean().optional(), layer: blob }).optional(),
  components: components.optional(),
});

export type Manifest = z.output<typeof manifestSchema>;
export type Components = z.output<typeof components>;
export type StoredImage = z.output<typeof image>;
export type Contents = z.output<typeof contents>;
