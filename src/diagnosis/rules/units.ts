import { counted } from '../../engine/counted.ts';
import { UNITS } from '../collect/questions.ts';
import type { NodeView } from '../node-view.ts';
import { type Fault, onEachNode, type Rule, withLog } from '../rule.ts';

/** systemd reports a crashing unit as "active" until it fails again. */
const SHORT_LIFE_SECONDS = 5;

export const criDisabled: Rule = {
  code: 'cri-disabled',
  meaning: 'containerd runs without its CRI plugin, which the kubelet needs',
  layer: 'runtime',
  find: onEachNode((view) => {
    const [heading = '', ...plugins] = view.answer('cri');
    const server = plugins.find((line) => /grpc\.v1 +cri /.test(line));
    if (!view.isSetUp || view.isChanging || !heading.startsWith('TYPE') || /\bok\s*$/.test(server ?? '')) return [];
    const errors = view.unit('containerd').journal.filter((line) => /failed to load plugin.*cri/.test(line));
    return {
      kind: 'containerd',
      cause: `containerd's CRI plugin ${server ? 'does not load' : 'is disabled'}`,
      evidence: [server ? server.replace(/\s+/g, ' ') : '`ctr plugins list` has no cri', ...errors.slice(-1)],
      fix: "run `launchway apply` to restore containerd's configuration",
      lasts: true,
    };
  }),
};

export const unitFailing: Rule = {
  code: 'unit-failing',
  meaning: 'A systemd unit is down or keeps exiting; the evidence is its journal',
  layer: 'runtime',
  sees: 'failure',
  find: onEachNode((view) =>
    UNITS.flatMap((kind) => {
      const fault = !view.isChanging && unitFault(view, kind);
      return fault ? { ...fault, kind } : [];
    }),
  ),
};

function unitFault(view: NodeView, name: string): Fault | undefined {
  const { state, isRestarting, restarts, journal } = view.unit(name);
  if (name === 'kubelet' ? !view.isSetUp : view.answer('owner').length === 0) return undefined;
  const readLogFix = `correct the error that the journal shows: launchway ssh ${view.name} -- journalctl -u ${name}`;

  if (isRestarting || (restarts > 1 && (view.runningFor(name) ?? 0) < SHORT_LIFE_SECONDS)) {
    const wording = withLog(`${name} keeps exiting (${counted(restarts, 'restart')})`, journal, readLogFix);
    return { ...wording, crashes: { count: restarts, latest: 0 }, isWarning: restarts < 2 && !wording.reason };
  }
  if (state === 'failed') return { ...withLog(`${name} has failed`, journal, readLogFix), lasts: true };
  if (state === 'inactive') {
    const fix = `run \`launchway apply\` to start ${name}`;
    return { cause: `${name} is stopped`, evidence: journal.slice(-3), fix, reason: 'unit-failing', lasts: true };
  }
  const hangs = name === 'containerd' && view.answer('cri').includes('no answer');
  return hangs ? withLog('containerd is running but does not respond', journal, readLogFix) : undefined;
}
