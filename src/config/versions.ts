export interface MinorFacts {
  /** What a bare "1.34" resolves to. */
  patch: string;
  /** The tag of the pause image that this kubeadm asks for. */
  pause: string;
  /** Whether kubeadm reads a node's CRI socket from an annotation and not from a file on the node. */
  criSocketInAnnotation: boolean;
}

/** Everything that differs between the supported Kubernetes minors. */
const MINORS: Record<string, MinorFacts> = {
  '1.33': { patch: '1.33.4', pause: '3.10', criSocketInAnnotation: true },
  '1.34': { patch: '1.34.3', pause: '3.10.1', criSocketInAnnotation: false },
};

export const SUPPORTED_MINORS: string[] = Object.keys(MINORS);
export const DEFAULT_MINOR = '1.34';

export function minorOf(version: string): string {
  return version.split('.', 2).join('.');
}

export function factsOf(version: string): MinorFacts {
  const facts = MINORS[minorOf(version)];
  if (!facts) throw new Error(`Kubernetes ${version} is not supported`);
  return facts;
}
