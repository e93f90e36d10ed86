// Debian's kind, and a node image for it with the same binaries and images as Launchway's. Run this file to fetch kind.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { THIS_ARCHITECTURE } from '../dist/artifacts/image-archive.js';
import { BINARIES, SYSTEM_IMAGES, tagOf } from '../dist/artifacts/source.js';
import { ENTRYPOINT, POD_RESOLV_CONF } from '../dist/providers/local/image/node-image-overlay.js';
import { cache, step, systemRecipe } from '../test/rig/host-image.js';
import { resolveFromPod, USE_OLD_COREFILE } from '../test/rig/stock-cluster.js';
import { execute } from './measure.js';

const RECIPE = systemRecipe({
  kind: 'kind',
  suite: 'trixie',
  packages: ['apt'],
  setUp: 'cd /tmp && apt-get download kind && dpkg-deb --extract kind_*.deb /opt',
});
const IMAGE = 'localhost/kind-node:1';

/** Static routes stand in for kindnet's pods, and there is no storage provisioner. Both favour kind. */
const BOOT = `#!/bin/bash
set -e
address=$(hostname -i | tr ' ' '\\n' | grep -m1 '\\.')
sysctl --quiet net.ipv4.ip_forward=1
for last in {2..9}; do
  [ $last = \${address##*.} ] || ip route replace 10.244.$last.0/24 via \${address%.*}.$last
done
mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "10.244.\${address##*.}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
exec ${ENTRYPOINT} $address
`;

const KUBELET_UNIT = `[Unit]
ConditionPathExists=/var/lib/kubelet/config.yaml

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
`;

const containerdConfiguration = ({ imageNames }) => `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${imageNames.pause}"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
containerd.snapshotter = "overlayfs"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
`;

/** As in kind's own images, the system images are imported but not unpacked. */
async function buildNodeImage(base, source) {
  const builder = 'kind-image-build';
  const inBuilder = (script, input) => execute(['docker', 'exec', '-i', builder, 'bash', '-ec', script], { input });
  const put = (path, input) => inBuilder(`mkdir -p $(dirname ${path}); cat >${path}; chmod 755 ${path}`, input);
  await execute(['docker', 'run', '-d', '--name', builder, '--privileged', '--tmpfs', '/run', base, 'sleep', '1d']);
  for (const name of BINARIES) {
    await put(`/usr/local/bin/${name}`, (await source.part(name, THIS_ARCHITECTURE, step)).read());
  }
  await put('/kind/boot', [BOOT]);
  await put('/kind/version', [`v${source.versions.kubeadm}`]);
  await put('/etc/systemd/system/kubelet.service', [KUBELET_UNIT]);
  await put('/etc/containerd/config.toml', [containerdConfiguration(source)]);
  const names = SYSTEM_IMAGES.filter((name) => !['haproxy', 'keepalived'].includes(name));
  await inBuilder(
    'containerd </dev/null &>/dev/null & ctr -n k8s.io images import --no-unpack -; kill $!; wait',
    (await source.images(names, THIS_ARCHITECTURE, step)).read(),
  );
  const changes = ['ENTRYPOINT ["/kind/boot"]', 'CMD []', 'ENV container=docker', 'STOPSIGNAL SIGRTMIN+3'];
  await execute(['docker', 'commit', ...changes.flatMap((change) => ['--change', change]), builder, IMAGE]);
  await execute(['docker', 'rm', '--force', builder]);
}

function configuration(source, workers) {
  const { repository: imageRepository, imageNames } = source;
  const patches = [
    {
      kind: 'ClusterConfiguration',
      imageRepository,
      etcd: { local: { imageTag: tagOf(imageNames.etcd) } },
      dns: { imageTag: tagOf(imageNames.coredns) },
    },
    { kind: 'KubeletConfiguration', cgroupRoot: '/', resolvConf: POD_RESOLV_CONF },
  ];
  return JSON.stringify({
    kind: 'Cluster',
    apiVersion: 'kind.x-k8s.io/v1alpha4',
    networking: { disableDefaultCNI: true, kubeProxyMode: 'nftables' },
    nodes: ['control-plane', ...Array(workers).fill('worker')].map((role) => ({ role, image: IMAGE })),
    kubeadmConfigPatches: patches.map((patch) => JSON.stringify(patch)),
  });
}

/** `base` is Launchway's node image without Kubernetes. */
export async function prepareKind(folder, base, source, workers) {
  const root = (await cache.file(RECIPE, 'root.tar', step)).path;
  execFileSync('tar', ['--extract', '--file', root, '--directory', folder, './opt/usr/bin/kind']);
  await buildNodeImage(base, source);
  const [program, file] = [join(folder, 'opt/usr/bin/kind'), join(folder, 'kind.yaml')];
  writeFileSync(file, configuration(source, workers));
  const env = { KUBECONFIG: join(folder, 'kind.kubeconfig'), KIND_EXPERIMENTAL_PROVIDER: 'docker' };
  const kind = (args, options) => execute([program, ...args], { env, ...options });
  const onControlPlane = (script) => execute(['docker', 'exec', 'kind-control-plane', 'bash', '-ec', script]);

  return {
    /** Returns once all nodes are Ready and a pod has resolved a Service. */
    async create() {
      const edits = [];
      // kind names this step once `kubeadm init` has ended.
      const onErrorText = (text) => {
        if (edits.length === 0 && text.includes('StorageClass')) edits.push(onControlPlane(USE_OLD_COREFILE));
      };
      await kind(['create', 'cluster', '--config', file], { onErrorText });
      await Promise.all(edits);
      await resolveFromPod(onControlPlane, source);
    },
    load: (image) => kind(['load', 'docker-image', image]),
    delete: () => kind(['delete', 'cluster']),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await cache.fill(RECIPE, step);
