import { type Bundle, openBundle } from '../artifacts/bundle/read.ts';
import { architecturesIn, assertBundleHas, bundleSource } from '../artifacts/bundle/source.ts';
import { Cache, cacheFolder } from '../artifacts/cache.ts';
import { Checksums } from '../artifacts/checksums.ts';
import { helmIn } from '../artifacts/components/bundled.ts';
import { openComponentArtifacts } from '../artifacts/components/open.ts';
import { OFFICIAL_IMAGES } from '../artifacts/components/own-images.ts';
import { type ComponentArtifacts, DEFAULT_HELM } from '../artifacts/components/supply.ts';
import { THIS_ARCHITECTURE } from '../artifacts/image-archive.ts';
import { type MachineKind, needsOf } from '../artifacts/needs.ts';
import { openSource } from '../artifacts/open-source.ts';
import { assertPackaged } from '../artifacts/packages/source.ts';
import type { Source } from '../artifacts/source.ts';
import type { Component } from '../components/resolve.ts';
import {
  addChecksums,
  type ComponentPins,
  checkPins,
  type Lock,
  lockFilePath,
  readLock,
  readLockFile,
} from '../config/lock-file.ts';
import { type Pins, sourceOf } from '../config/pins.ts';
import type { ClusterFile } from '../config/schema.ts';
import { minorOf, SUPPORTED_MINORS } from '../config/versions.ts';
import { Failure } from '../engine/finding.ts';
import { componentsFor, type Platform, pinsFor } from './platform.ts';
import type { Run } from './run.ts';

/** The versions that a run works with, and where their files come from. */
export interface Artifacts {
  pins: Pins;
  source: Source;
  components: Component[];
  componentPins: ComponentPins;
  forComponents: ComponentArtifacts;
  cache: Cache;
  checksums: Checksums;
  /** Adds the checksums that this run has learnt to the lock file. */
  pinChecksums(): Promise<void>;
}

export async function pinnedSoFar({ file, store }: Pick<Run, 'file' | 'store'>): Promise<Pins | undefined> {
  return (await readLockFile(file.path)) ?? (await store.read())?.pins;
}

/** `instead` takes the place of the lock file. */
export async function resolveArtifacts(run: Run, instead?: Lock): Promise<Artifacts> {
  const { file, store, platform } = run;
  const lock = instead ?? (await readLock(file.path));
  const { pins, bundle } = await settlePins(run, lock?.pins ?? (await store.read())?.pins);
  const checksums = new Checksums(lock?.checksums);
  const { spec } = file;
  // A container has this machine's architecture, so a run that could never finish is refused before it creates any.
  if (pins.source === 'packages' && machineKindOf(run).areContainers) assertPackaged(THIS_ARCHITECTURE);
  const cache = new Cache(cacheFolder());
  const componentPins = lock?.components ?? { helm: (bundle && helmIn(bundle)) ?? DEFAULT_HELM, charts: {} };
  const forComponents = openComponentArtifacts({ spec, pins, helm: componentPins.helm, cache, checksums, bundle });
  return {
    pins,
    source: openSource(pins, cache, { spec, checksums, bundle }),
    components: componentsFor(platform, spec, pins),
    componentPins,
    forComponents: pullsOwnImages(platform, pins) ? withOfficialImages(forComponents, componentPins) : forComponents,
    cache,
    checksums,
    pinChecksums: () => addChecksums(file.path, pins, checksums.learnt),
  };
}

/** Images cannot be preloaded on nodes that Launchway does not set up. */
export function pullsOwnImages({ nodes }: Platform, { source }: Pins): boolean {
  return source === 'upstream' || !nodes;
}

export function machineKindOf({ platform, file }: Pick<Run, 'file' | 'platform'>): MachineKind {
  return platform.nodes?.machines(file.spec) ?? {};
}

function withOfficialImages(artifacts: ComponentArtifacts, { images }: ComponentPins): ComponentArtifacts {
  return { ...artifacts, imageName: (own) => images?.[own] ?? OFFICIAL_IMAGES[own], preloads: async () => [] };
}

/** Resolves and checks the pins. A bundle sets the default version, and must fit the cluster. */
export async function settlePins(
  run: Pick<Run, 'file' | 'platform'>,
  pinned: Partial<Pins> | undefined,
): Promise<{ pins: Pins; bundle?: Bundle }> {
  const { file, platform } = run;
  const { spec } = file;
  if (sourceOf(spec, pinned) !== 'bundle') return { pins: checkPins(file, pinsFor(platform, spec, pinned)) };
  if (spec.artifacts.bundle === undefined) {
    const cause = 'the lock file pins source bundle, but the cluster file names no bundle';
    const fix = 'set artifacts.bundle, or change artifacts.source';
    throw new Failure({ code: 'key-missing', subject: 'artifacts.bundle', cause, fix });
  }
  const bundle = await openBundle(spec.artifacts.bundle);
  const pins = pinsFor(platform, spec, pinned, bundle.manifest.kubernetes);
  checkVersion(file, pins.kubernetes, bundle);
  // Which architectures the hosts have shows only once they are reached.
  const machines = { architectures: architecturesIn(bundle), ...machineKindOf(run) };
  assertBundleHas(bundle, needsOf(spec, machines, { pins, source: bundleSource(bundle) }));
  return { pins: checkPins(file, pins), bundle };
}

function checkVersion({ path, spec }: ClusterFile, wanted: string, { path: subject, manifest }: Bundle): void {
  const held = manifest.kubernetes;
  if (!SUPPORTED_MINORS.includes(minorOf(held))) {
    const cause = `the bundle has Kubernetes ${held}, which this Launchway does not support`;
    const fix = 'use the Launchway version that packed the bundle';
    throw new Failure({ code: 'version-unsupported', subject, cause, fix });
  }
  if (wanted === held) return;
  const asked = spec.kubernetes.version;
  const fileAgrees = asked === undefined || asked === minorOf(held);
  throw new Failure({
    code: 'bundle-conflict',
    subject,
    cause: `the bundle has Kubernetes ${held}, but ${fileAgrees ? `${lockFilePath(path)} pins ${wanted}` : `kubernetes.version is ${asked}`}`,
    fix: `use a bundle of that version, or switch to this bundle's: ${fileAgrees ? 'run `launchway lock update kubernetes`' : `set kubernetes.version to ${held}`}`,
  });
}
