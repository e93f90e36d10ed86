import type { Step } from '../../../engine/step.ts';
import { commandFailed, type Outcome, runProgram } from '../../../host/process.ts';
import type { Engine } from './engine.ts';
import type { EngineObject } from './reports.ts';

// Docker and ufw make this machine drop forwarded packets, and that includes bridged ones. Docker accepts all traffic
// within its own bridges. Podman accepts only the containers' addresses, so pods could not reach other nodes.

const iptables = (args: string[], step: Step): Promise<Outcome> =>
  runProgram(['iptables', '--wait', '10', ...args], step);

function ruleOf({ name, podmanBridge: bridge = '' }: EngineObject): string[] {
  return ['FORWARD', '-i', bridge, '-o', bridge, '--match', 'comment', '--comment', name, '--jump', 'ACCEPT'];
}

const isHere = ({ facts }: Engine, { podmanBridge }: EngineObject): boolean => !!podmanBridge && !facts.socketInVm;

async function hasRule(network: EngineObject, step: Step): Promise<boolean> {
  return (await iptables(['--check', ...ruleOf(network)], step)).status === 0;
}

async function change(action: string, purpose: string, network: EngineObject, step: Step): Promise<void> {
  const outcome = await iptables([action, ...ruleOf(network)], step);
  if (outcome.status !== 0) throw commandFailed('this machine', purpose, outcome);
}

export async function lacksBridgeRule(engine: Engine, network: EngineObject, step: Step): Promise<boolean> {
  if (!isHere(engine, network)) return false;
  const { stdout } = await iptables(['--list-rules', 'FORWARD'], step);
  return stdout.startsWith('-P FORWARD DROP') && !(await hasRule(network, step));
}

export async function addBridgeRule(engine: Engine, network: EngineObject, step: Step): Promise<void> {
  if (!(await lacksBridgeRule(engine, network, step))) return;
  await change('--insert', "add an iptables rule for the cluster's bridge", network, step);
  const line = `This machine drops forwarded packets, so an iptables rule now accepts traffic within the bridge ${network.podmanBridge}.`;
  step.emit({ type: 'notice', lines: [line] });
}

export async function removeBridgeRule(engine: Engine, network: EngineObject, step: Step): Promise<void> {
  if (!isHere(engine, network) || !(await hasRule(network, step))) return;
  await change('--delete', "delete the iptables rule for the cluster's bridge", network, step);
}
