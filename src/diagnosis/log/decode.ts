import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { Failure } from '../../engine/finding.ts';

const HEAD_BYTES = 8000;
/** A crash, logrotate or a serial console leaves a few runs of NULs in a log. Binary files have many. */
const BYTES_PER_NUL_RUN = 1000;

export function unreadable(subject: string, cause: string, fix: string): Failure {
  return new Failure({ code: 'file-unreadable', subject, cause, fix });
}

function decoderFor(head: Buffer, name: string): InstanceType<typeof TextDecoder> {
  const encoding = getBOMEncoding(head) ?? 'utf-8';
  const runs = new TextDecoder(encoding).decode(head).match(/\0+/g) ?? [];
  if (runs.length > 1 + head.length / BYTES_PER_NUL_RUN) {
    throw unreadable(
      name,
      'the file is not text in UTF-8, or in UTF-16 with a byte order mark',
      'decompress or convert the file first, for example: gzip -dc FILE | launchway doctor --log -',
    );
  }
  return new TextDecoder(encoding);
}

/** Streams a log as text. The encoding is UTF-8 unless a byte order mark says otherwise. */
export async function* decode(input: AsyncIterable<Buffer>, name: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let head: Buffer = Buffer.alloc(0);
  for await (const chunk of input) {
    if (decoder) {
      yield decoder.decode(chunk, { stream: true });
      continue;
    }
    head = Buffer.concat([head, chunk]);
    if (head.length < HEAD_BYTES) continue;
    decoder = decoderFor(head.subarray(0, HEAD_BYTES), name);
    yield decoder.decode(head, { stream: true });
  }
  yield decoder ? decoder.decode() : decoderFor(head, name).decode(head);
}
