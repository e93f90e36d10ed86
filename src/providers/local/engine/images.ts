import { Failure } from '../../../engine/finding.ts';
import type { Step } from '../../../engine/step.ts';
import { outputOf, runProgram } from '../../../host/process.ts';
import type { EngineImage } from '../../../kubeadm/infrastructure.ts';
import { findEngines } from './choose-engine.ts';
import { ENGINES, type Engine, type EngineName } from './engine.ts';

interface Found extends EngineImage {
  engine: EngineName;
  createdAt: number;
}

/** A machine that has both engines runs clusters in Podman unless told not to, and may build images with either. */
export async function findImage(own: Engine, name: string, step: Step): Promise<EngineImage> {
  const others = ENGINES.filter((each) => each !== own.name);
  const all = await Promise.all([
    imageIn(own.name, name, step),
    ...others.map((engine) => imageIn(engine, name, step).catch(() => undefined)),
  ]);
  const [newest, older] = all.filter((each) => each !== undefined).sort((a, b) => b.createdAt - a.createdAt);
  if (newest && older && newest.id !== older.id) {
    const line = `Both engines have an image ${name}. The one in ${newest.engine} is used, as that in ${older.engine} is no newer.`;
    step.emit({ type: 'notice', lines: [line] });
  }
  if (newest) return newest;
  const { engines } = await findEngines(others, step);
  const searched = [own, ...engines].map((engine) => engine.name).join(' or ');
  const asRoot = process.env.SUDO_USER
    ? " Under sudo, your own Podman's images are out of reach: load an archive from `podman save`"
    : '';
  throw new Failure({
    code: 'image-not-found',
    subject: name,
    cause: `there is no such image in ${searched}, and no file of that name`,
    fix: `build or pull the image first; \`${own.name} images\` lists the images that it has${asRoot && `.${asRoot}`}`,
  });
}

async function imageIn(engine: EngineName, asked: string, step: Step): Promise<Found | undefined> {
  const inspect = [engine, 'image', 'inspect', '--format', '{{.Id}} {{json .Created}}', '--', asked];
  const { status, stdout } = await runProgram(inspect, step);
  if (status !== 0) return undefined;
  const [id = '', created = ''] = stdout.trim().split(' ');
  return {
    engine,
    id: `sha256:${id.replace('sha256:', '')}`,
    createdAt: Date.parse(created.replaceAll('"', '')) || 0,
    save: (saving) => outputOf([engine, 'save', '--', withTag(asked)], saving),
  };
}

/** Without a tag, Docker would save every image of the repository. */
function withTag(name: string): string {
  return /[:@][^/]*$/.test(name) || /^[\da-f]{12,64}$/.test(name) ? name : `${name}:latest`;
}
