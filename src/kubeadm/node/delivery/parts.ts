import type { Part } from '../../../artifacts/source.ts';
import { Failure } from '../../../engine/finding.ts';
import type { Step } from '../../../engine/step.ts';
import { CNI_BIN } from '../../../host/layout.ts';
import { type Script, sh } from '../../../host/shell.ts';
import type { Desired } from '../../cluster.ts';
import type { Features } from '../../features.ts';
import type { NodeFacts } from '../facts.ts';
import type { MachineTraits } from '../machine.ts';
import type { Node } from '../node.ts';
import { download } from './download.ts';
import { downloadsFrom, draftOf, send } from './draft.ts';
import { binDirectory, partPath } from './paths.ts';

/** The path that shows a part is fully installed: the target of the last link, or else the binary. */
const INSTALLED_MARKERS: Partial<Record<Part, string>> = { containerd: '/bin/ctr', 'cni-plugins': '/bridge' };

export function missingParts({ source }: Desired, facts: NodeFacts, parts: readonly Part[]): Part[] {
  return parts.filter(
    (part) => !facts.programs.has(partPath(part, source.versions[part]) + (INSTALLED_MARKERS[part] ?? '')),
  );
}

export async function installParts(
  cluster: Desired,
  node: Node,
  traits: MachineTraits,
  parts: Part[],
  step: Step,
): Promise<void> {
  if (parts.length === 0) return;
  const { source } = cluster;
  const published = downloadsFrom(cluster, traits);
  const installations: Script[] = [];
  for (const part of parts) {
    const path = partPath(part, source.versions[part]);
    const draft = draftOf(path);
    if (published) await download(cluster, node, published, part, traits.architecture, draft, step);
    else await send(node.machine.host, await source.part(part, traits.architecture, step), draft, part, step);
    installations.push(installation(part, draft.path, path, binDirectory(traits), cluster.settings.features));
  }
  const command = { purpose: `install ${parts.join(', ')}`, script: sh`${installations}` };
  await node.changeOwn(command, step).catch((error: unknown) => {
    // Source `packages` takes its runtime from Debian, which links it to that release's libraries.
    const evidence = error instanceof Failure ? error.findings[0]?.evidence : undefined;
    if (!evidence?.some((line) => /GLIBC_|shared libraries/.test(line))) throw error;
    const cause = "the host's shared libraries are too old for this source's containerd or runc";
    const fix = "install the system's own containerd, which is then used; or use source upstream";
    throw new Failure({ code: 'host-unsuitable', subject: node.name, cause, evidence, fix });
  });
}

export function installation(part: Part, draft: string, path: string, bin: string, { usesPtp }: Features = {}): Script {
  const link = (target: string, name: string): Script => sh`mkdir -p ${bin}; ln -sfn ${target} ${bin}/${name}`;
  const place = sh`chmod 755 ${draft}; mv -f ${draft} ${path}`;
  const unpack = sh`
    mkdir ${draft}.d; tar --extract --gzip --no-same-owner --file ${draft} --directory ${draft}.d
    rm -rf ${draft} ${path}; mv ${draft}.d ${path}`;
  switch (part) {
    case 'containerd':
      return sh`${unpack}; ${path}/bin/containerd --version; ${link(`${path}/bin/ctr`, 'ctr')}`;
    case 'runc':
      return sh`chmod 755 ${draft}; ${draft} --version; ${place}`;
    case 'cni-plugins':
      // Other network plugins put their programs beside these, so the folder is not a link itself.
      return sh`
        ${unpack}; mkdir -p ${CNI_BIN}
        for plugin in ${usesPtp ? sh`ptp ` : sh``}host-local loopback portmap bridge; do ln -sfn ${path}/$plugin ${CNI_BIN}/; done`;
    case 'kubelet':
      // The link is moved in the node's rolling update: a unit that is not Launchway's may start it.
      return sh`${place}; [ -e ${bin}/kubelet ] || { ${link(path, part)}; }`;
    default:
      return sh`${place}; ${link(path, part)}`;
  }
}
