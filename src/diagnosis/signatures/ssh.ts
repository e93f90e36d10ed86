import { SSH_IS_UP } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

export const SSH: SignatureSpec[] = [
  {
    code: 'ssh-host-key-changed',
    patterns: [
      /Host key for (?<host>\S{1,253}) has changed/i,
      /REMOTE HOST IDENTIFICATION HAS CHANGED/,
      /knownhosts: key mismatch/,
      /host key mismatch/,
    ],
    cause: 'the SSH host key has changed: the host was reinstalled, or another machine has its address',
    fix: "check the fingerprint on the host's console, then remove the old key with `ssh-keygen -R {host|HOST}`",
  },
  {
    code: 'ssh-host-key-unknown',
    patterns: [
      /host key is known for (?<host>\S{1,253}) and/,
      /knownhosts: key is unknown/,
      /Host key verification failed/,
    ],
    cause: 'the SSH host key is not in known_hosts, and the client does not accept new keys automatically',
    fix: 'connect once by hand and check the fingerprint, or set `StrictHostKeyChecking accept-new`',
    isGeneral: true,
    effectOf: ['ssh-host-key-changed'],
  },
  {
    code: 'ssh-unreachable',
    patterns: [/Could not resolve hostname (?<host>[^\s:]{1,253})/],
    cause: 'the name {host} does not resolve',
    fix: 'correct the name, add its DNS record, or use the address',
  },
  {
    code: 'ssh-unreachable',
    patterns: [/dial tcp :22: /],
    cause: 'the address to connect to is empty',
    fix: "set the connection's host; if it comes from the machine's public IP, check that the machine has one",
  },
  {
    code: 'ssh-unreachable',
    patterns: [
      /connect to host (?<host>\S{1,253}) port \d+: Connection refused/,
      /dial tcp (?<host>\S{1,253}):22: \w+: connection refused/,
      /Unable to connect to port 22 on/,
    ],
    cause: 'the host is reachable, but nothing listens on the SSH port',
    fix: 'wait for the host to finish booting, start sshd, or correct the port',
    resolvedBy: SSH_IS_UP,
  },
  {
    code: 'ssh-unreachable',
    patterns: [
      /ssh: connect to host (?<host>\S{1,253}) port \d+: /,
      /dial tcp (?<host>\S{1,253}):22: (?:i\/o timeout|connect: )/,
      /timed out during banner exchange/,
      /banner exchange: Connection to .{1,280} timed out/,
      /Timeout when waiting for (?:search string OpenSSH in )?(?<host>\S{1,253}):22\b/,
    ],
    cause: 'the SSH port does not respond',
    fix: 'start the host, allow the SSH port in the firewall, or add a route',
    resolvedBy: SSH_IS_UP,
    candidates: [
      {
        cause: 'the host is off, still booting, or has another address',
        check: "the host's console shows no login prompt, or `ip address` on the console shows another address",
      },
      {
        cause: 'a firewall or security group drops the port',
        check: "`nc -vz {host|HOST} 22` fails here, but works from the host's own network",
      },
      { cause: 'the host needs a VPN, jump host or public address', check: '`traceroute {host|HOST}` stops short' },
    ],
  },
  {
    code: 'ssh-failed',
    patterns: [
      /: no matching [\w ]{3,30} found/,
      /ssh: no common algorithm/,
      /no mutual signature (?:algorithm|supported)/,
    ],
    cause: 'client and server have no algorithm in common',
    fix: 'use an ed25519 key, and update the SSH client or server, whichever is older',
    resolvedBy: SSH_IS_UP,
  },
  {
    code: 'ssh-failed',
    patterns: [/open failed: administratively prohibited/, /ssh: rejected: administratively prohibited/],
    cause: 'the SSH server does not allow forwarding',
    fix: 'set `AllowTcpForwarding yes` in its sshd_config',
  },
  {
    code: 'ssh-failed',
    patterns: [/ssh: rejected: connect failed/, /channel \d+: open failed: connect failed/],
    cause: 'the login worked, but the SSH server could not forward to the target port or socket',
    fix: "read the SSH server's log",
    candidates: [
      { cause: 'the target is not listening', check: '`nc -vz HOST PORT` or `ls -l SOCKET` fails on the SSH server' },
      { cause: "the user may not open a socket (Docker's)", check: "`id` on the SSH server lacks the socket's group" },
      { cause: 'sshd forbids forwarding', check: '`sshd -T | grep -E "(tcp|local)forwarding"` on the server shows no' },
    ],
  },
  {
    code: 'ssh-failed',
    patterns: [
      // By itself, "Shared connection closed" ends every command that had a terminal.
      /via ssh: Shared connection to \S{1,253} closed/,
      /client_loop: send disconnect: /,
      /Timeout, server \S{1,253} not responding/,
      /remote command exited without exit status or exit signal/,
    ],
    cause: 'the SSH connection broke while a command ran',
    fix: 'find out why the connection dropped, then retry',
    resolvedBy: SSH_IS_UP,
    candidates: [
      { cause: 'a reboot or low memory', check: 'on the host, `uptime` is short or `journalctl -k` shows an OOM kill' },
      { cause: 'a firewall or NAT drops idle connections', check: '`ssh -o ServerAliveInterval=15 HOST` stays up' },
      { cause: 'the command changed the network or firewall', check: "the host's console shows a changed `ip route`" },
    ],
  },
  {
    code: 'ssh-failed',
    patterns: [/Bad configuration option: /, /Bad owner or permissions on /],
    cause: 'ssh refuses its own configuration file',
    fix: 'correct the option that the message names, or run `chmod 600` on the file',
  },
  {
    code: 'ssh-failed',
    patterns: [/Password change required but no TTY available/, /Your (?:account|password) has expired/],
    cause: "the user's password or account has expired",
    fix: 'log in by hand and renew the password, or check `chage -l USER`',
  },
  {
    code: 'ssh-failed',
    patterns: [/_exchange_identification: /, /ssh: handshake failed: (?:EOF|read tcp)/, /stdio forwarding failed/],
    cause: 'the connection was closed before the login began',
    fix: "read the SSH server's log",
    resolvedBy: SSH_IS_UP,
    candidates: [
      {
        cause: 'sshd is starting, or drops logins beyond MaxStartups',
        check: '`journalctl -u ssh -u sshd` on the host shows a recent start or MaxStartups throttling',
      },
      { cause: 'the host bans this address', check: '`fail2ban-client status sshd` or /etc/hosts.deny lists your IP' },
      { cause: 'the jump host cannot reach the host', check: '`nc -vz HOST 22` fails on the jump host' },
    ],
  },
];
