import type { Image } from '@aws-sdk/client-ec2';
import type { Architecture } from '../../../artifacts/image-archive.ts';
import type { Aws } from '../../../aws-sdk/aws.ts';
import { awsCodeOf } from '../../../aws-sdk/errors.ts';
import type { Pins } from '../../../config/pins.ts';
import { Failure } from '../../../engine/finding.ts';
import type { Step } from '../../../engine/step.ts';
import { where } from '../common/inventory/kind.ts';
import { EC2_ARCHITECTURES, type Shape, shapesOf } from '../common/pools.ts';
import { diskFor, type RootDisk } from '../common/resources/launch-template.ts';
import type { Ec2Spec } from './schema.ts';
import type { AwsRecord, Ec2Context } from './state.ts';

type System = AwsRecord['os'];

/** `owners` are the publishers' accounts, by partition. Anyone may publish an image under any name. */
const PUBLISHERS: Record<System, { owners: Record<string, string>; name(architecture: Architecture): string }> = {
  ubuntu: {
    owners: { aws: '099720109477', 'aws-us-gov': '513442679011' },
    name: (architecture) => `ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-${architecture}-server-*`,
  },
  debian: { owners: { aws: '136693071363' }, name: (architecture) => `debian-13-${architecture}-*` },
  flatcar: { owners: { aws: '075585003325' }, name: () => 'Flatcar-stable-*' },
};

function pinName(os: System, region: string, architecture: Architecture): string {
  return `${os}/${region}/${architecture}`;
}

/** Adds the newest image for each architecture that has none, and drops those that nothing needs. */
export async function pinImages(aws: Aws, spec: Ec2Spec, pins: Pins, step: Step): Promise<Pins> {
  const { os = 'ubuntu' } = spec.platform;
  const processors = new Set(shapesOf(spec).flatMap(({ image, architecture }) => (image ? [] : architecture)));
  const entries = [...processors].sort().map(async (architecture): Promise<[string, string]> => {
    const name = pinName(os, aws.region, architecture);
    return [name, pins.images?.[name] ?? (await newestImage(aws, os, architecture, step))];
  });
  const { images: _, ...others } = pins;
  return entries.length > 0 ? { ...others, images: Object.fromEntries(await Promise.all(entries)) } : others;
}

async function newestImage(
  { ec2, region, partition }: Aws,
  os: System,
  architecture: Architecture,
  step: Step,
): Promise<string> {
  const [owner, name] = [PUBLISHERS[os].owners[partition.name], PUBLISHERS[os].name(architecture)];
  const query = where({ name, architecture: EC2_ARCHITECTURES[architecture], state: 'available' });
  const found = owner
    ? await ec2.list('describeImages', { Owners: [owner], ...query }, (page) => page.Images, step)
    : [];
  const [newest] = found.sort((one, other) => (other.CreationDate ?? '').localeCompare(one.CreationDate ?? ''));
  if (newest?.ImageId) return newest.ImageId;
  throw new Failure({
    code: 'aws-resource-missing',
    subject: 'platform.image',
    cause: `platform.image is not set, and no ${os} AMI for ${architecture} was found in ${region}`,
    evidence: [
      owner ? `account ${owner} has no AMI named ${name}` : `the publisher's account in ${partition.name} is not known`,
    ],
    fix: 'set platform.image, or choose another platform.os',
  });
}

export function imageIdOf({ state, record }: Ec2Context, { image, architecture }: Shape): string {
  return image ?? state.pins.images?.[pinName(record.os, record.region, architecture)] ?? '';
}

/** Throws unless instances can be launched from it. */
export async function describeImage(context: Ec2Context, shape: Shape, step: Step): Promise<Image> {
  const { ec2, region } = context.aws;
  const id = imageIdOf(context, shape);
  const answer = await ec2.call('describeImages', { ImageIds: [id] }, step).catch((error: unknown) => {
    if (!awsCodeOf(error)?.startsWith('InvalidAMIID')) throw error;
  });
  const image = answer?.Images?.find(({ State }) => State === 'available');
  if (image) return image;
  throw new Failure({
    code: 'aws-resource-missing',
    subject: id,
    cause: `this account has no such AMI in ${region}`,
    fix: shape.image
      ? 'correct the AMI ID, which is specific to one region, or remove it'
      : 'run `launchway lock update images`, as the publisher has removed this AMI',
  });
}

export async function rootDisk(context: Ec2Context, shape: Shape, step: Step): Promise<RootDisk> {
  return diskFor(await describeImage(context, shape, step), shape);
}
