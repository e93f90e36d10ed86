import { readdir, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { diagnose } from '../diagnosis/diagnose.ts';
import type { Evidence } from '../diagnosis/evidence.ts';
import { redactEvidence, writeSupportBundle } from '../diagnosis/support-bundle.ts';
import { emptyEvidence } from '../driver/cluster-driver.ts';
import type { ResourceGraph } from '../driver/graph.ts';
import type { Run } from '../driver/run.ts';
import { distinct, type Finding, ignoreMissing, messageOf } from '../engine/finding.ts';
import { jsonOf } from '../engine/lenient.ts';
import { timeoutSignal } from '../engine/signals.ts';
import { stateFolder } from '../state/local-store.ts';

// The diagnosis after a failed run, and the support bundle that it shares with `doctor`.

/** The first finding is one of these when a step knows only that it failed. */
const VAGUE = ['wait-expired', 'timed-out', 'command-failed', 'not-answering', 'certificate-rejected'];
const UNANSWERED = ['ssh-unreachable', 'download-failed', 'tool-missing', 'join-failed', 'node-down'];
/** The run was stopped or refused, and the cluster is not at fault. */
const NO_FAULT = [
  'usage',
  'protected',
  'interrupted',
  'lock-lost',
  'lock-held',
  'state-behind',
  'data-loss-refused',
  'plan-changed',
  'change-unsupported',
  'quorum-at-risk',
  'restore-unfinished',
];
const POST_MORTEM_MS = 15_000;
const KEPT_BUNDLES = 5;
const LOG_LINES = 5000;

/** `evidence` has been redacted. The rest of the support bundle is redacted here. */
export async function saveSupportBundle(
  run: Run,
  path: string,
  evidence: Evidence,
  findings: Finding[],
): Promise<void> {
  const json = (value: unknown): string => JSON.stringify(run.redactor.all(value), null, 1);
  await writeSupportBundle(path, evidence, {
    'findings.json': json(findings),
    'cluster.json': json(run.file.spec),
    'last-apply.jsonl': await lastApplyLog(run),
  });
}

/** Redacted again, since this run may know secrets that the logged one did not. */
async function lastApplyLog({ file, redactor }: Run): Promise<string> {
  const folder = join(stateFolder(file), 'logs');
  const names = (await readdir(folder).catch(ignoreMissing)) ?? [];
  const newest = names
    .filter((name) => name.endsWith('-apply.jsonl'))
    .sort()
    .at(-1);
  const lines = newest ? (await readFile(join(folder, newest), 'utf8')).split('\n').slice(-LOG_LINES, -1) : [];
  // A full disk or a power cut may have left half a line.
  return lines.map((line) => `${JSON.stringify(redactor.all(jsonOf(line) ?? line))}\n`).join('');
}

/** Diagnoses the cluster after a failure, puts any specific cause before a vague one, and saves a support bundle. */
export async function reportFailure(
  run: Run,
  findings: Finding[],
  graph?: ResourceGraph,
): Promise<{ findings: Finding[]; archive?: string }> {
  const errors = findings.filter(({ severity }) => severity === 'error');
  if (!errors[0] || errors.some((each) => NO_FAULT.includes(each.code))) return { findings };
  // The run's own signal has fired if it ran out of time.
  const step = { ...run.step, id: 'diagnosis', signal: timeoutSignal(POST_MORTEM_MS, run.interruption) };
  // A node knows only that it gets no response. The cloud may know which route or rule is missing.
  const { code, subject } = errors[0];
  const isUnexplained = code !== 'timed-out' && [...VAGUE, ...UNANSWERED].includes(code);
  const [collected, inCloud] = await Promise.all([
    graph?.collect?.(step).catch(() => undefined),
    isUnexplained ? graph?.cloudFaults?.(subject, step).catch(() => []) : [],
  ]);
  const evidence = redactEvidence(collected ?? emptyEvidence(run, []), run.redactor);
  const causes = collected && VAGUE.includes(code) ? diagnose(evidence, { below: 'workload' }) : [];
  // A command that ran and failed is not explained by silent nodes, which the run may not have created yet.
  const explains = (each: Finding): boolean =>
    each.severity === 'error' && !(code === 'command-failed' && each.code === 'not-answering');
  const reported = distinct([...(inCloud ?? []), ...causes.filter(explains), ...findings]);

  const folder = join(stateFolder(run.file), 'logs');
  const archive = join(folder, `${new Date().toISOString().replaceAll(':', '')}-doctor.tar.gz`);
  try {
    await saveSupportBundle(run, archive, { ...evidence, reported: run.redactor.all(reported) }, reported);
    const all = (await readdir(folder)).filter((name) => name.endsWith('-doctor.tar.gz')).sort();
    for (const name of all.slice(0, -KEPT_BUNDLES)) await rm(join(folder, name));
    return { findings: reported, archive };
  } catch (error) {
    step.emit({ type: 'detail', id: step.id, text: `could not save ${basename(archive)}: ${messageOf(error)}` });
    return { findings: reported };
  }
}
