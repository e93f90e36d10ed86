import type { SignatureSpec } from './signature.ts';

export const PXE: SignatureSpec[] = [
  {
    code: 'boot-image-unusable',
    patterns: [
      // A shell says the same, after its own name.
      /(?<![\w-]|(?:sh|sudo|\d): )(?<command>iflinkwait|ifconf|ifopen|imgtrust|imgverify|imgextract|console|params|param|ntp|nslookup|vcreate|ping|reboot|poweroff|cpuid|neighbour|shim|isset|iseq|goto|menu|choose|chain|sanboot|certstore|md5sum|sha1sum|pciscan): command not found/,
    ],
    cause: "the machine's iPXE, often an old one in the network card's firmware, lacks the script's command {command}",
    fix: 'have DHCP chainload a current iPXE (undionly.kpxe or ipxe.efi) before it serves the script',
  },
  {
    code: 'boot-file-unavailable',
    // iPXE's codes for HTTP 401 and 403, whose text is the same as for a certificate error.
    patterns: [/ipxe\.org\/(?:02|41)0c61/],
    cause: 'the boot server refuses the request (HTTP 401 or 403)',
    fix: 'serve the boot files without a login, and readable by the web server',
  },
  {
    code: 'boot-image-unusable',
    patterns: [/Operation not supported \(https?:\/\/ipxe\.org/, /Permission denied \(https?:\/\/ipxe\.org/],
    cause: 'this build of iPXE lacks the protocol, or does not trust the certificate or signature',
    fix: 'serve the files over HTTP, or chainload a build with HTTPS and your CA',
  },
  {
    code: 'boot-image-unusable',
    patterns: [
      /Exec format error \(https?:\/\/ipxe\.org/,
      // The numbers of errors that UEFI gave when iPXE had it load or start the file.
      /ipxe\.org\/7f048/,
      /Could not (?:boot|select)(?: image)?: Exec format error/,
      /NBP is too big to fit in free base memory/,
      /Security Violation/,
      /PXE-E79: /,
    ],
    cause: 'the firmware or iPXE cannot run the file that it was given',
    fix: "serve a boot file that matches the machine's firmware and architecture",
    isGeneral: true,
    candidates: [
      {
        cause: 'a BIOS file went to a UEFI machine, or the reverse',
        check: '`dnsmasq --log-dhcp` logs a client architecture that does not match the boot file sent',
      },
      { cause: 'the script lacks #!ipxe, or is an error page', check: '`curl URL | head -1` does not print #!ipxe' },
      { cause: 'Secure Boot refuses an unsigned file', check: '`mokutil --sb-state` or the firmware says enabled' },
    ],
  },
  {
    code: 'boot-file-unavailable',
    patterns: [
      /dnsmasq-tftp\S{0,12} file (?<file>(?!\S{0,200}(?:pxelinux\.cfg\/(?!default)|grub\.cfg-|autoexec\.ipxe|\.lst |revocations|shim_certificate|bootsig\.bin))\S{1,200}) not found/,
      /dnsmasq-tftp\S{0,12} cannot access (?<file>[^\s:]{1,200})/,
      /TFTP directory (?<file>\S{1,200}) inaccessible/,
      /(?<!autoexec\.ipxe\.{3} |Nothing to boot: ?)No such file or directory \(https?:\/\/ipxe\.org/,
      /Could not boot(?: image)?: No such file or directory/,
      /PXE-(?:T01|E3B): .{0,40}File not found/i,
      /PXE-E23: /,
      /PXE-E3C: /,
      /Unable to locate configuration file/,
      /Failed to load (?:ldlinux\.[ce]\d\d|COM32 file)/,
      /No matching (?:group|profile)/,
    ],
    cause: 'the boot server does not have {file|a file or profile for this machine}, or cannot read it',
    fix: "put the file in the TFTP or HTTP root, readable by the server, and check its name and the machine's MAC address",
    // Boot loaders try several names in turn.
    resolvedBy: [/dnsmasq-tftp\S{0,12} sent /, /\.ipxe\.\.\. ok/],
  },
  {
    code: 'boot-file-unavailable',
    patterns: [
      /(?:Connection (?:timed out|reset)|Network unreachable|Input\/output error|DNS name does not exist) \(https?:\/\/ipxe\.org/,
      /PXE-E11: /,
      /PXE-E22: /,
      /NBP filesize is 0 Bytes/i,
      /TFTP read timeout/,
      /TFTP open timeout/,
    ],
    cause: 'the machine has an address but cannot download from the boot server',
    fix: 'make sure that the machine can reach the boot server over TFTP and HTTP',
    // An error that follows may say that the server answered, and lacks the file.
    isGeneral: true,
    candidates: [
      {
        cause: 'the server is down, or a firewall blocks UDP 69 or its HTTP port',
        check: "`curl URL` for a boot file fails from the machine's network",
      },
      {
        cause: 'DHCP names the wrong server, or its name does not resolve',
        check: '`dhcp`, then `config`, in the iPXE shell (Ctrl-B) shows a wrong next-server, filename or DNS server',
      },
    ],
  },
];
