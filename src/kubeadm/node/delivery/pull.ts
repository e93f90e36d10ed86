import { unescape } from 'node:querystring';
import { checksumMismatch } from '../../../artifacts/download/faults.ts';
import { imageNameOf, type Published, type SourceImage } from '../../../artifacts/source.ts';
import type { Step } from '../../../engine/step.ts';
import { run } from '../../../host/host.ts';
import { CONTAINERD_SOCKET } from '../../../host/layout.ts';
import { type Script, sh } from '../../../host/shell.ts';
import type { Desired } from '../../cluster.ts';
import type { Node } from '../node.ts';
import { TRANSFER_SECONDS } from './draft.ts';
import { fetchFault } from './faults.ts';

/**
 * Has containerd pull an image as it would for a pod, and so with the same mirrors, logins, proxy and
 * trust. `ctr` knows none of those and takes passwords only as arguments, so curl makes the one CRI call.
 */
export async function pull(
  cluster: Desired,
  node: Node,
  published: Published,
  image: SourceImage,
  step: Step,
): Promise<void> {
  const name = imageNameOf(cluster.source, image);
  step.emit({ type: 'waiting', id: step.id, awaited: name, reason: `${node.name} is pulling the image` });
  const { script, request } = pullScript(name, published.digestOf(image));
  const command = { purpose: `pull ${name}`, script, input: [request], seconds: TRANSFER_SECONDS };
  const output = await run(node.machine.host, command, step);
  const errorText = /^grpc-message: *(\S.*)/m.exec(output)?.[1];
  const pulled = / (sha256:\w{64}) /.exec(output)?.[1];
  if (errorText || !pulled) {
    const [registry = ''] = name.split('/');
    const mirror = cluster.settings.registries.find((each) => each.name === registry)?.mirror ?? `https://${registry}`;
    const said = unescape(errorText ?? `containerd does not list ${name} after pulling it`);
    const url = name.replace(registry, () => mirror.replace(/\/+$/, ''));
    const [, actual, expected] = /unexpected commit digest (\S+), expected (sha256:\w+)/.exec(said) ?? [];
    if (actual && expected) throw checksumMismatch({ subject: node.name, file: name, url, expected, actual });
    throw fetchFault(url, node.name, said, cluster.egress);
  }
  published.pinDigest(image, pulled);
}

/** The script reads `request` from its standard input, and prints containerd's error and its line on the image. */
export function pullScript(name: string, digest: string | undefined): { script: Script; request: Buffer } {
  const reference = digest ? `${name.replace(/:[^:]*$/, '')}@${digest}` : name;
  const script = sh`
    export CONTAINERD_NAMESPACE=k8s.io
    reply=$(curl --disable --silent --show-error --noproxy '*' --unix-socket ${CONTAINERD_SOCKET} --http2-prior-knowledge \\
      --header 'content-type: application/grpc' --header 'te: trailers' --data-binary @- --dump-header - --output /dev/null \\
      http://containerd/runtime.v1.ImageService/PullImage)
    echo "$reply" | grep '^grpc-message' || :
    ${digest ? sh`ctr images tag --force ${reference} ${name} >/dev/null 2>&1 || exit 0` : sh``}
    ctr images list ${`name==${JSON.stringify(name)}`}`;
  return { script, request: pullRequest(reference) };
}

/** `PullImageRequest { image: ImageSpec { image } }`, each being field 1, in a gRPC frame. */
export function pullRequest(reference: string): Buffer {
  const varint = (value: number): number[] => (value < 128 ? [value] : [(value & 127) | 128, ...varint(value >> 7)]);
  const firstField = (content: Buffer): Buffer =>
    Buffer.concat([Buffer.from([0x0a, ...varint(content.length)]), content]);
  const message = firstField(firstField(Buffer.from(reference)));
  const frame = Buffer.alloc(5);
  frame.writeUInt32BE(message.length, 1);
  return Buffer.concat([frame, message]);
}
