"""Helm, and a stand-in for the kubelet that would run its hook."""

import os
from datetime import UTC, datetime

from steppin.core.model import timestamp
from steppin.kube.resources import Resource
from steppin.sandbox.waiting import eventually
from tests.support.commands import steppin_in_thread

HELM = os.environ.get("HELM_BINARY", "helm")
"""Set it to run the chart's tests on another version."""
JOBS = Resource("batch", "v1", "jobs", "Job")


async def run_the_hook(sandbox, namespace):
    """Runs the next Job's command under its service account, and gives what it printed."""

    async def waiting():
        return [job for job in await sandbox.client.list(JOBS, namespace) if not job["status"]]

    (job,) = await eventually(waiting)
    pod = job["spec"]["template"]["spec"]
    kubeconfig = await sandbox.control_plane.kubeconfig_for(namespace, pod["serviceAccountName"])
    arguments = pod["containers"][0]["args"]
    result = await steppin_in_thread(*arguments, "--kubeconfig", kubeconfig, code=None)

    now = timestamp(datetime.now(UTC))
    if result.exit_code:
        status, conditions = {"failed": 1}, ("FailureTarget", "Failed")
    else:
        status, conditions = {"completionTime": now}, ("SuccessCriteriaMet", "Complete")
        if (await sandbox.client.request("GET", "/version"))["minor"] == "30":
            conditions = ("Complete",)  # It refuses the first, which later versions demand.
    status |= {"startTime": now, "conditions": [{"type": c, "status": "True"} for c in conditions]}
    name = job["metadata"]["name"]
    await sandbox.client.patch(JOBS, namespace, name, {"status": status}, subresource="status")
    return result.output
