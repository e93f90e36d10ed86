import { describe, expect, test } from 'vitest';
import { judgeEngine } from '../../src/providers/local/engine/engine.ts';
import { parseObjects } from '../../src/providers/local/engine/reports.ts';
import { chooseSubnet } from '../../src/providers/local/placement.ts';
import { nodeOptions } from '../../src/providers/local/resources/node-container.ts';

// The reports here are written by hand, with the field names of Docker's Engine API and of `podman info`.

const docker = (fields) => ({
  OSType: 'linux',
  NCPU: 4,
  MemTotal: 8e9,
  Name: 'laptop',
  DockerRootDir: '/var/lib/docker',
  ...fields,
});
const judge = (name, report, stderr = '') =>
  judgeEngine(name, { status: 0, stdout: JSON.stringify(report) ?? '', stderr });

describe('an engine', () => {
  const store = { graphRoot: '/var/lib/containers/storage' };
  const host = {
    hostname: 'laptop',
    os: 'linux',
    cpus: 4,
    memTotal: 8e9,
    cgroupVersion: 'v2',
    ociRuntime: { name: 'crun' },
  };

  test.each([
    ['engine-rootless', 'docker', docker({ SecurityOptions: ['name=seccomp,profile=builtin', 'name=rootless'] })],
    ['engine-rootless', 'podman', { store, host: { ...host, security: { rootless: true } } }],
    ['engine-unsuitable', 'docker', docker({ OSType: 'windows' })],
    ['engine-stopped', 'docker', docker({ OSType: '', ServerErrors: ['Cannot connect to the Docker daemon'] })],
    ['engine-denied', 'docker', docker({ OSType: '', ServerErrors: ['permission denied while trying to connect'] })],
    ['engine-stopped', 'podman', undefined],
  ])('gives %s for %s', (code, name, report) => {
    expect(judge(name, report)).toMatchObject({ code, subject: name });
  });

  test('called docker that answers as Podman is driven as Podman', () => {
    expect(judge('docker', { store, host: { ...host, security: { rootless: false } } }).facts.dialect).toBe('podman');
  });

  test("that is Docker gets none of Podman's options, and the host's users if it remaps them", () => {
    const options = nodeOptions(judge('docker', docker({ SecurityOptions: ['name=userns'] })).facts, 'disk').join(' ');
    expect(options).toContain('--userns host');
    expect(options).toContain('--volume disk:/var ');
    expect(options).not.toContain('--systemd');
  });
});

test("Docker's containers and networks are read like Podman's", () => {
  const container = {
    Name: '/qa_gateway',
    Config: { Labels: { a: 'b' } },
    State: { Status: 'running' },
    HostConfig: { PortBindings: { '80/tcp': [{ HostIp: '127.0.0.1', HostPort: '8080' }] } },
  };
  expect(parseObjects('container', JSON.stringify([container]))).toMatchObject([
    { name: 'qa_gateway', labels: { a: 'b' }, status: 'running', ports: [{ port: 8080, protocol: 'tcp' }] },
  ]);
  const networks = [
    { Name: 'none', Labels: {}, IPAM: { Config: null } },
    { Name: 'bridge', Labels: null, IPAM: { Config: [{ Subnet: '172.17.0.0/16' }] } },
  ];
  expect(parseObjects('network', JSON.stringify(networks)).map(({ subnets }) => subnets)).toEqual([
    [],
    ['172.17.0.0/16'],
  ]);
});

test('a subnet is chosen clear of those in use', () => {
  const first = chooseSubnet('qa', []);
  expect(chooseSubnet('qa', ['fe80::1/64'])).toBe(first);
  expect(chooseSubnet('qa', [first])).not.toBe(first);
  expect(chooseSubnet('qa', ['10.1.2.3/8'])).toMatch(/^172\.29\./);
  expect(() => chooseSubnet('qa', ['0.0.0.0/0'])).toThrow('no /24 is free');
});
