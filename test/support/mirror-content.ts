import { createWriteStream } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { Cache, cacheFolder } from '../../src/artifacts/cache.ts';
import { assembledImages, OFFICIAL_IMAGES } from '../../src/artifacts/components/own-images.ts';
import { THIS_ARCHITECTURE as ARCH, layerOfBytes } from '../../src/artifacts/image-archive.ts';
import { layersOf } from '../../src/artifacts/oci/image.ts';
import { openSource } from '../../src/artifacts/open-source.ts';
import { BINARIES, PARTS, SYSTEM_IMAGES } from '../../src/artifacts/source.ts';
import { payloadOf, tarOf } from '../../src/artifacts/tar.ts';
import { resolvePins } from '../../src/config/pins.ts';
import { sha256 } from '../../src/host/files.ts';
import { parseClusterFile } from '../../src/run/cluster-file.ts';
import { debianStandIns } from './mirror-debian.ts';
import { helmReleaseFiles } from './mirror-helm.ts';

// Upstream's paths and names are written out here, not taken from the product, so that a slip there shows.

export const VERSION = '1.34.3';

const OCI = {
  index: 'application/vnd.oci.image.index.v1+json',
  manifest: 'application/vnd.oci.image.manifest.v1+json',
  config: 'application/vnd.oci.image.config.v1+json',
  layer: 'application/vnd.oci.image.layer.v1.tar+gzip',
};
const DOCKER = {
  index: 'application/vnd.docker.distribution.manifest.list.v2+json',
  manifest: 'application/vnd.docker.distribution.manifest.v2+json',
  config: 'application/vnd.docker.container.image.v1+json',
  layer: 'application/vnd.docker.image.rootfs.diff.tar.gzip',
};

/** No package has these programs. The stand-ins start and turn Ready, and do nothing else. */
const ADD_ON_STAND_INS = {
  'registry.k8s.io/networking/kube-network-policies:v1.1.1': { 'bin/netpol': '#!/bin/sh\nexec sleep 1d\n' },
  'docker.io/rancher/local-path-provisioner:v0.0.37': {
    'usr/local/bin/local-path-provisioner': '#!/bin/sh\nexec httpd -f -p 8080 -h /www\n',
    'www/health': '',
  },
};

const OLDER = '1.33.4';
const NEWER_ETCD = { etcd: '3.5.30', etcdFrom: 'forky' };

function pinsOf(source, version = VERSION) {
  const text = JSON.stringify({
    apiVersion: 'launchway/v1',
    kind: 'Cluster',
    name: 'mirror',
    platform: { type: 'local' },
    kubernetes: { version },
    artifacts: { source },
  });
  return resolvePins(parseClusterFile('mirror.yaml', text, { checkPaths: false }));
}

/** For what is made only for tests. */
export function testCache(): Cache {
  return new Cache(join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'launchway-tests'));
}

