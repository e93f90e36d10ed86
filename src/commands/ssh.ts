import type { Result } from '../engine/events.ts';
import { Failure, finding } from '../engine/finding.ts';
import { unknownNode } from '../kubeadm/connection.ts';
import { openKubeadm } from '../run/drivers.ts';
import { type Options, operate } from '../run/operate.ts';

/** Runs a command, or a shell, on a node. `exitStatus` is that command's. */
export function ssh(
  node: string,
  command: string[],
  output: NodeJS.WriteStream,
  options: Options,
): Promise<Result & { exitStatus?: number }> {
  return operate({ command: 'ssh' }, options, async (run) => {
    const connection = await (await openKubeadm(run)).connection();
    const names = [...(await connection.roles(run.step)).keys()];
    if (!names.includes(node)) throw unknownNode(node, names);
    await connection.requireStarted();
    const condition = await connection.infrastructure.condition(connection.state, node, run.step);
    if (condition !== 'running') {
      const cause = `the machine is ${condition}`;
      throw new Failure({ code: 'node-down', subject: node, cause, fix: 'run `launchway apply`' });
    }
    const exitStatus = await connection.machine(node).host.enter(command, output, run.step);
    const cause = `the command exited with status ${exitStatus}`;
    const failed = finding({ code: 'command-failed', subject: node, cause, fix: 'see its output above' });
    return { exitStatus, findings: exitStatus === 0 ? [] : [failed] };
  });
}
