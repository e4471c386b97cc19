"""The fields of a pod template, and the value of each that is the same as leaving it out.

`name:Kind` holds a kind, or a list of them. `name=value` has that default. For `name!`, false, 0
and "" are values of their own; for any other they mean absent. A test compares this with the API
server's own description.
"""

import json
from dataclasses import dataclass

QUANTITY, QUANTITIES, STRINGS, UNLISTED = "Quantity", "Quantities", "Strings", "Unlisted"
"""`Strings` maps the user's keys to text. `Unlisted` is a rare kind whose fields all count."""

_PROCESS = (
    "appArmorProfile:Profile runAsGroup! runAsNonRoot! runAsUser! seLinuxOptions:SELinux "
    "seccompProfile:Profile windowsOptions:Windows"
)
_ACTIONS = "exec:Exec httpGet:HTTPGet tcpSocket:TCPSocket"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_DISK = "readOnly secretRef:Name"

_KINDS = {
    "Template": "metadata:Metadata spec:Pod",
    "Metadata": "annotations:Strings labels:Strings",
    "Pod": """activeDeadlineSeconds! affinity:Affinity automountServiceAccountToken!
        containers:Container dnsConfig:DNS dnsPolicy="ClusterFirst" enableServiceLinks!
        ephemeralContainers:Unlisted hostAliases:HostAlias hostIPC hostNetwork hostPID hostUsers!
        hostname hostnameOverride imagePullSecrets:Name initContainers:Container nodeName
        nodeSelector:Strings os:Name overhead:Quantities preemptionPolicy priority!
        priorityClassName readinessGates:ReadinessGate resourceClaims:PodClaim resources:Resources
        restartPolicy="Always" runtimeClassName schedulerName="default-scheduler"
        schedulingGates:Name securityContext:PodSecurity serviceAccount serviceAccountName
        setHostnameAsFQDN! shareProcessNamespace! subdomain terminationGracePeriodSeconds!=30
        tolerations:Toleration topologySpreadConstraints:Spread volumes:Volume""",
    "Name": "name",
    "NameValue": "name value",
    "DNS": "nameservers options:NameValue searches",
    "HostAlias": "hostnames ip",
    "ReadinessGate": "conditionType",
    "PodClaim": "name resourceClaimName resourceClaimTemplateName",
    # Scheduling.
    "Affinity": "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity",
    "NodeAffinity": f"{_PREFERRED}:WeightedNodeTerm {_REQUIRED}:NodeTerms",
    "WeightedNodeTerm": "preference:NodeTerm weight",
    "NodeTerms": "nodeSelectorTerms:NodeTerm",
    "NodeTerm": "matchExpressions:Requirement matchFields:Requirement",
    "PodAffinity": f"{_PREFERRED}:WeightedPodTerm {_REQUIRED}:PodTerm",
    "WeightedPodTerm": "podAffinityTerm:PodTerm weight",
    "PodTerm": """labelSelector!:Selector matchLabelKeys mismatchLabelKeys
        namespaceSelector!:Selector namespaces topologyKey""",
    "Selector": "matchExpressions:Requirement matchLabels:Strings",
    "Requirement": "key operator values",
    "Toleration": "effect key operator tolerationSeconds! value",
    "Spread": """labelSelector!:Selector matchLabelKeys maxSkew minDomains nodeAffinityPolicy
        nodeTaintsPolicy topologyKey whenUnsatisfiable""",
    # Containers.
    "Container": """args command env:Env envFrom:EnvFrom image imagePullPolicy lifecycle:Lifecycle
        livenessProbe:Probe name ports:Port readinessProbe:Probe resizePolicy:Resize
        resources:Resources restartPolicy restartPolicyRules:Unlisted securityContext:Security
        startupProbe:Probe stdin stdinOnce terminationMessagePath="/dev/termination-log"
        terminationMessagePolicy="File" tty volumeDevices:Device volumeMounts:Mount workingDir""",
    "Env": "name value valueFrom:EnvSource",
    "EnvSource": """configMapKeyRef:Key fieldRef:FieldRef fileKeyRef:Unlisted
        resourceFieldRef:ResourceRef secretKeyRef:Key""",
    "Key": "key name optional",
    "FieldRef": 'apiVersion="v1" fieldPath',
    "ResourceRef": 'containerName divisor:Quantity="0" resource',
    "EnvFrom": "configMapRef:OptionalName prefix secretRef:OptionalName",
    "OptionalName": "name optional",
    "Lifecycle": "postStart:Hook preStop:Hook stopSignal",
    "Hook": f"{_ACTIONS} sleep:Unlisted",
    "Probe": f"""{_ACTIONS} failureThreshold=3 grpc:GRPC initialDelaySeconds periodSeconds=10
        successThreshold=1 terminationGracePeriodSeconds timeoutSeconds=1""",
    "Exec": "command",
    "HTTPGet": 'host httpHeaders:NameValue path="/" port scheme="HTTP"',
    "TCPSocket": "host port",
    "GRPC": "port service",
    "Port": 'containerPort hostIP hostPort name protocol="TCP"',
    "Resize": "resourceName restartPolicy",
    "Resources": "claims:Unlisted limits:Quantities requests:Quantities",
    "Device": "devicePath name",
    "Mount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
    # Security.
    "PodSecurity": f"""{_PROCESS} fsGroup! fsGroupChangePolicy seLinuxChangePolicy
        supplementalGroups supplementalGroupsPolicy sysctls:NameValue""",
    "Security": f"""{_PROCESS} allowPrivilegeEscalation! capabilities:Capabilities privileged!
        procMount readOnlyRootFilesystem!""",
    "Profile": "localhostProfile type",
    "Capabilities": "add drop",
    "SELinux": "level role type user",
    "Windows": "gmsaCredentialSpec gmsaCredentialSpecName hostProcess! runAsUserName",
    # Volumes. One with no source is an emptyDir.
    "Volume": """awsElasticBlockStore:Unlisted azureDisk:AzureDisk azureFile:Unlisted
        cephfs:Unlisted cinder:Unlisted configMap:ConfigMap csi:CSI downwardAPI:DownwardAPI
        emptyDir:EmptyDir ephemeral:Ephemeral fc:Unlisted flexVolume:Unlisted flocker:Unlisted
        gcePersistentDisk:Unlisted gitRepo:Unlisted glusterfs:Unlisted hostPath:HostPath
        image:Image iscsi:ISCSI name nfs:NFS persistentVolumeClaim:Claim
        photonPersistentDisk:Unlisted portworxVolume:Unlisted projected:Projected
        quobyte:Unlisted rbd:RBD scaleIO:ScaleIO secret:Secret storageos:Unlisted
        vsphereVolume:Unlisted""",
    "ConfigMap": "defaultMode!=420 items:KeyToPath name optional",
    "Secret": "defaultMode!=420 items:KeyToPath optional secretName",
    "KeyToPath": "key mode! path",
    "CSI": "driver fsType nodePublishSecretRef:Name readOnly volumeAttributes:Strings",
    "DownwardAPI": "defaultMode!=420 items:DownwardFile",
    "DownwardFile": "fieldRef:FieldRef mode! path resourceFieldRef:ResourceRef",
    "EmptyDir": "medium sizeLimit:Quantity",
    "Ephemeral": "volumeClaimTemplate:ClaimTemplate",
    "ClaimTemplate": "metadata:Metadata spec:ClaimSpec",
    "ClaimSpec": """accessModes dataSource:Unlisted dataSourceRef:Unlisted resources:Storage
        selector:Selector storageClassName! volumeAttributesClassName volumeMode="Filesystem"
        volumeName""",
    "Storage": "limits:Quantities requests:Quantities",
    "HostPath": "path type",
    "Image": "pullPolicy reference",
    "NFS": "path readOnly server",
    "Claim": "claimName readOnly",
    "Projected": "defaultMode!=420 sources:Projection",
    "Projection": """clusterTrustBundle:Unlisted configMap:ProjectedKeys downwardAPI:ProjectedFiles
        podCertificate:Unlisted secret:ProjectedKeys serviceAccountToken:Token""",
    "ProjectedKeys": "items:KeyToPath name optional",
    "ProjectedFiles": "items:DownwardFile",
    "Token": "audience expirationSeconds=3600 path",
    "AzureDisk": 'cachingMode="ReadWrite" diskName diskURI fsType="ext4" kind="Shared" readOnly',
    "ISCSI": f"""{_DISK} chapAuthDiscovery chapAuthSession fsType initiatorName iqn
        iscsiInterface="default" lun portals targetPortal""",
    "RBD": f'{_DISK} fsType image keyring="/etc/ceph/keyring" monitors pool="rbd" user="admin"',
    "ScaleIO": f"""{_DISK} fsType="xfs" gateway protectionDomain sslEnabled
        storageMode="ThinProvisioned" storagePool system volumeName""",
}


@dataclass(frozen=True, slots=True)
class PodField:
    kind: str = ""
    default: object = None
    empty_counts: bool = False


def _field(entry: str) -> tuple[str, PodField]:
    declared, _, default = entry.partition("=")
    name, _, kind = declared.partition(":")
    return name.rstrip("!"), PodField(kind, json.loads(default or "null"), name.endswith("!"))


FIELDS = {kind: dict(map(_field, entries.split())) for kind, entries in _KINDS.items()}
