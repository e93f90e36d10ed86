import type { Verified } from '../driver/graph.ts';
import { counted } from '../engine/counted.ts';
import type { Result } from '../engine/events.ts';

// The closing message of a successful run, for the terminal and the browser.

export interface Destroyed {
  name?: string;
  /** What Launchway created and did not remove, each with the reason. */
  left?: string[];
}

export function describeWorking({ verified }: Result & Verified): string {
  if (!verified) return 'Everything in the cluster file has been applied';
  const { nodes, components } = verified;
  const every = nodes === 2 ? 'both' : `all ${nodes}`;
  const ofNodes = nodes === 1 ? 'its node is Ready, a pod on it' : `${every} nodes are Ready, a pod on each`;
  const ofComponents = `${counted(components, 'component')} ${components === 1 ? 'is' : 'are'} ready`;
  return components > 0
    ? `The cluster works: ${ofNodes} reached a Service by name, and ${ofComponents}`
    : `The cluster works: ${ofNodes.replace(', ', ', and ')} reached a Service by name`;
}

/** One sentence per line. Warnings mean that a place could not be searched, or that something remains. */
export function describeDestroyed({ name, left = [], changes, findings }: Result & Destroyed): string[] {
  const cluster = name === undefined ? 'cluster' : `cluster named ${name}`;
  const [removed, rest] = [`Removed ${counted(changes, 'resource')}.`, left.map((each) => `Left: ${each}.`)];
  if (changes === 0) return [`No ${cluster} was found, so nothing was removed.`, ...rest];
  if (findings.length > 0) return [`${removed} The warnings say what may be left.`, ...rest];
  return left.length > 0 ? [removed, ...rest] : [`${removed} Nothing that Launchway created is left.`];
}
