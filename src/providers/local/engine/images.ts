import { Failure } from '../../../engine/finding.ts';
import type { Step } from '../../../engine/step.ts';
import { outputOf } from '../../../host/process.ts';
import type { EngineImage } from '../../../kubeadm/infrastructure.ts';
import { findEngines } from './choose-engine.ts';
import { ENGINES, type Engine } from './engine.ts';

/** In the cluster's engine, or else in the other: a machine that has both runs clusters in Podman unless told not to. */
export async function findImage(own: Engine, name: string, step: Step): Promise<EngineImage> {
  const found = await imageIn(own, name, step);
  if (found) return found;
  const others = ENGINES.filter((each) => each !== own.name);
  const { engines } = await findEngines(others, step);
  for (const engine of engines) {
    const image = await imageIn(engine, name, step);
    if (image) return image;
  }
  const searched = [own, ...engines].map((engine) => engine.name).join(' or ');
  const asRoot = process.env.SUDO_USER
    ? " Under sudo, your own Podman's images are out of reach: load an archive from `podman save`"
    : '';
  throw new Failure({
    code: 'image-not-found',
    subject: name,
    cause: `there is no such image in ${searched}, and no file of that name`,
    fix: `build or pull the image first; \`${own.name} images\` lists those that there are${asRoot && `.${asRoot}`}`,
  });
}

async function imageIn(engine: Engine, asked: string, step: Step): Promise<EngineImage | undefined> {
  const { status, stdout } = await engine.attempt(['image', 'inspect', '--format', '{{.Id}}', '--', asked], step);
  if (status !== 0) return undefined;
  return {
    id: `sha256:${stdout.trim().replace('sha256:', '')}`,
    save: (saving) => outputOf([engine.name, 'save', '--', withTag(asked)], saving),
  };
}

/** Without a tag, Docker would save every image of the repository. */
function withTag(name: string): string {
  return /[:@][^/]*$/.test(name) || /^[\da-f]{12,64}$/.test(name) ? name : `${name}:latest`;
}
