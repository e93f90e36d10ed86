import { existsSync } from 'node:fs';
import { dotted, pathOf } from '../config/explain.ts';
import { withValue } from '../config/yaml/editing.ts';
import { readText } from '../config/yaml/yaml-source.ts';
import type { Result } from '../engine/events.ts';
import { DEFAULT_PROVIDER } from '../providers/index.ts';
import { inspectClusterFile } from '../run/cluster-file.ts';
import { type Options, operateAlone, usageError } from '../run/operate.ts';
import type { Applied } from '../run/pipeline.ts';
import { apply } from './apply.ts';
import { writeNewClusterFile } from './init.ts';

export interface Choices {
  name?: string;
  kubernetes?: string;
  workers?: number;
}

const KEYS: Record<keyof Choices, string> = {
  name: 'name',
  kubernetes: 'kubernetes.version',
  workers: 'workers.0.count',
};

/** `init` and `apply` in one. The file stays, since the state and every later command go by it. */
export async function create(choices: Choices, options: Options): Promise<Result & Applied> {
  const { file = 'cluster.yaml' } = options;
  const asCreate = (result: Result & Applied): Result & Applied => ({ ...result, command: 'create' });
  const written = await operateAlone('create', { signal: options.signal }, async () => {
    const text = starterWith({ ...choices, workers: choices.workers ?? 0 });
    if (!existsSync(file)) await writeNewClusterFile(file, text);
    // The same command again continues, and never applies a file that someone else has written.
    else if ((await readText(file)) !== text) {
      const fix = 'run `launchway apply` for the cluster in that file, or name another file with -f';
      throw usageError(file, 'the file already exists, and is not the one that this command would write', fix);
    }
    return {};
  });
  if (!written.ok) {
    options.onEvent?.(written);
    return written;
  }
  const onEvent: Options['onEvent'] = (event) => options.onEvent?.(event.type === 'result' ? asCreate(event) : event);
  return asCreate(await apply({ ...options, onEvent }));
}

function starterWith(choices: Choices): string {
  const flags = Object.keys(KEYS) as (keyof Choices)[];
  const text = flags.reduce(
    (edited, flag) => (choices[flag] === undefined ? edited : withValue(edited, pathOf(KEYS[flag]), choices[flag])),
    DEFAULT_PROVIDER.starter.text(choices.kubernetes),
  );
  const [problem] = inspectClusterFile('', text, { checkPaths: false }).problems;
  if (!problem) return text;
  const flag = flags.find((each) => dotted(pathOf(KEYS[each])) === dotted(problem.path));
  throw usageError(flag ? `--${flag}` : dotted(problem.path), problem.cause, problem.fix);
}
