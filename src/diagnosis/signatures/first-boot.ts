import type { SignatureSpec } from './signature.ts';

/** From the start of the kernel to a configured system. */
export const FIRST_BOOT: SignatureSpec[] = [
  {
    code: 'boot-root-missing',
    patterns: [
      /Unable to mount root fs/,
      /Cannot open root device/,
      /\/dev\/root:? [Cc]an't open blockdev/,
      /No filesystem could mount root/,
      // Some kernels say "Decoding failed" of the padding after an LZ4 archive, and boot.
      /Initramfs unpacking failed(?!: Decoding failed)/,
      /Failed to (?:open|load) initrd/,
      /No working init found/,
    ],
    cause: 'the kernel started without a usable initramfs or root file system',
    fix: 'correct the kernel and initrd lines of the boot profile',
    candidates: [
      {
        cause: 'the machine boots by UEFI, and the kernel line lacks an initrd= argument that names the initramfs',
        check: '`curl` of the boot script shows no initrd=NAME on the kernel line that matches the initrd line',
      },
      { cause: "the initramfs is truncated or another release's", check: 'its `sha256sum` is not the published one' },
      {
        cause: 'there is too little memory to unpack the initramfs, or root= is wrong',
        check: 'the console shows "Initramfs unpacking failed" or "Cannot open root device" above the panic',
      },
    ],
  },
  {
    code: 'boot-root-missing',
    patterns: [
      /Gave up waiting for root /,
      /dracut-initqueue:? timeout/,
      /Unable to find a (?:live|medium containing a live) file system/,
    ],
    cause: 'the initramfs started but did not find the root file system or installer image',
    fix: "correct the kernel's arguments, or use an initramfs with this machine's drivers",
    candidates: [
      {
        cause: 'root= or inst.repo= names a wrong disk or URL',
        check: 'in the emergency shell, `cat /proc/cmdline` names a wrong URL, or a disk that `blkid` does not list',
      },
      { cause: 'the network did not come up', check: '`ip address` on the console shows no IP; boot with ip=dhcp' },
      { cause: 'a disk or NIC has no driver', check: '`ls /sys/block /sys/class/net` on the console lacks the device' },
    ],
  },
  {
    code: 'boot-root-missing',
    patterns: [/No rootfs image found/, /unpack image specified by coreos\.live\.rootfs_url/],
    cause: 'the CoreOS rootfs image is not set, cannot be fetched, or is from another release than the initramfs',
    fix: "set coreos.live.rootfs_url on the kernel line to that release's image, and `curl` it from that network",
  },
  {
    code: 'boot-config-failed',
    patterns: [
      /Ignition failed: /,
      /Failed to start Ignition/,
      /failed to (?:fetch|acquire) config: /,
      /Failed to run module scripts.user/,
    ],
    cause: 'Ignition or cloud-init could not fetch or apply its configuration',
    fix: "fetch the configuration's URL from that network and validate it; earlier console lines name the failed step",
    isGeneral: true,
  },
];
