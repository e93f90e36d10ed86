import type { SignatureSpec } from './signature.ts';

export const CERTIFICATES: SignatureSpec[] = [
  {
    code: 'clock-skew',
    patterns: [
      /not yet valid: current time (?<now>\S{1,40}) is before (?<start>[\w:.+-]{1,40})/,
      /certificate is not (?:yet valid|valid yet)/,
    ],
    cause: "a certificate is not valid yet: this machine's clock is behind, or the issuer's was ahead",
    fix: 'compare `date -u` on both machines, and enable NTP with `timedatectl set-ntp true`',
  },
  {
    code: 'clock-skew',
    patterns: [
      /prober found high clock drift/,
      /the clock difference against peer/,
      /Signature (?:expired|not yet current): \w{1,20} is (?:now earlier|still later) than/,
      /RequestTimeTooSkewed/,
      /is not valid yet \(invalid for another/,
      /token is not valid yet/i,
      /token used before issued/i,
    ],
    cause: 'the clock skew between two machines is too large',
    fix: 'enable NTP on every machine with `timedatectl set-ntp true`, and compare `date -u`',
  },
  {
    code: 'certificate-expired',
    patterns: [
      /not yet valid: current time \S{1,40} is after (?<end>[\w:.+-]{1,40})/,
      /client certificate (?:in \S{1,200} )?is expired/,
      /certificate has expired(?! or)/,
      /tls: expired certificate/,
    ],
    cause: 'a certificate expired at {end|its end date}, unless the clock is wrong',
    fix: 'check `date -u`; then renew the certificate (`kubeadm certs renew all`), restart what uses it, and fetch a new kubeconfig',
  },
  {
    code: 'certificate-expired',
    patterns: [/certificate has expired or is not yet valid/],
    cause: 'a certificate has expired or is not yet valid, by the clock of the machine that checked it',
    fix: 'correct the clocks, or renew the certificate',
    candidates: [
      { cause: 'the clock of the client or the server is wrong', check: '`date -u` differs between the two' },
      { cause: 'the certificate has expired', check: '`kubeadm certs check-expiration` shows a date in the past' },
    ],
  },
  {
    code: 'certificate-name-missing',
    patterns: [
      /x509: certificate is valid for .{1,1500}?, not (?<name>[\w.:-]{0,252}\w)/,
      /cannot validate certificate for (?<name>\S{1,60}) because it doesn't contain any IP SANs/,
      /not valid for any names, but wanted to match (?<name>[\w.-]{1,253})/,
      /no alternative certificate subject name matches target (?:host name|ipv\d address) '(?<name>[^']{1,253})'/i,
      /tls: "(?<name>[^"]{1,60})" does not match any of DNSNames/,
      /certificate relies on legacy Common Name field/,
    ],
    cause: 'the certificate has no SAN (subject alternative name) for {name|the name in use}',
    fix: "connect by a name in the SANs, or add this name (api.extraNames, or kubeadm's certSANs) and reissue the certificate",
  },
  {
    code: 'certificate-missing',
    patterns: [
      /(?:open|stat) (?<file>\/\S{1,200}(?:\.crt|\.key|\.pem|sa\.pub)): no such file or directory/,
      /unable to read (?:client-cert|client-key|certificate-authority) (?<file>\S{1,200})/,
    ],
    cause: '{file} does not exist',
    fix: 'rerun the step that creates or copies the certificates, and check why it skipped this host',
  },
  {
    code: 'certificate-foreign',
    patterns: [
      /verification (?:error|failure)" while trying to verify candidate authority certificate/,
      /none of the public keys .{1,300} are pinned/,
      /cluster CA found in cluster-info ConfigMap is invalid/i,
      /is not signed by corresponding CA/,
      /has got the wrong CA cert/,
    ],
    cause: 'the certificate is signed by a different CA than expected, as happens when a cluster is recreated',
    fix: "use the current cluster's kubeconfig or join command; on a Launchway node, run `launchway apply` to reissue the certificates",
  },
  {
    code: 'certificate-foreign',
    patterns: [
      /certificate signed by unknown authority/,
      /unable to get local issuer certificate/,
      /self.signed certificate in certificate chain/,
      /SSL certificate problem: self.signed/,
      /tls: unknown certificate authority/,
      /certificate is not trusted/,
    ],
    cause: 'the certificate is signed by a CA that the other side does not trust',
    fix: "find the certificate's issuer, then trust that CA or replace the certificate",
    isGeneral: true,
    candidates: [
      {
        cause: 'the kubeconfig, or a node, is left from an earlier cluster with another CA',
        check: "`sha256sum /etc/kubernetes/pki/ca.crt` differs between nodes, or from the kubeconfig CA's checksum",
      },
      {
        cause: 'a proxy inspects TLS and signs with its own CA, or a different server responds',
        check: '`curl -kv https://ADDRESS` on the client shows an issuer other than your CA',
      },
    ],
  },
  {
    code: 'certificate-rejected',
    patterns: [
      /private key (?:type )?does not match public key/,
      /failed to find any PEM data in/,
      /data does not contain any valid RSA or ECDSA certificates/,
      /unable to parse bytes as PEM block/,
      /x509: malformed /,
    ],
    cause: 'a certificate or key is corrupt, or the two do not match',
    fix: 'inspect the certificate with `openssl x509 -noout -text -in FILE`, and reissue the pair',
  },
  {
    code: 'certificate-rejected',
    patterns: [
      /is not authorized (?:to sign (?:other certificates|for this name)|for an extended key usage)/,
      /x509: cannot verify signature/,
      /too many intermediates for path length constraint/,
      /unhandled critical extension/,
      /issuer name does not match subject from issuing certificate/,
      /certificate specifies an incompatible key usage/,
    ],
    cause: 'the certificate or its CA is not valid for this use',
    fix: 'reissue the certificate with the right server or client key usage, signed with SHA-256 by a CA that may sign it',
  },
  {
    code: 'certificate-rejected',
    patterns: [/remote error: tls: (?:bad certificate|certificate required)/, /client didn't provide a certificate/],
    cause: 'the other side rejected the certificate during the TLS handshake',
    fix: "read the other side's log for the reason",
    isSymptom: true,
    mayBeTransient: true,
  },
  {
    code: 'certificate-missing',
    patterns: [
      /no serving certificate available for the kubelet/,
      /(?::10250|dialing backend).{0,300}tls: internal error/,
    ],
    cause: 'the kubelet has no serving certificate, because its CSR has not been approved',
    fix: 'find the CSR with `kubectl get csr`, and run `kubectl certificate approve NAME`',
    mayBeTransient: true,
  },
  {
    code: 'tls-mismatch',
    patterns: [
      /server gave HTTP response to HTTPS client/,
      /first record does not look like a TLS handshake/,
      /Client sent an HTTP request to an HTTPS server/,
      /tls: oversized record received/,
    ],
    cause: 'one side speaks TLS and the other plain HTTP',
    fix: 'correct the scheme or port in the URL; a proxy URL starts with http://, and an HTTP registry must be configured as such',
  },
];
