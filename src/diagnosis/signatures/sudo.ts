import type { SignatureSpec } from './signature.ts';

export const SUDO: SignatureSpec[] = [
  {
    code: 'sudo-refused',
    patterns: [/you must have a tty to run sudo/],
    cause: 'sudoers sets requiretty, so sudo refuses commands that come without a terminal',
    fix: 'remove `Defaults requiretty` with visudo, or add `Defaults:USER !requiretty`',
  },
  {
    code: 'sudo-refused',
    patterns: [
      /is not in the sudoers file/,
      /is not allowed to (?:execute '|run sudo on)/,
      /may not run sudo on/,
      /user NOT in sudoers/,
      /I'm afraid I can't do that/,
      /you are not allowed to (?:preserve the environment|set the following environment)/,
    ],
    cause: 'sudoers does not let this user run the command',
    fix: 'add `USER ALL=(ALL) NOPASSWD: ALL` to a file in /etc/sudoers.d, or log in as root',
  },
  {
    code: 'sudo-refused',
    patterns: [
      /must be owned by uid 0 and have the setuid bit set/,
      /sudo: effective uid is not 0/,
      /"no new privileges" flag is set/,
      /no valid sudoers sources found/,
      /\/etc\/sudoers\S{0,80} is (?:world writable|owned by uid)/,
      /sudo: (?:command )?not found/,
    ],
    cause: 'sudo is missing or cannot work on this host',
    fix: 'as root, install sudo or fix what the message names (`visudo -c`); or log in as root',
  },
  {
    code: 'sudo-refused',
    patterns: [
      /sudo: PAM account management error/,
      /sudo: account validation failure/,
      /sudo: Account or password is expired/,
    ],
    cause: "PAM refuses the user's account to sudo: it is locked, has expired, or cannot be looked up",
    fix: 'as root, see `chage -l USER`, `passwd -S USER` and the journal',
  },
  {
    code: 'sudo-refused',
    patterns: [/waiting for privilege escalation (?:password )?prompt/],
    cause: 'sudo did not respond in time',
    fix: 'run `time sudo -n true` on the host to see whether sudo is slow or asks for a password',
    candidates: [
      {
        cause: "the host's own name does not resolve, or its directory service is slow",
        check: '`time sudo -n true` is slow on the host; if `getent hosts $(hostname)` is also slow, fix /etc/hosts',
      },
      { cause: 'sudo uses an unexpected password prompt', check: '`sudo -n true` on the host fails at once' },
    ],
  },
  {
    code: 'sudo-password',
    patterns: [
      /sudo: a password is required/,
      /a terminal is required to read the password/,
      /no tty present and no askpass program specified/,
      /incorrect password attempt/,
      /sudo: no password was provided/,
      /sudo(?:-rs)?: interactive authentication is required/,
      /(?:Missing|Incorrect) sudo password/,
    ],
    cause: 'sudo requires a password, and none or a wrong one was given',
    fix: 'give the installer the password, or allow the user NOPASSWD in /etc/sudoers.d',
  },
  {
    code: 'root-needed',
    layer: 'access',
    patterns: [
      /user is not running as (?:root|administrator)/,
      /Permission denied \(you must be root\)/,
      /are you root\?/,
    ],
    cause: 'the command needs root but ran as another user',
    fix: 'run the command with sudo',
  },
];
