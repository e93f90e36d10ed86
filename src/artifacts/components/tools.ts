import { chmod, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { messageOf } from '../../engine/finding.ts';
import type { Step } from '../../engine/step.ts';
import type { Cache, CachedFile } from '../cache.ts';
import { unexpectedResponse } from '../download/faults.ts';
import type { Web } from '../download/web.ts';
import { architectureNamed, THIS_ARCHITECTURE } from '../image-archive.ts';
import { condaRecipe } from '../packages/conda.ts';
import { assertLinux, assertNativeArchitecture, kubernetesRecipe } from '../packages/source.ts';
import { fileDownload } from '../upstream/downloads.ts';
import type { Download, PinnedCache } from '../upstream/pinned-cache.ts';
import { helmRelease, kubernetesRelease, type Mirrors } from '../upstream/releases.ts';
import type { Machine, Tool } from './supply.ts';

type Tools = (name: Tool, machine: Machine, step: Step) => Promise<CachedFile>;

export function thisMachine(): Machine {
  return `${process.platform === 'darwin' ? 'darwin' : 'linux'}-${THIS_ARCHITECTURE}`;
}

/** The cache verifies a file's bytes, not its mode. */
export async function runnable({ path }: CachedFile): Promise<string> {
  if (((await stat(path)).mode & 0o100) === 0) await chmod(path, 0o755);
  return path;
}

export function packagedTools(versions: Record<Tool, string>, cache: Cache): Tools {
  const helm = { name: 'helm', version: versions.helm, packages: ['kubernetes-helm'], programs: ['helm'], layers: [] };
  return (name, machine, step) => {
    assertLinux();
    assertNativeArchitecture(architectureNamed(machine));
    const recipe = name === 'helm' ? condaRecipe(helm) : kubernetesRecipe(versions.kubectl);
    return cache.file(recipe, name, step);
  };
}

export function releasedTools(
  { helm, kubectl }: Record<Tool, string>,
  mirrors: Mirrors,
  web: Web,
  store: PinnedCache,
): Tools {
  const download = (tool: Tool, machine: Machine): Download => {
    if (tool === 'helm') return helmDownload(helm, machine, mirrors, web);
    // On Linux it is the nodes' file, and shares their checksum and cache entry.
    const name = `kubectl-${kubectl}-${machine.replace('linux-', '')}`;
    const release = { name, ...kubernetesRelease('kubectl', kubectl, machine, mirrors) };
    return fileDownload(release, 'kubectl', architectureNamed(machine), web);
  };
  return async (name, machine, step) => {
    const { main, others } = await store.obtain(download(name, machine), step);
    return others.find(({ path }) => basename(path) === name) ?? main;
  };
}

/** The checksum is the archive's, so the entry keeps that beside the binary. */
function helmDownload(version: string, machine: Machine, mirrors: Mirrors, web: Web): Download {
  const release = { name: `helm-${version}-${machine}`, ...helmRelease(version, machine, mirrors) };
  const archive = fileDownload(release, 'helm.tar.gz', architectureNamed(machine), web);
  return {
    ...archive,
    async fetch(output, pinned, step) {
      await archive.fetch(output, pinned, step);
      const { extract } = await import('tar/extract');
      const options = { file: join(output, archive.main), cwd: output, strip: 1, strict: true, preserveOwner: false };
      try {
        await extract(options, [`${machine}/helm`]);
        await stat(join(output, 'helm'));
      } catch (error) {
        const evidence = `the download is not an archive that contains ${machine}/helm: ${messageOf(error)}`;
        throw unexpectedResponse({ subject: release.name, url: release.url }, evidence);
      }
    },
  };
}
