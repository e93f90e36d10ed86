// Parsers for option values, and the options that several commands share.
import { InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../config/duration.ts';

export function duration(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text) => {
    const ms = parseDuration(text);
    if (ms === undefined) throw new InvalidArgumentError('Write a duration such as 90s, 10m, 1h30m or 7d.');
    return ms;
  });
}

export function list(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    ...text.split(',').map((item) => item.trim()),
  ]);
}

export function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Write a port up to 65535.');
  return Number(text);
}

export function count(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Write a whole number.');
  return Number(text);
}

export const GLOBAL_OPTIONS = [
  new Option('-f, --file <file>', 'the cluster file').default('cluster.yaml'),
  new Option('--json', 'print one JSON event per line; the last is the result'),
  new Option('--verbose', 'show every step of a plan, and every command and request'),
  duration('--timeout <duration>', 'stop after this long, and diagnose what is unfinished'),
];

export const yes = new Option('-y, --yes', 'skip prompts and confirmation');
export const expect = new Option('--expect <digest>', 'apply only if the plan has this digest');
export const dataLoss = list('--allow-data-loss <ids>', 'allow these resources to lose data (comma-separated ids)');
export const region = new Option('--region <region>', "the AWS region (default: the cluster file's, or AWS_REGION)");
export const arch = list(
  '--arch <architectures>',
  "amd64, arm64 or amd64,arm64 (default: amd64 for platform hosts, otherwise this machine's)",
);
