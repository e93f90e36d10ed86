import { hostname } from 'node:os';
import { z } from 'zod';
import { type Architecture, architectureNamed } from '../../../artifacts/image-archive.ts';
import { type FindingText, NotYet } from '../../../engine/finding.ts';
import { jsonOf } from '../../../engine/lenient.ts';
import type { Step } from '../../../engine/step.ts';
import {
  commandFailed,
  lastLines,
  NOT_FOUND,
  type Outcome,
  type RunOptions,
  runProgram,
} from '../../../host/process.ts';
import { ulimitOptions } from './ulimits.ts';

export const ENGINES = ['podman', 'docker'] as const;
export type EngineName = (typeof ENGINES)[number];

export interface EngineFacts {
  /** Detected from `info`, since `docker` may be an alias of Podman. */
  dialect: EngineName;
  /** Its host and storage folder, which tell one context or connection from another. */
  id: string;
  os: string;
  /** As `uname -r` says. */
  kernel: string | undefined;
  hasCgroupV2: boolean;
  architecture: Architecture;
  cpus: number;
  memoryBytes: number;
  rootless: boolean;
  remapsUsers: boolean;
  /** Podman's default, crun, refuses the hybrid layout that cgroup v1 machines have. */
  needsRunc: boolean;
  /** Whether `commit` works. Podman's Docker-compatible API refuses the empty request that Docker's client sends. */
  canCommit: boolean;
  /** Its API's socket, if it runs in a virtual machine from which only published ports reach this machine. */
  socketInVm: string | undefined;
}

/** For every container that Launchway runs. */
export function runtimeOptions({ needsRunc }: EngineFacts): string[] {
  return [...(needsRunc ? ['--runtime', 'runc'] : []), ...ulimitOptions()];
}

/** For a privileged container, which Docker refuses in a remapped user namespace. */
export function hostUserOptions({ remapsUsers }: EngineFacts): string[] {
  return remapsUsers ? ['--userns', 'host'] : [];
}

const podmanInfo = z
  .object({
    store: z.object({ graphRoot: z.string() }),
    host: z.object({
      hostname: z.string(),
      serviceIsRemote: z.boolean().optional(),
      os: z.string(),
      kernel: z.string().optional(),
      arch: z.string().optional(),
      cpus: z.number(),
      memTotal: z.number(),
      cgroupVersion: z.string(),
      ociRuntime: z.object({ name: z.string() }),
      security: z.object({ rootless: z.boolean() }),
    }),
  })
  .transform(
    ({ host, store }): EngineFacts => ({
      dialect: 'podman',
      id: `${host.hostname}:${store.graphRoot}`,
      os: host.os,
      kernel: host.kernel,
      hasCgroupV2: host.cgroupVersion === 'v2',
      architecture: architectureNamed(host.arch),
      cpus: host.cpus,
      memoryBytes: host.memTotal,
      rootless: host.security.rootless,
      remapsUsers: false,
      // A remote client has no way to choose another.
      needsRunc: host.cgroupVersion === 'v1' && host.ociRuntime.name === 'crun' && !host.serviceIsRemote,
      canCommit: true,
      socketInVm: host.serviceIsRemote && host.hostname !== hostname() ? '/run/podman/podman.sock' : undefined,
    }),
  );

const dockerInfo = z
  .object({
    // Some clients print an empty report, with status 0, when the daemon is down.
    OSType: z.string().min(1),
    OperatingSystem: z.string().optional(),
    Architecture: z.string().optional(),
    ServerVersion: z.string().optional(),
    KernelVersion: z.string().optional(),
    CgroupVersion: z.string().optional(),
    NCPU: z.number(),
    MemTotal: z.number(),
    Name: z.string(),
    DockerRootDir: z.string(),
    SecurityOptions: z.array(z.string()).nullish(),
  })
  .transform(
    (info): EngineFacts => ({
      dialect: 'docker',
      id: `${info.Name}:${info.DockerRootDir}`,
      os: info.OSType,
      kernel: info.KernelVersion,
      hasCgroupV2: info.CgroupVersion === '2',
      architecture: architectureNamed(info.Architecture),
      cpus: info.NCPU,
      memoryBytes: info.MemTotal,
      rootless: info.SecurityOptions?.includes('name=rootless') ?? false,
      remapsUsers: info.SecurityOptions?.includes('name=userns') ?? false,
      needsRunc: false,
      // Podman's versions have one digit, and Docker's have had two since 17.03.
      canCommit: !/^\d\./.test(info.ServerVersion ?? ''),
      // Colima, Rancher Desktop and OrbStack forward every port that is open in their machines.
      socketInVm: info.OperatingSystem === 'Docker Desktop' ? '/var/run/docker.sock' : undefined,
    }),
  );

