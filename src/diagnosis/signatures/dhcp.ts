import type { SignatureSpec } from './signature.ts';

const BOOTED = [/NBP file downloaded successfully/, /Succeed to download NBP file/];

/** Messages of dnsmasq, and of firmware and iPXE about its DHCP replies. */
export const DHCP: SignatureSpec[] = [
  {
    code: 'dhcp-unanswered',
    patterns: [/no address range available for DHCP/, /DHCP packet received on \S{1,20} which has no address/],
    cause: 'dnsmasq has no dhcp-range for the network that the request came from',
    fix: 'give that interface an address, and add a dhcp-range in its subnet',
  },
  {
    code: 'dhcp-unanswered',
    patterns: [
      /DHCPDISCOVER\(.{1,120} (?:no address available|no address configured|no leases left|ignored)/,
      /: no free leases/,
    ],
    cause: 'the DHCP range is exhausted, or the server requires a DHCP reservation and this machine has none',
    fix: "widen the DHCP range, or add a DHCP reservation for the machine's MAC address",
    resolvedBy: [/DHCPACK\(\w{1,20}\)/],
  },
  {
    code: 'dhcp-unanswered',
    patterns: [/DHCPOFFER\((?<nic>[\w.-]{1,20})\)/],
    cause: 'a machine keeps requesting an address but accepts no DHCP offer',
    fix: 'make sure that the offers reach the machine and name a boot file for its firmware',
    repeats: 6,
    // A Raspberry Pi's firmware goes from the offer straight to TFTP.
    resolvedBy: [/DHCPREQUEST\(/, /DHCPACK\(/, /dnsmasq-tftp/],
    candidates: [
      {
        cause: 'the offers are dropped by a firewall, DHCP snooping, a relay or a VLAN',
        check: '`tcpdump -ni {nic} port 67` shows offers on the server, but none on a host beside the client',
      },
      { cause: 'no boot file is set for this firmware', check: '`dnsmasq --log-dhcp` logs no boot file name' },
    ],
  },
  {
    code: 'dhcp-unanswered',
    patterns: [/PXE-E61: /, /PXE-E12: /, /Media test failure/, /link-up on net\d.{0,80} (?:failed|Down)/],
    cause: 'the network card used for booting has no link',
    fix: 'check the cable and switch port, or boot from another card',
    resolvedBy: BOOTED,
  },
  {
    code: 'dhcp-unanswered',
    patterns: [
      /No configuration methods succeeded/,
      /(?:Configuring|DHCP) ?\(net\d.{0,200}ipxe\.org\//,
      // The number of "No configuration methods succeeded", from a build without messages.
      /ipxe\.org\/040ee1/,
      /PXE-E16: /,
      /PXE-E18: /,
      /PXE-E52: /,
      /PXE-E55: /,
      /Nothing to boot:/,
      /No boot filename received/,
      /No DHCP or proxyDHCP offers/,
      /DHCPNAK\(.{1,120} wrong server-ID/,
    ],
    cause: 'the machine received no DHCP reply with a boot file name',
    fix: "make sure that the boot server's DHCP replies reach the machine",
    // Firmware reports a silent TFTP server as it does a silent DHCP server.
    effectOf: ['boot-file-unavailable'],
    candidates: [
      {
        cause: 'DHCP requests are lost: another VLAN, no relay, a firewall, or a switch port that comes up slowly',
        check: '`tcpdump -ni INTERFACE port 67` on the boot server shows no requests while the machine boots',
      },
      {
        cause: 'another DHCP server replies without a boot file',
        check: '`nmap --script broadcast-dhcp-discover` on that L2 segment finds another server; if so, use proxy DHCP',
      },
      { cause: 'no boot file is set for this firmware', check: '`dnsmasq --log-dhcp` logs no boot file name' },
    ],
  },
  {
    code: 'config-invalid',
    patterns: [
      /dnsmasq\S{0,12} unknown interface/,
      /is not consistent with netmask/,
      /dnsmasq\S{0,12} bad command line options/,
      /dnsmasq\S{0,12} junk found in command line/,
      /dnsmasq\S{0,12} unknown user or group/,
      /dnsmasq\S{0,12} .{1,120} at line \d+ of /,
    ],
    cause: 'dnsmasq cannot use its configuration',
    fix: 'correct the line, option or interface that the message names; `dnsmasq --test` checks the file',
  },
  {
    code: 'root-needed',
    patterns: [
      /process is missing required capability NET_/,
      /DHCP server socket: (?:Permission denied|Operation not permitted)/,
      /listening socket for [\w .:]{1,50}: (?:Permission denied|Operation not permitted)/,
      /ARP-cache injection failed: Operation not permitted/,
    ],
    cause: 'dnsmasq needs root or network capabilities to serve DHCP',
    fix: 'start dnsmasq as root; a container needs `--cap-add NET_ADMIN --cap-add NET_RAW --network host`',
  },
];
