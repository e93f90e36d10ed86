// Images of Argo CD, Vault and a git server, made of conda-forge's and Debian's programs. Run this file to fetch them.
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { imageArchive, layerOf, THIS_ARCHITECTURE } from '../../dist/artifacts/image-archive.js';
import { condaRecipe } from '../../dist/artifacts/packages/conda.js';
import { cache, step, systemRecipe } from './host-image.js';

const SET_UP = `
  set -e
  useradd --create-home --uid 999 argocd
  useradd --home-dir /srv/git --shell /usr/bin/git-shell --password '*' git
  git config --system safe.directory '*'
  for server in repo-server application-controller; do
    ln -s argocd /usr/local/bin/argocd-$server
  done
  rm /etc/ssh/ssh_host_*
  apt-get clean
  rm -r /var/lib/apt/lists`;

export const GIT_SYSTEM = systemRecipe({
  kind: 'git',
  suite: 'trixie',
  packages: ['git', 'openssh-client', 'openssh-server', 'redis-server'],
  setUp: SET_UP,
});

const conda = (name, version, from) => condaRecipe({ name, version, packages: [from], programs: [], layers: [name] });
const BINARIES = { argocd: conda('argocd', '3.4.3', 'argocd-cli'), vault: conda('vault', '2.0.1', 'vault') };

export const imageName = (program) => `localhost/launchway-tests/${program}:1`;

/** Writes an archive of both images into `folder`, and returns its path for `artifacts.images`. */
export async function saveImages(folder) {
  const system = layerOf(await cache.file(GIT_SYSTEM, 'root.tar', step));
  const images = [];
  for (const [program, recipe] of Object.entries(BINARIES)) {
    images.push({
      name: imageName(program),
      layers: [system, layerOf(await cache.file(recipe, `${program}.tar`, step))],
    });
  }
  const path = join(folder, 'images.tar');
  await pipeline(imageArchive(images, THIS_ARCHITECTURE).read(), createWriteStream(path));
  return path;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const recipe of [GIT_SYSTEM, ...Object.values(BINARIES)]) await cache.fill(recipe, step);
}
