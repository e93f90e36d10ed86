import { homedir } from 'node:os';
import { join } from 'node:path';
import { onStagedHosts } from './against-kubeadm.js';
import { comparison, MAIN, measure } from './measure.js';

const CACHE = process.env.XDG_CACHE_HOME || join(homedir(), '.cache');
const RELEASED = join(CACHE, 'launchway-tests/released-8cb23f9/dist/cli/main.js');
const ROUNDS = 3;
const TARGET = 0.5;
const COMMANDS = ['validate', 'status', 'plan', 'doctor', 'apply --yes', 'certs rotate --yes'];

/** Each build has a cluster of its own, since the release cannot read today's state. */
async function measureCommands({ launchway }) {
  await launchway('apply', '--yes');
  const runs = [];
  for (const command of COMMANDS) {
    const own = [];
    for (let round = 0; round < ROUNDS; round++) own.push(await measure(() => launchway(...command.split(' '))));
    runs.push(own);
  }
  return runs;
}

export async function commands() {
  const released = await onStagedHosts(['cp-1'], measureCommands, { main: RELEASED });
  const ours = await onStagedHosts(['cp-1'], measureCommands, { main: MAIN });
  return COMMANDS.map((command, at) => comparison(`${command} / 0.1.0, 3 hosts`, ours[at], released[at], TARGET));
}
