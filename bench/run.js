// Measures the figures in docs/testing.md, and exits with 1 if one misses its target. Arguments choose groups.
import { againstKind } from './against-kind.js';
import { againstKubeadm, upgradeAgainstKubeadm } from './against-kubeadm.js';
import { commands } from './commands.js';
import { local } from './local.js';
import { manyComponents } from './many-components.js';
import { manyHosts } from './many-hosts.js';

const GROUPS = {
  local,
  kind: againstKind,
  commands,
  kubeadm: againstKubeadm,
  upgrade: upgradeAgainstKubeadm,
  hosts: manyHosts,
  components: manyComponents,
};
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
const unknown = chosen.find((group) => !GROUPS[group]);
if (unknown) throw new Error(`There is no group ${unknown}, only ${Object.keys(GROUPS).join(', ')}.`);

for (const group of chosen) {
  for (const [name, value, target, detail] of await GROUPS[group]()) {
    const verdict = value <= target ? 'ok  ' : 'MISS';
    console.log(
      `${verdict} ${name.padEnd(48)} ${value.toPrecision(3).padStart(7)}  at most ${String(target).padEnd(4)} ${detail}`,
    );
    if (verdict === 'MISS') process.exitCode = 1;
  }
}
