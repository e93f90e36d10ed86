// What Launchway tells the program in this folder. The program is bundled into one file, and runs in a container.

export type Protocol = 'tcp' | 'udp';

export interface Target {
  host: string;
  port: number;
}

export interface Route {
  protocol: Protocol;
  port: number;
  targets: Target[];
}

export interface ApiSettings extends Target {
  ca: string;
  cert: string;
  key: string;
}

/** For an engine in a virtual machine, where only published ports reach the user's machine. */
export interface EngineSettings {
  /** The names of forwarders begin with it. */
  prefix: string;
  image: string;
  network: string;
  labels: Record<string, string>;
}

export type Settings =
  | { role: 'controller'; api: ApiSettings; engine?: EngineSettings }
  /** With `followsInput`, each line of standard input has new targets, and the program ends with that input. */
  | { role: 'forwarder'; routes: Route[]; followsInput?: boolean };

export const LOOPBACK = '127.0.0.1';
export const ENGINE_SOCKET = '/run/engine.sock';

/** The program and its settings are in the variables PROGRAM and SETTINGS, so a container is complete once it exists. */
export const RUN_PROGRAM = [
  'sh',
  '-c',
  'printf %s "$PROGRAM" >/tmp/load-balancer.cjs && exec node /tmp/load-balancer.cjs',
];

/** On a Service whose ports cannot all be opened. Kubernetes defines the type. */
export const PORTS_ERROR = 'LoadBalancerPortsError';
