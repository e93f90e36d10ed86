import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { diagnoseLog } from '../../src/diagnosis/log/diagnose-log.ts';
import { recognise } from '../../src/diagnosis/signatures/recognise.ts';

const read = (chunks, signal = new AbortController().signal) => diagnoseLog(chunks, 'install.log', signal);
const diagnose = (...lines) => read([Buffer.from(lines.join('\n'))]);
const brief = ({ code, severity, symptomOf }) =>
  `${severity === 'warning' ? '~' : ''}${code}${symptomOf ? `<${symptomOf}` : ''}`;

const SWAP = 'E0101 10:00:00.000000 9 run.go:74] "command failed" err="running with swap on is not supported"';
const UNIT = "kubelet.service: Failed with result 'exit-code'.";
const NO_CNI =
  'E0101 10:00:01.000000 9 kubelet.go:1] "Container runtime network not ready" err="cni plugin not initialized"';
const NO_API = 'E0101 10:00:01.000000 9 reflector.go:1] dial tcp 192.0.2.4:6443: connect: connection refused';
const REGISTERED = 'I0101 10:00:09.000000 9 status.go:1] "Successfully registered node" node="cp-1"';
const CRASH = 'web-1 0/1 CrashLoopBackOff 4 2m';
const TIMEOUT = 'Error: INSTALLATION FAILED: timed out waiting for the condition';
const LIMITED = 'Failed to pull image "web:1": toomanyrequests';
const OFFER = 'dnsmasq-dhcp[7]: DHCPOFFER(eth1) 192.0.2.9 52:54:00:00:00:01';
const DESTROYING = 'aws_subnet.a: Still destroying... [id=subnet-1, 11m0s elapsed]';
const recap = (host, failed) => `${host} : ok=9 changed=2 unreachable=0 failed=${failed} skipped=0`;

describe('causes and effects', () => {
  test.each([
    ['an effect follows its cause', [UNIT, SWAP, UNIT], 'swap-enabled unit-failing<swap-enabled'],
    ['unrelated faults', [LIMITED, 'ops is not in the sudoers file.'], 'sudo-refused registry-rate-limited'],
    ['a timeout comes last', [TIMEOUT, CRASH], 'container-crashing wait-expired<container-crashing'],
    ['a crash is no effect of a quota', [CRASH, 'VpcLimitExceeded'], 'aws-quota container-crashing'],
    [
      'start-up messages do not lead',
      [NO_CNI, NO_API, 'back-off 10s restarting failed container=etcd pod=etcd-cp-1'],
      'container-crashing api-unreachable<container-crashing cni-missing<container-crashing',
    ],
    ['a start-up message that stays', [REGISTERED, ...Array(40).fill(NO_CNI)], 'cni-missing'],
    [
      "several of kubeadm's checks inside Ansible's JSON",
      [
        String.raw`fatal: [w1]: FAILED! => {"stderr": "\t[WARNING Swap]: on\n\t[ERROR Port-6443]: Port 6443 is in use\n\t[ERROR DirAvailable--var-lib-etcd]: /var/lib/etcd is not empty"}`,
      ],
      'cluster-remains port-taken<cluster-remains ~swap-enabled',
    ],
    ["another image's success", [LIMITED, 'Successfully pulled image "db:1"'], 'registry-rate-limited'],
    ["another host's success", [LIMITED, recap('w1', 1), recap('w2', 0)], 'registry-rate-limited'],
    [
      'a clean-up after a failure',
      ['Error: VpcLimitExceeded', 'Destroy complete! Resources: 4 destroyed.'],
      'aws-quota',
    ],
    ["another release's success", [TIMEOUT, 'STATUS: deployed'], 'wait-expired'],
    ['a failure after a success', ['Apply complete! Resources: 1 added', LIMITED], 'registry-rate-limited'],
    ['offers that are never taken', Array(6).fill(OFFER), 'dhcp-unanswered'],
    ['offers that may yet be taken', Array(3).fill(OFFER), ''],
    ['offers that are taken', [...Array(6).fill(OFFER), 'dnsmasq-dhcp[7]: DHCPREQUEST(eth1) 192.0.2.9'], ''],
    [
      'a timeout after DHCP has answered',
      ['NBP filesize is 0 Bytes', 'PXE-E18: Server response timeout.'],
      'boot-file-unavailable dhcp-unanswered<boot-file-unavailable',
    ],
    ["another resource's end", [DESTROYING, 'aws_eip.a: Destruction complete after 1s'], 'aws-resource-in-use'],
    ['a slow end', [DESTROYING, 'aws_subnet.a: Destruction complete after 11m2s'], ''],
    ['an error that nothing fits', ['starting', 'Error: the widget is sideways', 'bye'], 'cause-unknown'],
    ['last words that nothing fits', ['could not turn the widget'], 'cause-unknown'],
    [
      'a panic after start-up messages',
      [NO_CNI, 'a', 'b', 'panic: the widget is sideways'],
      'cause-unknown ~cni-missing',
    ],
  ])('%s', async (_, lines, expected) => {
    expect((await diagnose(...lines)).map(brief).join(' ')).toBe(expected);
  });

  test('a kind is told once, with its hosts, lines and count', async () => {
    const lines = ['w1', 'w2', 'w1'].map((host) => `Jan  1 10:00:00 ${host} kubelet[9]: ${SWAP}`);
    expect(await diagnose('', ...lines)).toMatchObject([
      { subject: 'w1, w2', evidence: [`line 2: kubelet[9]: ${SWAP}`, 'seen on 3 lines, the last being line 4'] },
    ]);
  });

  test('an undecided finding lists each candidate with its command', async () => {
    const [{ subject, evidence }] = await diagnose('dial tcp 192.0.2.5:2380: i/o timeout');
    expect(subject).toBe('install.log');
    expect(evidence.join('\n')).toMatch(/cannot tell.*\n1\. a firewall.*`nc -vz 192.0.2.5 2380`.*\n2\. /);
  });

  test('a symptom alone shows the errors beside it', async () => {
    const [{ evidence }] = await diagnose(CRASH, 'panic: the widget is sideways');
    expect(evidence.at(-1)).toBe('line 2: panic: the widget is sideways');
  });

  test('live lines forget what has passed', () => {
    expect(recognise([NO_API, NO_CNI, REGISTERED]).map(({ code }) => code)).toEqual(['cni-missing']);
  });
});