/** Errors caused by a race with another command, such as one left by a killed run. */
const RACE =
  /already (in use by|exists|in progress)|no such (container|object|volume|network)|not found|is being (used|removed)|is in use|has active endpoints|state improper|container not known|marked for removal|already been removed|database is locked/i;

/** The command line of Podman or Docker. Launchway uses only what both support. */
export class Engine {
  readonly name: EngineName;
  readonly facts: EngineFacts;

  constructor(name: EngineName, facts: EngineFacts) {
    this.name = name;
    this.facts = facts;
  }

  attempt(args: string[], step: Step, options?: RunOptions): Promise<Outcome> {
    return runProgram([this.name, ...args], step, options);
  }

  async hasImage(name: string, step: Step): Promise<boolean> {
    return (await this.attempt(['image', 'inspect', '--format', '{{.Id}}', name], step)).status === 0;
  }

  /** `purpose` completes "could not ...". */
  async run(purpose: string, args: string[], step: Step, options?: RunOptions): Promise<string> {
    const outcome = await this.attempt(args, step, { seconds: 120, ...options });
    if (outcome.status === 0) return outcome.stdout;
    const [errorLine = ''] = lastLines(outcome.stderr, 3).filter((line) => /^(docker: )?Error/.test(line));
    if (RACE.test(errorLine) && !/executable|runtime/.test(errorLine)) throw new NotYet(errorLine);
    throw commandFailed(this.name, purpose, outcome);
  }
}

/** The engine, or why it cannot run nodes, or `undefined` if it is not installed. */
export async function probeEngine(name: EngineName, step: Step): Promise<Engine | FindingText | undefined> {
  try {
    const outcome = await runProgram([name, 'info', '--format', '{{json .}}'], step, { seconds: 30 });
    return outcome.status === NOT_FOUND ? undefined : judgeEngine(name, outcome);
  } catch (error) {
    if (error instanceof NotYet) return judgeEngine(name, { status: 1, stdout: '', stderr: error.message });
    throw error;
  }
}

export function judgeEngine(name: EngineName, { stdout, stderr }: Outcome): Engine | FindingText {
  const facts = z.union([podmanInfo, dockerInfo]).safeParse(jsonOf(stdout)).data;
  const subject = name;
  if (!facts) {
    const reported = z.object({ ServerErrors: z.array(z.string()) }).safeParse(jsonOf(stdout)).data;
    const evidence = reported?.ServerErrors ?? lastLines(stderr, 3);
    if (evidence.some((line) => /permission denied/i.test(line))) {
      const fix = name === 'docker' ? 'run Launchway with sudo, or join the docker group' : 'run Launchway with sudo';
      return {
        code: 'engine-denied',
        subject,
        cause: 'the current user has no permission to use the engine',
        evidence,
        fix,
      };
    }
    const fix =
      name === 'docker'
        ? 'start Docker Desktop, or run: sudo systemctl start docker'
        : 'on macOS or Windows run: podman machine start; on Linux see what `podman info` reports';
    return { code: 'engine-stopped', subject, cause: 'the engine is installed, but does not respond', evidence, fix };
  }
  if (facts.rootless) {
    return {
      code: 'engine-rootless',
      subject,
      cause: 'the engine is rootless, and nodes need real root for their mounts, cgroups and routes',
      fix:
        facts.dialect === 'podman'
          ? 'run Launchway with sudo; on macOS or Windows run: podman machine set --rootful'
          : "use the system's daemon: docker context use default",
    };
  }
  if (facts.os !== 'linux') {
    const cause = `the engine runs ${facts.os} containers`;
    return { code: 'engine-unsuitable', subject, cause, fix: 'switch it to Linux containers' };
  }
  return new Engine(name, facts);
}