export async function mirrorContent({ keepalived, nodeImage, helm, older, etcdPatch, catalogue }) {
  const step = { id: 'mirror', signal: new AbortController().signal, emit() {} };
  const sourceOf = (version, more = {}) => {
    const pinned = pinsOf('packages', version);
    return openSource({ ...pinned, packages: { ...pinned.packages, ...more } }, new Cache(cacheFolder()));
  };
  const packages = sourceOf(VERSION);
  const cache = testCache();
  const pins = pinsOf('upstream').upstream;

  const github = (project, version, file) => `/github.com/${project}/releases/download/v${version}/${file}`;
  const partPaths = {
    ...Object.fromEntries(
      ['kubeadm', 'kubelet', 'kubectl'].map((name) => [
        name,
        `/dl.k8s.io/release/v${VERSION}/bin/linux/${ARCH}/${name}`,
      ]),
    ),
    containerd: github(
      'containerd/containerd',
      pins.containerd,
      `containerd-static-${pins.containerd}-linux-${ARCH}.tar.gz`,
    ),
    runc: github('opencontainers/runc', pins.runc, `runc.${ARCH}`),
    'cni-plugins': github(
      'containernetworking/plugins',
      pins.cniPlugins,
      `cni-plugins-linux-${ARCH}-v${pins.cniPlugins}.tgz`,
    ),
  };
  const files = new Map();
  const addPart = async (part, version = VERSION) => {
    const [path, file] = [partPaths[part].replace(VERSION, version), await sourceOf(version).part(part, ARCH, step)];
    const line = `${file.sha256}  ${basename(path)}\n`;
    const [listPath, list] = {
      containerd: [`${path}.sha256sum`, line],
      'cni-plugins': [`${path}.sha256`, line],
      runc: [
        github('opencontainers/runc', pins.runc, 'runc.sha256sum'),
        clearSigned(`${sha256('other')}  runc.armel\n${line}`),
      ],
    }[part] ?? [`${path}.sha256`, file.sha256];
    files.set(path, file).set(listPath, payloadOf(list));
  };

  const imageNames = {
    ...Object.fromEntries(SYSTEM_IMAGES.map((name) => [name, `registry.k8s.io/${name}:v${VERSION}`])),
    pause: 'registry.k8s.io/pause:3.10.1',
    etcd: 'registry.k8s.io/etcd:3.6.5-0',
    coredns: 'registry.k8s.io/coredns/coredns:v1.12.1',
    haproxy: `docker.io/library/haproxy:${pins.haproxy}`,
    busybox: `docker.io/library/busybox:${pins.busybox}`,
    keepalived: `docker.io/osixia/keepalived:${pins.keepalived}`,
  };
  const compress = (layer) => {
    const make = (output) => pipeline(layer.read(), createGzip({ level: 1 }), createWriteStream(join(output, 'layer')));
    return cache.file({ key: `gzip-${layer.sha256}`, description: 'a layer', make }, 'layer', step);
  };
  const packagedLayers = async (name) => layersOf(await packages.image(name, ARCH, step), ARCH);
  const imageOf = async (name, published = imageNames[name], source = packages) => {
    const below = name === 'etcd' ? [...(await packagedLayers('busybox')), await etcdAdapter()] : [];
    return republish(await source.image(name, ARCH, step), published, below);
  };
  const republish = async (image, published, below = []) => {
    const layers = [...below, ...(await layersOf(image, ARCH))];
    const config = JSON.parse(String(await buffer(image.blobs[0].read())));
    config.rootfs.diff_ids = layers.map((layer) => `sha256:${layer.sha256}`);
    return publish(published, config, await Promise.all(layers.map(compress)));
  };

  const [images] = await Promise.all([
    Promise.all(SYSTEM_IMAGES.filter((name) => keepalived || name !== 'keepalived').map((name) => imageOf(name))),
    Promise.all(PARTS.map((part) => addPart(part))),
  ]);
  images.push(await imageOf('etcd', 'registry.k8s.io/etcd:3.5.32-0', sourceOf(VERSION, etcdPatch && NEWER_ETCD)));
  for (const [name, files] of Object.entries(ADD_ON_STAND_INS)) {
    images.push(await republish(await packages.image('busybox', ARCH, step), name, [await layerWith(files)]));
  }
  if (catalogue) {
    const assembled = assembledImages(pinsOf('packages').packages, new Cache(cacheFolder()));
    for (const [own, official] of Object.entries(OFFICIAL_IMAGES)) {
      images.push(await republish(await assembled.named(assembled.nameOf(own), ARCH, step), official));
    }
  }
  if (older) {
    const tags = { pause: 'pause:3.10', etcd: 'etcd:3.5.24-0', coredns: 'coredns/coredns:v1.12.0' };
    for (const name of SYSTEM_IMAGES.filter((each) => tags[each] || each.startsWith('kube-'))) {
      images.push(await imageOf(name, `registry.k8s.io/${tags[name] ?? `${name}:v${OLDER}`}`, sourceOf(OLDER)));
    }
    await Promise.all(BINARIES.map((part) => addPart(part, OLDER)));
  }
  if (nodeImage) {
    const { base, repository } = await debianStandIns(packages.nodeRoot, pins.debian, cache, step);
    const config = { os: 'linux', architecture: ARCH, rootfs: { type: 'layers', diff_ids: [`sha256:${base.sha256}`] } };
    images.push(publish(`docker.io/library/debian:${pins.debian}-slim`, config, [await compress(base)]));
    for (const [path, file] of repository) files.set(`/debian/${path}`, file);
  }
  if (helm) for (const [path, file] of await helmReleaseFiles(cache)) files.set(path, file);
  return { files, partPaths, images, imageNames };
}

/** kubeadm goes by the tag, and so gives Debian's etcd 3.5 two flags under the names that they have in 3.6. */
async function etcdAdapter() {
  const script = `#!/bin/sh
exec /usr/bin/etcd $(printf '%s\\n' "$@" | sed \\
  -e 's/^--feature-gates=InitialCorruptCheck/--experimental-initial-corrupt-check/' -e 's/^--watch-progress/--experimental-watch-progress/')
`;
  return layerWith({ 'usr/local/bin/etcd': script });
}

async function layerWith(files) {
  const entries = Object.entries(files).map(([path, text]) => ({ path, mode: 0o755, content: payloadOf(text) }));
  return layerOfBytes(await buffer(tarOf(entries).read()));
}

function clearSigned(text) {
  return `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n${text}-----BEGIN PGP SIGNATURE-----\n\nnone\n-----END PGP SIGNATURE-----\n`;
}

/** A multi-platform image, in Docker's format on registry.k8s.io and OCI's on Docker Hub. The other platforms are empty. */
function publish(name, config, layers) {
  const types = name.startsWith('docker.io/') ? OCI : DOCKER;
  const blobOf = (value) => {
    const text = JSON.stringify(value);
    return { text, sha256: sha256(text), size: Buffer.byteLength(text) };
  };
  const describe = (mediaType, blob) => ({ mediaType, digest: `sha256:${blob.sha256}`, size: blob.size });
  const builds = ['386', 'arm', ARCH, 's390x'].map((architecture) => {
    const configBlob = blobOf({ ...config, architecture });
    const manifest = blobOf({
      schemaVersion: 2,
      mediaType: types.manifest,
      config: describe(types.config, configBlob),
      layers: architecture === ARCH ? layers.map((layer) => describe(types.layer, layer)) : [],
    });
    return {
      configBlob,
      manifest,
      entry: { ...describe(types.manifest, manifest), platform: { os: 'linux', architecture } },
    };
  });
  return {
    name,
    root: blobOf({ schemaVersion: 2, mediaType: types.index, manifests: builds.map(({ entry }) => entry) }),
    manifests: builds.map(({ manifest }) => manifest),
    blobs: [...builds.map(({ configBlob }) => configBlob), ...layers],
  };
}
