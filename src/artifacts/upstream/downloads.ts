import { join } from 'node:path';
import { transferReporter } from '../../engine/step.ts';
import { checksumOf } from '../cache.ts';
import { checksumMismatch, unexpectedResponse } from '../download/faults.ts';
import type { Web } from '../download/web.ts';
import type { Architecture } from '../image-archive.ts';
import { pullImage, ROOT } from '../oci/pull.ts';
import type { Repository } from '../oci/repository.ts';
import type { Download } from './pinned-cache.ts';
import { type Release, sha256In } from './releases.ts';

export type NamedRelease = Release & { name: string };

export function fileDownload(release: NamedRelease, file: string, architecture: Architecture, web: Web): Download {
  const { name, url } = release;
  return {
    name,
    architecture,
    url,
    main: file,
    async fetch(output, pinned, step) {
      const read = async (list: string): Promise<string> =>
        (await web.read({ subject: name, url: list }, step)).bytes.toString();
      const expected = pinned ?? (await listedSha256(release, read));
      const path = join(output, file);
      await web.save({ subject: name, url }, path, transferReporter(step, 'downloading'), step);
      const { sha256: actual } = await checksumOf(path, step.signal);
      if (actual !== expected) throw checksumMismatch({ file: name, url, expected, actual });
    },
  };
}

export function imageDownload(repository: Repository, architecture: Architecture, web: Web): Download {
  return {
    name: repository.image,
    architecture,
    url: repository.urlOf('manifests', repository.tag),
    main: ROOT,
    fetch: (folder, pinned, step) => pullImage({ web, repository, architecture, folder, step }, pinned),
  };
}

export async function listedSha256(release: NamedRelease, read: (url: string) => Promise<string>): Promise<string> {
  const { name: subject, checksumUrl: url } = release;
  const listed = sha256In(await read(url), release);
  if (listed) return listed;
  throw unexpectedResponse({ subject, url }, 'the checksum list has no SHA-256 for this file');
}