test.each(
  Object.entries({
    kubeadm: [
      '\t[WARNING FileExisting-tc]: tc not found in system path',
      "[kubelet-check] It seems like the kubelet isn't running or healthy.",
      'Your Kubernetes control-plane has initialized successfully!',
    ],
    kubelet: [
      'E0101 10:00:00.000000 9 run.go:74] "command failed" err="open /var/lib/kubelet/config.yaml: no such file or directory"',
      UNIT,
      'I0101 10:00:00.000000 9 server.go:1] "Kubelet version" kubeletVersion="v1.34.3"',
      'I0101 10:00:00.000000 9 factory.go:1] Registration of the crio container factory failed: dial unix /var/run/crio/crio.sock: connect: no such file or directory',
      NO_API,
      'E0101 10:00:02.000000 9 event.go:1] "Unable to write event (may retry after sleeping)"',
      REGISTERED,
      'E0101 10:00:10.000000 9 kubelet.go:1] "Failed creating a mirror pod" err="already exists"',
      NO_CNI,
    ],
    containerd: [
      'level=info msg="skip loading plugin" error="modprobe: FATAL: Module aufs not found"',
      'level=error msg="failed to load cni during init" error="no network config found in /etc/cni/net.d"',
      'level=info msg="containerd successfully booted in 0.03s"',
    ],
    etcd: [
      '{"level":"warn","msg":"prober detected unhealthy status","error":"dial tcp 192.0.2.5:2380: connect: connection refused"}',
      '{"level":"warn","msg":"failed to publish local member to cluster through raft"}',
      '{"level":"info","msg":"raft.node: 1 elected leader 2 at term 2"}',
      '{"level":"info","msg":"ready to serve client requests"}',
    ],
    'a new control plane without outside DNS': [
      'E0101 10:00:01.000000 1 controller.go:148] "Unhandled Error" err="namespaces \\"kube-system\\" not found"',
      ...Array(10).fill(
        '[ERROR] plugin/errors: 2 34368.75088. HINFO: read udp 10.244.0.2:35039->192.0.2.5:53: i/o timeout',
      ),
      '[INFO] plugin/ready: all plugins are ready',
    ],
    Helm: [
      'Release "web" does not exist. Installing it now.',
      'STATUS: deployed',
      'NOTES:',
      'If the login failed, see the manual.',
    ],
    Terraform: [
      '  + pattern = "AccessDenied"',
      'null_resource.a (remote-exec): dial tcp 192.0.2.4:22: connect: connection refused',
      'null_resource.a (remote-exec): Connected!',
      'Plan: 3 to add, 0 to change, 0 to destroy.',
    ],
    'Ansible with retries': ['FAILED - RETRYING: pull (3 retries left).', LIMITED, recap('w1', 0), recap('w2', 0)],
    'an ignored task': ['fatal: [w1]: FAILED! => {"msg": "sh: 1: etcdctl: not found"}', '...ignoring'],
    events: [
      'Warning FailedScheduling pod/web-1 0/1 nodes are available: 1 Insufficient cpu.',
      'Normal Scheduled pod/web-1 Successfully assigned ops/web-1 to w2',
    ],
    'a network boot': [
      '[Link status: Down (http://ipxe.org/38086193)]',
      'dnsmasq-tftp[7]: error 0 TFTP Aborted received from 192.0.2.9',
      'dnsmasq-tftp[7]: file /srv/tftp/bootsig.bin not found',
      'dnsmasq-tftp[7]: sent /srv/tftp/undionly.kpxe to 192.0.2.9',
    ],
    'containerd without aufs': ['level=warning error="modprobe aufs failed: modprobe: FATAL: Module aufs not found."'],
    'an old kubeadm': ['[preflight] WARNING: ethtool not found in system path'],
    'ssh that tries several keys': [
      'debug1: send_pubkey_test: no mutual signature algorithm',
      'Load key "/home/ops/.ssh/old": invalid format',
      'Authenticated to w1 ([192.0.2.4]:22) using "publickey".',
    ],
    "ssh's debug lines in Ansible": [String.raw`<w1> (0, b'', b'debug2: channel 0: read failed\r\n')`],
    'a kernel that starts': ['[ 2.1] platform wifi.0: Direct firmware load for wifi.db failed with error -2'],
    'iPXE that tries several scripts': [
      '[TXE: 2 x "Network unreachable (https://ipxe.org/28086011)"]',
      'w1.ipxe... No such file or directory (https://ipxe.org/2d0c613b)',
      'default.ipxe... ok',
      '[ 0.6] Initramfs unpacking failed: Decoding failed',
      'w1 login:',
    ],
    'firmware that tries several cards': [
      'PXE-E12: Could not detect network connection.',
      'NBP file downloaded successfully.',
    ],
    "GRUB's optional files": ['dnsmasq-tftp[7]: file /srv/tftp/grub/x86_64-efi/fs.lst not found for 192.0.2.9'],
    'a pod that came before its network': [
      'Warning FailedCreatePodSandBox kubelet open /run/flannel/subnet.env: no such file or directory',
      'Normal Created kubelet Created container: web',
    ],
    minikube: ['ssh: handshake failed: EOF', 'Done! kubectl is now configured to use "qa" cluster'],
    'a summary': ['12 passed, 0 failed', 'errors: 0', 'done without error'],
  }),
)('a clean log gives no error: %s', async (_, lines) => {
  expect((await diagnose(...lines)).filter(({ severity }) => severity === 'error')).toEqual([]);
});

