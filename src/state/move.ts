import { isDeepStrictEqual } from 'node:util';
import { Failure } from '../engine/finding.ts';
import { type Codec, uidIn } from './codec.ts';
import { writeMoveMarker } from './move-marker.ts';
import type { Stored } from './state.ts';
import type { StateStore, StateWriter } from './store.ts';

/** One end of a move, locked. To re-key in place, both ends have the same backend and writer. */
export interface MoveEnd {
  backend: StateStore<string>;
  writer: StateWriter<string>;
  codec: Codec;
  /** The state folder beside that end's cluster file. */
  folder: string;
}

/** Decides by what is at each end, so it continues a move that was interrupted anywhere. */
export async function moveState(
  source: MoveEnd,
  target: MoveEnd,
  lockLost: AbortSignal,
): Promise<'moved' | 'rewritten' | 'unchanged'> {
  const [from, to] = [source.backend.location, target.backend.location];
  const sourceText = from === to ? undefined : await source.backend.read();
  const targetText = await target.backend.read();
  if (sourceText !== undefined && targetText !== undefined && uidIn(sourceText, from) !== uidIn(targetText, to)) {
    const cause = `this location holds the state of another cluster, with UID ${uidIn(targetText, to)}`;
    throw conflict(to, cause, 'choose another location, such as another state.prefix');
  }
  const original = sourceText === undefined ? undefined : await decode(sourceText, from, source.codec, target.codec);
  const copy = targetText === undefined ? undefined : await decode(targetText, to, target.codec, source.codec);
  if (original && copy && !isDeepStrictEqual(original, copy)) {
    const cause = `this location and ${from} hold different states of this cluster`;
    throw conflict(to, cause, 'remove the one that is out of date, and run the command again');
  }
  const state = original ?? copy;
  if (!state) {
    throw new Failure({
      code: 'cluster-missing',
      subject: to,
      cause: `there is no state to move${from === to ? '' : `, here or at ${from}`}`,
      fix: 'pass the previous version of the cluster file to --from, from its original folder',
    });
  }

  const mustWrite = targetText === undefined || (await target.codec.readerChanges(targetText, to)).length > 0;
  if (mustWrite) {
    const text = await target.codec.encode(state);
    // In place, this write replaces the only copy.
    await verify(text, state, target);
    await target.writer.write(text);
  }
  await verify(await target.backend.read(), state, target);
  for (const folder of new Set([source.folder, target.folder])) await writeMoveMarker(folder, state.uid, to);
  if (!original) return mustWrite ? 'rewritten' : 'unchanged';
  lockLost.throwIfAborted();
  await source.writer.erase();
  return 'moved';
}

/** Either end's key will do: a move that was interrupted may have re-keyed already. */
async function decode(text: string, location: string, own: Codec, other: Codec): Promise<Stored> {
  if (!own.encrypts) return other.decode(text, location);
  return own
    .decode(text, location)
    .catch((error: unknown) => other.decode(text, location).catch(() => Promise.reject(error)));
}

async function verify(text: string | undefined, state: Stored, { backend, codec }: MoveEnd): Promise<void> {
  const copy = await codec.decode(text ?? '', backend.location).catch(() => undefined);
  if (isDeepStrictEqual(copy, state)) return;
  throw new Failure({
    code: 'state-copy-failed',
    subject: backend.location,
    cause: 'the copy does not read back as it was written, so nothing was erased',
    fix: 'check the server or the disk, and run the command again',
  });
}

function conflict(subject: string, cause: string, fix: string): Failure {
  return new Failure({ code: 'state-conflict', subject, cause: `${cause}, so nothing was moved`, fix });
}
