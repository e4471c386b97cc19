"""The pod of `propose --watch`, which only the chart installs. It adds the user's values."""

from steppin.cluster.installation import PROBE_PORT
from steppin.install.workload import probe
from steppin.kube.resources import Json

_TOKEN_FOLDER = "/etc/steppin/forge"
# The helper reads the token from its file, so it is in no URL or argument. Each start clones anew,
# since a kill may have left one of Git's locks behind.
_START = """\
helper='!f() { echo username=x-access-token; echo "password=$(cat "$STEPPIN_FORGE_TOKEN_FILE")"; }; f'
rm -rf clone
git -c "credential.$REPOSITORY.helper=$helper" clone --quiet --no-checkout -- "$REPOSITORY" clone
cd clone
exec steppin propose --watch --output=json "$@"
"""  # noqa: E501


def proposer_container() -> Json:
    return {
        "name": "propose",
        "workingDir": "/tmp",
        "command": ["sh", "-ec", _START, "propose"],
        "args": [f"--probe-port={PROBE_PORT}"],
        "env": [{"name": "STEPPIN_FORGE_TOKEN_FILE", "value": f"{_TOKEN_FOLDER}/token"}],
        "ports": [{"name": "metrics", "containerPort": PROBE_PORT}],
        # Nothing answers until the clone is made.
        "startupProbe": probe("/healthz", period=5, failures=180),
        "livenessProbe": probe("/healthz", period=30, failures=4),
        "readinessProbe": probe("/readyz", period=10, failures=3),
        "volumeMounts": [
            {"name": "tmp", "mountPath": "/tmp"},
            {"name": "token", "mountPath": _TOKEN_FOLDER, "readOnly": True},
        ],
    }
