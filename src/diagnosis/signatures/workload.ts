import { after, NO_RESPONSE, POD_SET_UP } from './phrases.ts';
import type { SignatureSpec } from './signature.ts';

const CALLING = /failed calling (?:admission )?webhook "(?<name>[^"]{1,253})"/;

export const WORKLOAD: SignatureSpec[] = [
  {
    code: 'webhook-unanswered',
    patterns: after(CALLING, /no endpoints available/, /connection refused/),
    cause: 'the webhook {name} has no ready pod',
    fix: "wait for the webhook's pod before applying the objects that it checks, or find out why the pod is not ready",
    effectOf: ['runtime', 'network', 'pod-unschedulable'],
  },
  {
    code: 'webhook-unanswered',
    patterns: after(CALLING, /service "[^"]{1,253}" not found/),
    cause: 'the webhook {name} is still registered, but its Service is gone',
    fix: "reinstall the webhook's chart or operator, or delete its ValidatingWebhookConfiguration or MutatingWebhookConfiguration",
  },
  {
    code: 'webhook-unanswered',
    patterns: after(CALLING, /x509: certificate /),
    cause: 'the API server does not accept the certificate of the webhook {name}',
    fix: "renew the webhook's certificate and the caBundle in its configuration, then restart its pod",
  },
  {
    code: 'webhook-unanswered',
    patterns: [...after(CALLING, ...NO_RESPONSE), CALLING],
    cause: 'the API server gets no response from the webhook {name}',
    fix: "let the control plane reach the webhook's pod on its own port",
    effectOf: ['network'],
    candidates: [
      {
        cause: "a firewall or security group blocks the pod's own port (often 9443 or 8443) from the control plane",
        check: "`kubectl get endpoints -A` shows a webhook port that the nodes' firewall rules do not allow",
      },
      {
        cause: 'the control plane has no route to pods, or sends the call to a proxy',
        check: "`curl -k https://POD_IP:PORT` fails on a control plane, or the API server's NO_PROXY lacks .svc",
      },
      { cause: "the webhook's pod hangs", check: '`kubectl logs POD` for the webhook shows no new lines' },
    ],
  },
  {
    code: 'admission-denied',
    patterns: [
      /admission webhook "[^"]{1,253}" denied the request/,
      /violates PodSecurity /,
      /ValidatingAdmissionPolicy '.{1,500} denied request/,
      /forbidden: (?:exceeded|failed) quota/,
      /unable to validate against any (?:pod security policy|security context constraint)/,
      /usage per (?:Container|Pod) is /,
    ],
    cause: 'a policy or quota of the cluster refuses the object',
    fix: 'change the object as the message asks, or relax that policy or quota for its namespace',
  },
  {
    code: 'reference-missing',
    patterns: [
      /(?:Error|failed for volume "[^"]{1,253}" ?): (?<what>(?:secret|configmap)s? "[^"]{1,253}") not found/,
      /couldn't find (?<what>key \S{1,253} in (?:Secret|ConfigMap) [\w./-]{1,253})/,
      /error looking up (?<what>service account [\w./-]{1,253})/,
      /The (?<what>configmap "[^"]{1,253}") does not exist/,
      // A new API server misses its own for a moment.
      /(?<what>namespaces "(?!kube-|default")[^"]{1,253}") not found/,
    ],
    cause: '{what} does not exist',
    fix: 'create the missing object in the same namespace, or correct the name',
  },
  {
    code: 'volume-unmounted',
    patterns: [
      /Multi-Attach error for volume/,
      /AttachVolume\.Attach failed/,
      /MountVolume\.\w{1,20} failed for volume "(?!kube-api-access|kube-proxy)/,
      /Unable to (?:attach or )?mount volumes/,
    ],
    cause: "a pod's volume cannot be attached or mounted",
    fix: 'detach the volume from the node that holds it, or give this node the driver, client or path that the message names',
    isGeneral: true,
    mayBeTransient: true,
    effectOf: ['cloud', 'reference-missing', 'claim-unbound'],
    resolvedBy: POD_SET_UP,
  },
  {
    code: 'container-not-started',
    layer: 'workload',
    patterns: [/container has runAsNonRoot and image /],
    cause: 'the pod sets runAsNonRoot, but its image runs as root or as a non-numeric user',
    fix: "set runAsUser in the pod's securityContext",
  },
  {
    code: 'namespace-terminating',
    patterns: [/in namespace (?<name>[\w-]{1,63}) because it is being terminated/],
    cause: 'the namespace {name} is still being deleted',
    fix: 'wait for the deletion; if it hangs, `kubectl describe namespace {name}` shows what blocks it',
  },
  {
    code: 'api-extension-down',
    patterns: [/unable to retrieve the complete list of server APIs: (?<api>[\w./-]{1,200})/],
    cause: 'the aggregated API {api} does not respond',
    fix: 'find the APIService with `kubectl get apiservices`, then repair its pod or delete it',
  },
];
