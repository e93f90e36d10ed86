// Every command as data. The parser, the help, completion and the manual's reference are all generated from it.
import { Option } from 'commander';
import type * as Commands from './commands.ts';
import { arch, count, dataLoss, duration, expect, list, port, region, yes } from './options.ts';

export interface Usage {
  /** The command's name, followed by its arguments. */
  syntax: string;
  summary: string;
  options?: Option[];
  /** The arguments of each example, without the command's name. */
  examples: string[];
  /** Absent for a group of commands. */
  run?: keyof typeof Commands;
}

/** Grouped by their heading in the help. */
export const USAGES: Record<string, Usage[]> = {
  'Get started': [
    {
      syntax: 'create',
      summary: 'create a cluster on this machine, and write its cluster file',
      options: [
        new Option('--name <name>', "the cluster's name (default: demo)"),
        new Option('--kubernetes <version>', 'the version of Kubernetes, such as 1.34'),
        new Option(
          '--workers <count>',
          'how many workers it has besides its control plane node (default: 0)',
        ).argParser(count),
      ],
      examples: ['', '--name ci --kubernetes 1.34 --workers 2'],
      run: 'create',
    },
    {
      syntax: 'init [platform]',
      summary: 'write a starter cluster file; asks a few questions in a terminal',
      options: [yes],
      examples: ['', 'aws --yes'],
      run: 'init',
    },
    {
      syntax: 'import <path>',
      summary:
        'convert a Lokomotive, Tectonic, Jenkins X, Cluster API or eksctl configuration, and print the cluster file',
      options: [new Option('--vars <file>', 'a file of variable values (default: lokocfg.vars next to a .lokocfg)')],
      examples: ['cluster.lokocfg > cluster.yaml', '../jx3-terraform-eks > cluster.yaml'],
      run: 'importFrom',
    },
    {
      syntax: 'ui',
      summary: 'edit and apply the cluster file in a browser',
      options: [new Option('--port <port>', 'the port on 127.0.0.1 (default: a free one)').argParser(port)],
      examples: ['', '--port 8443'],
      run: 'ui',
    },
    {
      syntax: 'validate',
      summary: 'check the cluster file, offline',
      examples: ['-f production.yaml'],
      run: 'validate',
    },
  ],
  'Create and delete': [
    {
      syntax: 'plan',
      summary: 'show what apply would change, drift included',
      options: [new Option('--exit-code', 'exit with 3 if anything would change')],
      examples: ['', '--exit-code --json'],
      run: 'plan',
    },
    {
      syntax: 'apply',
      summary: 'create or update the cluster to match the cluster file, and verify it',
      options: [yes, expect, dataLoss],
      examples: ['', '--yes --timeout 30m'],
      run: 'apply',
    },
    {
      syntax: 'destroy',
      summary: 'delete the cluster and all its data',
      options: [
        yes,
        list(
          '--allow-data-loss <ids>',
          'confirm deletions that destroy would otherwise refuse, or skip an unreachable host',
        ),
        new Option('--uid <uid>', 'on AWS: delete the cluster with this UID, if its state is lost'),
        region,
      ],
      examples: ['', '--yes'],
      run: 'destroy',
    },
  ],
  'Use and diagnose': [
    { syntax: 'status', summary: 'show the cluster and its nodes', examples: [''], run: 'status' },
    {
      syntax: 'kubeconfig',
      summary: 'print a kubeconfig with time-limited credentials',
      options: [
        new Option('--merge', "merge it into kubectl's kubeconfig and switch to its context"),
        new Option('--user <name>', 'issue it for this user, who has only the permissions that RBAC grants'),
        duration('--ttl <duration>', 'how long it is valid; only `certs rotate --ca` revokes it sooner (default: 30d)'),
      ],
      examples: ['--merge', '--user auditor --ttl 8h > auditor.kubeconfig'],
      run: 'kubeconfig',
    },
    {
      syntax: 'ssh <node> [command...]',
      summary: 'open a shell on a node, or run the command after --',
      examples: ['cp-1', 'cp-1 -- kubectl get pods -A'],
      run: 'ssh',
    },
    {
      syntax: 'doctor',
      summary: 'diagnose problems in the cluster, a support bundle or a log',
      options: [
        new Option('--save <file>', 'also write a support bundle (.tar.gz), with secrets redacted').conflicts([
          'from',
          'log',
        ]),
        new Option('--from <file>', 'diagnose a support bundle, offline').conflicts('log'),
        new Option('--log <file>', "diagnose any installer's log; - is standard input"),
      ],
      examples: ['', '--save support-bundle.tar.gz', '--log kubeadm.log'],
      run: 'doctor',
    },
    {
      syntax: 'health',
      summary: "check the cluster's health, with smoke tests that run pods",
      examples: [''],
      run: 'health',
    },
  ],
  'Develop on this machine': [
    { syntax: 'list', summary: "list the clusters in this machine's container engines", examples: [''], run: 'list' },
    {
      syntax: 'stop',
      summary: 'stop the containers of a local cluster, and keep its data',
      examples: [''],
      run: 'stop',
    },
    { syntax: 'start', summary: 'start a stopped cluster, and verify it', examples: [''], run: 'start' },
    { syntax: 'image', summary: 'load images on the nodes', examples: ['load my-app:dev'] },
    {
      syntax: 'image load <images...>',
      summary: 'put images from the container engine, or from archives, on every node',
      examples: ['my-app:dev', './my-app.tar ./database.tar.gz'],
      run: 'imageLoad',
    },
  ],
  'Day-2 operations': [
    { syntax: 'component', summary: 'list, render, apply or delete components only', examples: ['list'] },
    {
      syntax: 'component list',
      summary: 'show each component, its pinned version and its status',
      examples: [''],
      run: 'componentList',
    },
    {
      syntax: 'component render [names...]',
      summary: 'print the manifests of components, without secrets; needs no cluster',
      examples: ['traefik'],
      run: 'componentRender',
    },
    {
      syntax: 'component apply [names...]',
      summary: 'install, upgrade or repair components (default: all)',
      options: [yes, expect, dataLoss],
      examples: ['traefik httpbin'],
      run: 'componentApply',
    },
    {
      syntax: 'component delete <names...>',
      summary: 'uninstall components',
      options: [yes, expect, dataLoss],
      examples: ['httpbin'],
      run: 'componentDelete',
    },
    { syntax: 'node', summary: 'replace or reboot nodes', examples: ['replace w-1'] },
    {
      syntax: 'node replace <node>',
      summary: 'remove a node, even an unreachable one, and create it again',
      options: [yes, dataLoss],
      examples: ['cp-2'],
      run: 'nodeReplace',
    },
    {
      syntax: 'node reboot [nodes...]',
      summary: 'drain and reboot nodes in a rolling restart (default: all)',
      options: [yes],
      examples: ['', 'w-1 w-2'],
      run: 'nodeReboot',
    },
    { syntax: 'etcd', summary: "back up or restore the cluster's data", examples: ['backup before.backup'] },
    {
      syntax: 'etcd backup [file]',
      summary: "save an encrypted, verified snapshot, with the cluster's keys, to a file or s3://BUCKET/NAME",
      options: [
        list(
          '--encrypt-to <keys>',
          "comma-separated age public keys (default: the state's keys if it is encrypted, otherwise the cluster's backup key)",
        ),
        new Option('--force', 'overwrite an existing backup'),
        new Option(
          '--print-key',
          "print the cluster's backup keys for safekeeping, instead of taking a backup",
        ).conflicts(['encryptTo', 'force']),
      ],
      examples: ['before.backup', 's3://my-backups/monday', '--print-key'],
      run: 'etcdBackup',
    },
    {
      syntax: 'etcd restore <file>',
      summary: 'restore the cluster from a backup or an etcd snapshot, on new control planes if necessary',
      options: [
        yes,
        new Option(
          '--identity <file>',
          "a file of age private keys, if the backup's key is not in the state or on this machine",
        ),
        new Option('--force', 'accept a plain etcd snapshot that cannot be verified as coming from this cluster'),
        list('--replace <nodes>', 'hosts that were reinstalled or have new addresses (comma-separated)'),
        dataLoss,
      ],
      examples: ['before.backup'],
      run: 'etcdRestore',
    },
    { syntax: 'certs', summary: 'show or rotate certificates and keys', examples: ['status'] },
    { syntax: 'certs status', summary: 'show when each certificate expires', examples: [''], run: 'certsStatus' },
    {
      syntax: 'certs rotate',
      summary: "reissue every node's certificates",
      options: [
        yes,
        new Option('--ca', 'also rotate the CAs, which invalidates every kubeconfig'),
        new Option('--all', 'also rotate the CAs, the service account signing key and the encryption key for Secrets'),
      ],
      examples: ['', '--all'],
      run: 'certsRotate',
    },
    {
      syntax: 'adopt [host]',
      summary: 'take over a running kubeadm cluster; without a cluster file, name a control plane as [user@]host',
      options: [new Option('--source <source>', 'where future Kubernetes versions come from: upstream or packages')],
      examples: ['ops@192.0.2.11'],
      run: 'adopt',
    },
    { syntax: 'lock', summary: 'update the lock file', examples: ['update'] },
    {
      syntax: 'lock update [name]',
      summary: 're-resolve one entry of the lock file (default: all)',
      examples: ['kubernetes'],
      run: 'lockUpdate',
    },
    { syntax: 'state', summary: 'pull, move or unlock the state', examples: ['move'] },
    {
      syntax: 'state pull',
      summary: 'replace outdated or lost state with the newest copy stored in the cluster',
      examples: [''],
      run: 'statePull',
    },
    {
      syntax: 'state move',
      summary: 'move the state to the location that the cluster file now specifies',
      options: [new Option('--from <file>', 'the previous cluster file (default: assume unencrypted local state)')],
      examples: ['', '--from old.yaml'],
      run: 'stateMove',
    },
    {
      syntax: 'state unlock',
      summary: "release the state lock of a stuck run; a crashed run's lock is released automatically",
      examples: [''],
      run: 'stateUnlock',
    },
    { syntax: 'artifacts', summary: 'fetch, list, push or pack binaries and images', examples: ['fetch'] },
    {
      syntax: 'artifacts fetch',
      summary: 'download artifacts to the cache, so that apply needs no network',
      options: [arch],
      examples: [''],
      run: 'artifactsFetch',
    },
    {
      syntax: 'artifacts list',
      summary: 'show the required artifacts and which are cached',
      options: [arch],
      examples: [''],
      run: 'artifactsList',
    },
    {
      syntax: 'artifacts push',
      summary: 'copy binaries, containerd and images to the nodes, without starting a cluster',
      options: [yes, dataLoss],
      examples: ['--yes'],
      run: 'artifactsPush',
    },
    {
      syntax: 'artifacts pack [bundle]',
      summary: 'pack the artifacts into one archive, for `source: bundle` (default: launchway-bundle.tar)',
      options: [arch],
      examples: ['site.tar --arch amd64,arm64'],
      run: 'artifactsPack',
    },
  ],
  'Platform-specific': [
    {
      syntax: 'serve',
      summary: 'on bare metal: run only the network boot service, for when apply runs outside the boot network',
      options: [
        list('--allow-data-loss <ids>', 'allow overwriting the install disks of these resources, such as system/w-1'),
        list('--replace <nodes>', 'reinstall these nodes, for `node replace`'),
      ],
      examples: [''],
      run: 'serve',
    },
    {
      syntax: 'iam-policy',
      summary: 'on AWS: print the IAM policy that the cluster file needs',
      examples: ['> policy.json'],
      run: 'iamPolicy',
    },
    {
      syntax: 'orphans',
      summary: 'on AWS: list the resources of every Launchway cluster in a region, by UID',
      options: [region],
      examples: ['--region eu-west-2'],
      run: 'orphans',
    },
    {
      syntax: 'token <cluster>',
      summary: 'on EKS: print an authentication token for the named EKS cluster; kubectl runs this',
      options: [
        new Option('--region <region>', "the cluster's AWS region").makeOptionMandatory(),
        new Option('--profile <profile>', 'the AWS CLI profile'),
      ],
      examples: ['demo-1a2b3c4d --region eu-west-2'],
      run: 'token',
    },
  ],
  'Editor and shell': [
    {
      syntax: 'schema',
      summary: 'print the JSON Schema of the cluster file',
      examples: ['> .launchway/cluster.schema.json'],
      run: 'schema',
    },
    {
      syntax: 'completion [shell]',
      summary: 'print the completion script for bash, zsh or fish (default: your $SHELL)',
      examples: ['bash >> ~/.bashrc', 'zsh >> ~/.zshrc', 'fish > ~/.config/fish/completions/launchway.fish'],
      run: 'completion',
    },
  ],
};

export function wordsOf({ syntax }: Usage): string[] {
  return syntax.split(' ').filter((word) => /^\w/.test(word));
}

export function examplesOf(usage: Usage): string[] {
  return usage.examples.map((rest) => ['launchway', ...wordsOf(usage), rest].join(' ').trim());
}
