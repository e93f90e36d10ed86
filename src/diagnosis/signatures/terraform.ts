import type { SignatureSpec } from './signature.ts';

export const TERRAFORM: SignatureSpec[] = [
  {
    code: 'terraform-locked',
    patterns: [/Error acquiring the state lock/, /Error locking state/],
    cause: "another run holds the lock on Terraform's state, or died holding it",
    fix: 'check the holder under "Lock Info"; if that run has ended, run `terraform force-unlock ID`',
    // A missing table or a denied request has the same heading.
    isGeneral: true,
  },
  {
    code: 'terraform-provider',
    patterns: [
      /Inconsistent dependency lock file/,
      /Required plugins are not installed/,
      /Backend (?:initialization required|configuration changed)/,
      /Error: Module (?:not installed|source has changed)/,
      /Could not load plugin/,
    ],
    cause: 'the working directory is not initialised for this configuration',
    fix: 'run `terraform init`, with -upgrade if versions changed or -reconfigure if the backend did',
  },
  {
    code: 'terraform-provider',
    patterns: [
      /no available releases match/,
      /does not match configured version constraint/,
      /Unsupported (?:Terraform|OpenTofu) Core version/,
      /Incompatible provider version/,
      /does not have a provider named/,
      /state snapshot was created by Terraform/,
      /managed by newer provider version/,
    ],
    cause: 'no version of Terraform or of a provider meets every constraint on this platform',
    fix: 'check `terraform providers`, correct the source or constraints, and run `terraform init -upgrade`',
  },
  {
    code: 'terraform-provider',
    patterns: [/match any of the checksums (?:previously )?recorded/],
    cause: "the provider's package does not match the checksums in .terraform.lock.hcl",
    fix: 'if the lock file was made on another platform, run `terraform providers lock -platform=OS_ARCH`',
  },
  {
    code: 'terraform-provider',
    patterns: [
      /Failed to (?:query available provider packages|install provider|download module)/,
      /Plugin did not respond/,
      /plugin crashed!/,
      /Failed to load plugin schemas/,
      /Provider produced inconsistent /,
    ],
    cause: 'a provider or module could not be fetched, or failed while it ran',
    fix: 'check the source address and that its registry is reachable, or pin another version; TF_LOG=debug shows more',
    isGeneral: true,
    effectOf: ['name-unresolved', 'proxy-failed', 'certificates', 'disk-full', 'out-of-memory'],
  },
  {
    code: 'terraform-invalid',
    patterns: [
      /Error: Unsupported (?:argument|block type|attribute)/,
      /Error: Missing required argument/,
      /Error: No value for required variable/,
      /Error: Reference to undeclared/,
      /Error: Cycle: /,
      /Error: Invalid (?:count argument|for_each argument|index|value for|function argument|reference|resource type|backend configuration|provider configuration|expression|block definition)/,
      /Error: Argument or block definition required/,
    ],
    cause: 'Terraform rejects the configuration, often because a module or provider version has changed',
    fix: 'correct the line that the message names, or pin the versions that the configuration was written for',
  },
  {
    code: 'terraform-state',
    patterns: [
      /Saved plan is stale/,
      /Failed to (?:save|persist) state/,
      /state data in S3 does not have the expected content/,
    ],
    cause: "Terraform's state changed during this run, or could not be written",
    fix: 'push errored.tfstate with `terraform state push` if one was left, then plan again',
  },
  {
    code: 'wait-expired',
    patterns: [/(?<resource>(?:null_resource|terraform_data)\.\S{1,200}): Still creating\.\.\. [[(](?:[1-9]\dm|\dh)/],
    cause: 'the provisioner of {resource} has been waiting for over ten minutes',
    fix: 'check the machine that the provisioner connects to',
    isSymptom: true,
    isGeneral: true,
    mayBeTransient: true,
    resolvedBy: [/(?:null_resource|terraform_data)\.\S{1,200}: Creation complete/],
    candidates: [
      {
        cause: 'the machine is off, or did not boot from the network',
        check: "the machine's console shows no boot, or the DHCP server's log has no request from the machine",
      },
      {
        cause: 'the host name does not resolve, or the SSH key is refused',
        check: '`ssh -v USER@NAME true` fails to resolve or log in; `ssh-add -l` lists the keys on offer',
      },
      { cause: 'the script awaits a failed service', check: '`journalctl -b -p warning` on the machine names it' },
    ],
  },
  {
    code: 'command-failed',
    patterns: [
      /(?:remote-exec|local-exec|file) provisioner error/,
      /Process exited with status [1-9]/,
      /Error running command '/,
      /[Ss]cript exited with (?:non-zero exit )?status/,
    ],
    cause: 'a command that the installer ran has failed',
    fix: "read the command's output earlier in the log, or the journal of the host that ran it",
    isSymptom: true,
    isGeneral: true,
  },
];
