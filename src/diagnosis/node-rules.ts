import { type FindingText, finding } from '../engine/finding.ts';
import type { Step } from '../engine/step.ts';
import type { Diagnosis } from '../engine/wait.ts';
import type { Host } from '../host/host.ts';
import { type ContainerEvidence, collectFromNode, type NodeEvidence } from './node-evidence.ts';

/** Restarts seen during one wait before it counts as a crash loop. One or two are usual at boot. */
const LOOP_RESTARTS = 2;

/** Bottom first: a fault in one explains the silence of those after it. */
const UNITS = ['containerd', 'kubelet'];

/** Diagnoses a node again and again during one wait, so that it can tell old restarts from new. */
export function watchNode(host: Host, containers: string[]): (step: Step) => Promise<Diagnosis> {
  let first: NodeEvidence | undefined;
  return async (step) => {
    const now = await collectFromNode(host, { units: UNITS, containers }, step);
    first ??= now;
    return judgeNode(first, now);
  };
}

export function judgeNode(first: NodeEvidence, now: NodeEvidence): Diagnosis {
  const { node: subject } = now;
  for (const [index, { name, state, restarts, log }] of now.units.entries()) {
    const looping = restarts - (first.units[index]?.restarts ?? 0) >= LOOP_RESTARTS;
    if (state === 'active' && !looping) continue;
    const cause = looping ? `${name} keeps exiting (${restarts} restarts)` : `${name} is ${state}`;
    const fix = `put right what its log reports; for more: launchway ssh ${subject} -- journalctl -u ${name}`;
    const findings = [finding({ code: 'unit-failing', subject, cause, evidence: log, fix })];
    return { findings, hopeless: looping || state === 'failed' };
  }

  const kubeletLog = now.units.at(-1)?.log ?? [];
  const verdicts = now.containers
    .map((container, index) => judgeContainer(subject, container, first.containers[index]?.restarts ?? 0, kubeletLog))
    .sort((a, b) => SUSPICION.indexOf(a.state) - SUSPICION.indexOf(b.state));
  return {
    findings: verdicts.slice(0, 1).map(({ text }) => finding(text)),
    hopeless: verdicts[0]?.state === 'looping',
  };
}

/** Most suspect first. Among equals, the container that was listed first is the one that the others need. */
const SUSPICION = ['looping', 'unstarted', 'restarted', 'running'] as const;

function judgeContainer(
  subject: string,
  { name, restarts, log }: ContainerEvidence,
  restartsBefore: number,
  kubeletLog: string[],
): { state: (typeof SUSPICION)[number]; text: FindingText } {
  if (restarts === undefined) {
    const cause = `the ${name} container has not started`;
    const fix = "the kubelet's last lines are above; check the manifest and the image that they name";
    return {
      state: 'unstarted',
      text: { code: 'container-not-started', subject, cause, evidence: kubeletLog, fix },
    };
  }
  const told = {
    subject,
    evidence: log,
    fix: `put right what its log reports; the rest is on ${subject} under /var/log/pods`,
  };
  if (restarts === 0) {
    const cause = `the ${name} container has started, but is not ready`;
    return { state: 'running', text: { ...told, code: 'container-not-ready', cause } };
  }
  const cause = `the ${name} container keeps exiting (${restarts} restarts)`;
  const state = restarts - restartsBefore >= LOOP_RESTARTS ? 'looping' : 'restarted';
  return { state, text: { ...told, code: 'container-crashing', cause } };
}

/** For a wait on something that a unit does, where the unit's log is evidence even if it is running. */
export async function unitLog(host: Host, unit: string, step: Step): Promise<string[]> {
  return (await collectFromNode(host, { units: [unit], containers: [] }, step)).units[0]?.log ?? [];
}

export function combine(diagnoses: Diagnosis[]): Diagnosis {
  const certainFirst = diagnoses.toSorted((a, b) => Number(b.hopeless) - Number(a.hopeless));
  return {
    findings: certainFirst.flatMap(({ findings }) => findings),
    hopeless: diagnoses.some(({ hopeless }) => hopeless),
  };
}
