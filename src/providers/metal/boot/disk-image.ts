import { createHash } from 'node:crypto';
import { basename, join } from 'node:path';
import { readChunks } from '../../../artifacts/cache.ts';
import { artifactUnavailable, checksumMismatch } from '../../../artifacts/download/faults.ts';
import type { Web } from '../../../artifacts/download/web.ts';
import type { Download } from '../../../artifacts/upstream/pinned-cache.ts';
import type { Pins } from '../../../config/pins.ts';
import { type Step, transferReporter } from '../../../engine/step.ts';
import { systemOf } from '../machines.ts';
import type { MetalSpec } from '../schema.ts';

interface Published {
  url: string;
  /** A list of checksums that names the file, or else the checksum itself. */
  checksum: { list: string } | { sha256: string };
}

const FILE = 'disk';

export function publishedImage(spec: MetalSpec, { os }: Pins): Published | undefined {
  const { diskImage, diskImageFile } = spec.platform;
  if (diskImage) return { url: diskImage.url, checksum: { sha256: diskImage.sha256 } };
  if (diskImageFile || !os) return undefined;
  const { release } = os;
  const at = (site: string, folder: string, file: string, list: string): Published => {
    const base = `${(spec.artifacts.mirrors.os ?? site).replace(/\/$/, '')}/${folder}`;
    return { url: `${base}/${file}`, checksum: { list: `${base}/${list}` } };
  };
  const flatcar = 'flatcar_production_image.bin.bz2';
  return {
    // Not "genericcloud", whose kernel lacks the drivers of real hardware.
    debian: at(
      'https://cloud.debian.org',
      `images/cloud/trixie/${release}`,
      `debian-13-generic-amd64-${release}.qcow2`,
      'SHA512SUMS',
    ),
    ubuntu: at(
      'https://cloud-images.ubuntu.com',
      `releases/noble/release-${release}`,
      'ubuntu-24.04-server-cloudimg-amd64.img',
      'SHA256SUMS',
    ),
    flatcar: at('https://stable.release.flatcar-linux.net', `amd64-usr/${release}`, flatcar, `${flatcar}.DIGESTS`),
  }[systemOf(spec)];
}

export function diskImageDownload(spec: MetalSpec, pins: Pins, { url, checksum }: Published, web: Web): Download {
  const name = `${systemOf(spec)}-${'sha256' in checksum ? checksum.sha256.slice(0, 12) : pins.os?.release}-amd64`;
  const listed = async (step: Step): Promise<string> => {
    if ('sha256' in checksum) return checksum.sha256;
    const { bytes } = await web.read({ subject: name, url: checksum.list }, step);
    const found = checksumIn(bytes.toString(), basename(url));
    if (found) return found;
    const evidence = ['the checksum list has no entry for the image'];
    throw artifactUnavailable({ subject: name, url: checksum.list, fault: 'unexpected', evidence });
  };
  return {
    name,
    architecture: 'amd64',
    // Part of the cache's key, so that another checksum for the same URL is another entry.
    url: 'sha256' in checksum ? `${url}#${checksum.sha256}` : url,
    main: FILE,
    async fetch(output, pinned, step) {
      const expected = pinned ?? (await listed(step));
      const path = join(output, FILE);
      await web.save({ subject: name, url }, path, transferReporter(step, 'downloading'), step);
      const hash = createHash(expected.length === 64 ? 'sha256' : 'sha512');
      for await (const chunk of readChunks(path)) hash.update(chunk);
      const actual = hash.digest('hex');
      if (actual !== expected) throw checksumMismatch({ file: name, url, expected, actual });
    },
  };
}

/** A SHA-256 or SHA-512. Flatcar's list has weaker ones before it. */
function checksumIn(list: string, file: string): string | undefined {
  return [...list.matchAll(/^([\da-f]{64}|[\da-f]{128}) [ *](\S+)\s*$/gm)].find(([, , name]) => name === file)?.[1];
}