describe('pasted text', () => {
  const WRAPPED = [
    'Could not retrieve the list of available versions for provider hashicorp/aws:',
    'locked provider registry.terraform.io/hashicorp/aws 5.1.0 does not match',
    'configured version constraint >= 6.0.0; must use terraform init -upgrade',
  ];
  const HEADING = 'Error: Failed to query available provider packages';
  const BOXED = ['╷', ...[HEADING, '', ...WRAPPED].map((line) => `│ ${line}`), '╵'];

  test.each([
    ['boxed', BOXED],
    ['bare', [HEADING, '', ...WRAPPED]],
  ])("Terraform's wrapped lines, %s", async (_, lines) => {
    expect(await diagnose(...lines)).toMatchObject([{ cause: expect.stringContaining('constraint') }]);
  });

  test('decoration and chunk boundaries change nothing', async () => {
    const lines = ['é'.repeat(700), UNIT, SWAP, ...BOXED, LIMITED, '', `${'word '.repeat(3000)}${CRASH}`];
    const expected = await diagnose(...lines);
    const property = fc.asyncProperty(
      fc.constantFrom(
        '',
        '> ',
        '> > ',
        '    ',
        '2025-01-01T10:00:00.1234567Z ',
        '2025-01-01T10:00:00.1+01:00 stderr F ',
      ),
      fc.constantFrom('', '\u001b[1;31m'),
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.constantFrom(['utf8', ''], ['utf8', '\ufeff'], ['utf16le', '\ufeff'], ['utf16be', '\ufeff']),
      fc.integer({ min: 3, max: 3000 }),
      async (prefix, colour, end, [encoding, mark], size) => {
        const text = mark + lines.map((line) => prefix + colour + line + colour).join(end);
        const bytes = encoding === 'utf16be' ? Buffer.from(text, 'utf16le').swap16() : Buffer.from(text, encoding);
        const chunks = Array.from({ length: bytes.length / size + 1 }, (_, at) =>
          bytes.subarray(at * size, (at + 1) * size),
        );
        expect(await read(chunks)).toEqual(expected);
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 100 });
  });

  test('a long line is cut only between words, and keeps what matters', async () => {
    const secret = 's3cret'.repeat(10);
    for (let shift = 0; shift < 70; shift += 7) {
      const [{ evidence }] = await diagnose(
        `${'x'.repeat(shift)} ${`${secret} `.repeat(20)}toomanyrequests ${`${secret} `.repeat(20)}`,
      );
      expect(evidence[0]).toContain('toomanyrequests');
      expect(evidence[0].length).toBeLessThan(420);
      expect(evidence[0].replaceAll(secret, '')).not.toContain('s3');
    }
  });

  test.each([
    ['empty', Buffer.alloc(0)],
    ['empty', Buffer.from('\ufeff \r\n')],
    ['not text', gzipSync(SWAP)],
    ['byte order mark', Buffer.from(SWAP, 'utf16le')],
    ['not text', Buffer.from(Array.from({ length: 4000 }, (_, at) => (at * 7) % 256))],
  ])('refuses what is %s', async (words, bytes) => {
    await expect(read([bytes])).rejects.toMatchObject({
      findings: [{ code: 'file-unreadable', cause: expect.stringContaining(words) }],
    });
  });

  test('a run of NULs and a stray byte do not make a log binary', async () => {
    const findings = await read([Buffer.alloc(500), Buffer.from([0xff, 0x0a]), Buffer.from(SWAP)]);
    expect(findings.map(brief)).toEqual(['swap-enabled']);
  });

  test("a serial console's stray NULs do not make a log binary", async () => {
    const boot = `\0${'Booting the kernel.\n'.repeat(100)}`.repeat(4);
    expect((await read([Buffer.from(boot + SWAP)])).map(brief)).toEqual(['swap-enabled']);
  });

  test('stops when asked', async () => {
    await expect(read([Buffer.from(SWAP)], AbortSignal.abort())).rejects.toThrow('aborted');
  });
});

test.each([
  ['every line matches', (at) => `Jan  1 10:00:00 w${at} x[1]: unknown flag: --f${at} ${'and so on '.repeat(30)}\n`],
  ['one endless line', (at) => `Error: ${at} ${'x'.repeat(300)}`],
])('memory stays level when %s', async (_, line) => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const held = [];
  function* chunks() {
    for (let chunk = 0; chunk <= 300; chunk++) {
      yield Buffer.from(Array.from({ length: 200 }, (_, at) => line(chunk * 200 + at)).join(''));
      if (chunk !== 20 && chunk !== 300) continue;
      collect();
      held.push(process.memoryUsage().heapUsed);
    }
  }
  expect(await read(chunks())).toHaveLength(1);
  expect(held[1] - held[0]).toBeLessThan(4e6);
});
