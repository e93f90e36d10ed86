import { existsSync } from 'node:fs';
import { readFile, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import type { Step } from '../../engine/step.ts';
import { type Background, runInBackground } from '../process.ts';
import { quote } from '../shell.ts';
import { configWord, type Destination, destinationArguments, type Settings } from './settings.ts';

/** An OpenSSH ControlMaster: one login that all later commands and tunnels to the host share. */
export interface MasterSpec {
  destination: Destination;
  settings: Settings;
  configFile: string | undefined;
  identityFile: string | undefined;
  /** Whether that key is offered in place of the user's others, or ahead of them. */
  isOnlyIdentity: boolean;
  socket: string;
  /** The socket of the jump host's own master. */
  through: string | undefined;
  /** Run as the ProxyCommand. */
  proxyProgram: string[] | undefined;
  /** The recorded host key, as "type base64". */
  hostKey: string | undefined;
  /** Only `hostKey` is accepted, whatever the user's known_hosts say. */
  isHostKeyPinned: boolean;
  canAsk: boolean;
  env: NodeJS.ProcessEnv;
}

export interface Master extends Background {
  /** As a jump host: why it last could not connect to each "host:port". The ssh client behind it is not told. */
  refusals: Map<string, string>;
  /** After the master has exited: how long the host had been unresponsive by then. */
  unresponsiveMs(): number;
}

export type Started = { master: Master; hostKey: string | undefined } | { log: string[] };

/** Longer than sshd's default LoginGraceTime, which can be turned off. */
const LOGIN_SECONDS = 150;
const ALIVE_SECONDS = 5;
const ALIVE_COUNT = 5;
const SERVER_TIMEOUT = /^Timeout, server .* not responding/;
const LOGGED_IN = /^debug1: Entering interactive session/;

/** Neither reads a configuration nor connects by itself, so it reaches the host only as the master did. */
export function throughMaster(socket: string): string[] {
  return ['ssh', '-F', '/dev/null', '-S', socket.replaceAll('%', '%%'), '-o', 'ProxyCommand=false'];
}

export async function startMaster(spec: MasterSpec, step: Step): Promise<Started> {
  const knownHosts = `${spec.socket}.keys`;
  await rm(spec.socket, { force: true });
  await writeFile(knownHosts, spec.hostKey ? `* ${spec.hostKey}\n` : '');
  step.signal.throwIfAborted();

  const command = masterCommand(spec, knownHosts);
  step.emit({ type: 'detail', id: step.id, text: `$ ${command.map(quote).join(' ')}` });
  const log: string[] = [];
  const refusals = new Map<string, string>();
  const noteRefusal = refusalReader(refusals);
  let isUp = false;
  let stoppedResponding = false;
  let announce: () => void;
  const loggedIn = new Promise<void>((resolve) => (announce = resolve));
  const master = runInBackground(command, {
    env: spec.env,
    onErrorLine(line) {
      stoppedResponding ||= SERVER_TIMEOUT.test(line);
      if (isUp) return noteRefusal(line);
      log.push(line);
      isUp = LOGGED_IN.test(line);
      if (isUp) announce();
    },
  });
  step.signal.addEventListener('abort', master.stop);
  const deadline = setTimeout(() => {
    log.push(`the login timed out after ${LOGIN_SECONDS} s`);
    master.stop();
  }, LOGIN_SECONDS * 1000);
  await Promise.race([loggedIn, master.status]);
  clearTimeout(deadline);
  step.signal.removeEventListener('abort', master.stop);
  step.signal.throwIfAborted();
  if (!isUp) {
    step.emit({ type: 'detail', id: step.id, text: log.join('\n') });
    return { log };
  }
  const unresponsiveMs = (): number => (stoppedResponding ? ALIVE_SECONDS * (ALIVE_COUNT + 1) * 1000 : 0);
  const hostKey = await acceptedKey(log, knownHosts).catch((error: unknown) => {
    master.stop();
    throw error;
  });
  return { master: { ...master, refusals, unresponsiveMs }, hostKey };
}

/** The log names a destination, then the channel made for it, and later that channel's failure. */
function refusalReader(refusals: Map<string, string>): (line: string) => void {
  const destinations = new Map<string, string>();
  let latest = '';
  return (line) => {
    latest = /channel_connect_stdio_fwd:? (\S+)/.exec(line)?.[1] ?? latest;
    const [, channel = '', event = ''] = /channel (\d+): (new .*stdio-forward|open failed.*)/.exec(line) ?? [];
    if (event.startsWith('new')) destinations.set(channel, latest);
    else if (event) refusals.set(destinations.get(channel) ?? latest, `the jump host reports: ${event}`);
  };
}

function masterCommand(spec: MasterSpec, knownHosts: string): string[] {
  const { destination, settings, identityFile, through, proxyProgram } = spec;
  const usersKeys = spec.isOnlyIdentity
    ? []
    : settings.identityFiles.filter((path) => existsSync(path.replace(/^~/, homedir)));
  const options = [
    // Options given here come before those of any ssh_config, and the first to be given counts.
    `StrictHostKeyChecking=${settings.isStrict || spec.isHostKeyPinned ? 'yes' : 'accept-new'}`,
    `UserKnownHostsFile=${[knownHosts, ...(spec.isHostKeyPinned ? [] : settings.knownHostsFiles)].map(configWord).join(' ')}`,
    spec.isHostKeyPinned ? ['GlobalKnownHostsFile=/dev/null', 'VerifyHostKeyDNS=no'] : [],
    ['NoHostAuthenticationForLocalhost=no', 'UpdateHostKeys=no', 'CheckHostIP=no'],
    ['ControlMaster=yes', `ControlPath=${configWord(spec.socket)}`, 'ControlPersist=no'],
    ['ClearAllForwardings=yes', 'ForwardAgent=no', 'ForwardX11=no', 'RemoteCommand=none', 'PermitLocalCommand=no'],
    [
      `ConnectTimeout=${settings.connectSeconds}`,
      `ServerAliveInterval=${ALIVE_SECONDS}`,
      `ServerAliveCountMax=${ALIVE_COUNT}`,
    ],
    identityFile ? [identityFile, ...usersKeys].map((path) => `IdentityFile=${configWord(path)}`) : [],
    identityFile && spec.isOnlyIdentity ? ['IdentitiesOnly=yes'] : [],
    // ssh would try an empty password three times, and get this machine banned.
    spec.canAsk ? [] : ['PasswordAuthentication=no', 'KbdInteractiveAuthentication=no'],
    through ? [`${proxyCommand(throughMaster(through))} -W '[%h]:%p' jump`] : [],
    proxyProgram ? [proxyCommand(proxyProgram)] : [],
    destination.jump === 'none' ? ['ProxyJump=none'] : [],
  ].flat();
  return [
    ['ssh', '-v', '-N', ...destinationArguments(destination, spec.configFile)],
    options.flatMap((option) => ['-o', option]),
    ['--', destination.host],
  ].flat();
}

function proxyCommand(words: string[]): string {
  return `ProxyCommand=${words.map(quote).join(' ').replaceAll('%', '%%')}`;
}

/** The key that ssh found or has just accepted. A host that presents a certificate has none to record. */
async function acceptedKey(log: string[], knownHosts: string): Promise<string | undefined> {
  const [, logged, line = '1'] = log.map((each) => /Found key in (.*):(\d+)$/.exec(each)).find(Boolean) ?? [];
  // The log doubles a backslash, and has the bytes outside ASCII in octal.
  const byteOf = (escaped: string): string => String.fromCharCode(Number.parseInt(escaped.slice(1), 8) || 0x5c);
  const bytes = logged?.replace(/\\(\d{3}|\\)/g, byteOf);
  const entries = (await readFile(bytes ? Buffer.from(bytes, 'latin1') : knownHosts, 'utf8')).split('\n');
  return /\s((?:ssh|ecdsa|sk)-\S+\s+\S+)/.exec(entries[Number(line) - 1] ?? '')?.[1];
}
