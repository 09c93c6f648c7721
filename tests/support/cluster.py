"""What a live test holds: a control plane with kubelets, the real command, and a way to empty it all again."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from tests.support.client import ApiFailure, Client, wait_for
from tests.support.kubelet import is_ready, workload_of
from tests.support.programs import DESCHEDULER

_API_SERVERS_OWN = {"FlowSchema", "PriorityLevelConfiguration", "IPAddress", "ServiceCIDR", "ComponentStatus"}
# Whatever could refuse a deletion goes first, then whatever could create more pods.
_DELETED_FIRST = (
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "Namespace",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "ReplicaSet",
    "ReplicationController",
    "Pod",
)


class Command:
    """A `descheduler` process. Its output can be read while it runs."""

    def __init__(self, arguments, environment, folder):
        self._folder = Path(tempfile.mkdtemp(dir=folder))
        with (self._folder / "out").open("w") as out, (self._folder / "err").open("w") as err:
            self.process = subprocess.Popen(
                [DESCHEDULER, *map(str, arguments)], env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

    @property
    def stdout(self):
        return (self._folder / "out").read_text()

    @property
    def stderr(self):
        return (self._folder / "err").read_text()

    @property
    def returncode(self):
        return self.process.poll()

    @property
    def json(self):
        return json.loads(self.stdout)

    def wait(self, status=0, timeout=120):
        """Checks the exit status, unless `status` is None."""
        wait_for(lambda: self.returncode is not None, "the command to end", timeout)
        assert status in (None, self.returncode), f"exit status {self.returncode}\n{self.stderr}\n{self.stdout}"
        assert "Traceback" not in self.stderr, self.stderr
        return self


class Cluster(Client):
    wait_for = staticmethod(wait_for)

    def __init__(self, plane, kubelets):
        super().__init__(plane.server, plane.ca_file, plane.harness_token)
        self.plane = plane
        self.kubelets = kubelets
        self.kubeconfig = plane.kubeconfig
        self._commands = []
        self._audited = 0
        self._built_in = {_identity(resource, item) for resource, item in self._everything()}

    def pods(self, workload=None, namespace=None):
        """Those that are not terminating."""
        return [
            pod
            for pod in self.list("Pod", namespace)
            if workload in (None, workload_of(pod)) and not pod["metadata"].get("deletionTimestamp")
        ]

    def placement(self, workload=None, namespace=None):
        """Node name to number of pods, with unbound pods under None."""
        return dict(Counter(pod["spec"].get("nodeName") for pod in self.pods(workload, namespace)))

    def wait_ready(self, workload, count, namespace=None):
        """Until exactly that many of the workload's pods (all pods, for None) are Ready. Returns them."""

        def ready():
            return [pod for pod in self.pods(workload, namespace) if is_ready(pod)]

        wait_for(lambda: len(ready()) == count, f"{count} ready pods of {workload}")
        return ready()

    @property
    def evicted(self):
        """The pods that went through the Eviction API, in order, as they were at that moment."""
        return self.kubelets.evicted()

    @property
    def evicted_names(self):
        return [pod["metadata"]["name"] for pod in self.evicted]

    def fewest_ready(self, workload, namespace="default"):
        """The lowest that its number of ready pods has dropped to, or the present number if it never dropped."""
        return self.kubelets.fewest_ready(workload, namespace)

    def requests(self):
        """The audit events of all that the product asked of the API server."""
        return self.plane.audit()[self._audited :]

    def forget(self):
        """Starts `evicted`, `fewest_ready` and `requests` afresh."""
        self.kubelets.catch_up()
        self.kubelets.forget()
        self._audited = len(self.plane.audit())

    def policy_file(self, policy):
        """Takes a path, YAML text, or a dict, which may leave out `apiVersion` and `kind`."""
        if isinstance(policy, Path):
            return policy
        if isinstance(policy, dict):
            policy = yaml.safe_dump({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy"} | policy)
        path = Path(tempfile.mkdtemp(dir=self.plane.folder)) / "policy.yaml"
        path.write_text(policy)
        return path

    def start(self, *arguments, policy=None, kubeconfig=None, env=None):
        """Starts `descheduler` with $KUBECONFIG set. It is killed at the end of the test."""
        if policy is not None:
            arguments = (*arguments, "--policy-config-file", self.policy_file(policy))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("KUBERNETES_", "DESCHEDULER_"))}
        environment = inherited | {"KUBECONFIG": str(kubeconfig or self.kubeconfig)} | (env or {})
        self._commands.append(Command(arguments, environment, self.plane.folder))
        return self._commands[-1]

    def descheduler(self, *arguments, status=0, timeout=120, **options):
        """Runs to the end: `cluster.descheduler("run", "--output", "json", policy={...}).json`."""
        return self.start(*arguments, **options).wait(status, timeout)

    def empty(self):
        while self._commands:
            command = self._commands.pop()
            command.process.kill()
            command.process.wait()
        if not self.plane.scheduler_is_default:
            self.plane.restart_scheduler()
        self.plane.check_running()
        wait_for(lambda: not self._sweep(), "the cluster to be empty", timeout=300)
        self.forget()
        self.kubelets.reset()

    def _everything(self):
        def order(resource):
            return _DELETED_FIRST.index(resource.kind) if resource.kind in _DELETED_FIRST else len(_DELETED_FIRST)

        for resource in sorted(self.discover(), key=order):
            if {"list", "delete"} <= set(resource.verbs) and resource.kind not in _API_SERVERS_OWN:
                with _unless_gone():
                    yield from ((resource, item) for item in self.request("GET", resource.path())["items"])

    def _sweep(self):
        """Deletes what tests made, and says whether there was any. No controller here would do it for us."""
        found, namespaces = False, []
        for resource, item in self._everything():
            metadata = item["metadata"]
            if _identity(resource, item) in self._built_in or _is_managed_by_api_server(metadata):
                continue
            found = True
            path = resource.path(metadata.get("namespace"), metadata["name"])
            with _unless_gone():
                if metadata.get("finalizers") and resource.kind != "CustomResourceDefinition":
                    self.request("PATCH", path, {"metadata": {"finalizers": None}})
                self.request("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})
            if resource.kind == "Namespace":
                namespaces.append(path)
        for path in namespaces:
            with _unless_gone():
                self.request("PUT", f"{path}/finalize", self.request("GET", path) | {"spec": {"finalizers": []}})
        return found


def _identity(resource, item):
    return resource.kind, item["metadata"].get("namespace"), item["metadata"]["name"]


def _is_managed_by_api_server(metadata):
    return bool(
        {"apiserver.kubernetes.io/identity", "kube-aggregator.kubernetes.io/automanaged"}
        & set(metadata.get("labels", ()))
    )


@contextlib.contextmanager
def _unless_gone():
    try:
        yield
    except ApiFailure as failure:
        if failure.status not in (404, 409, 429, 503):  # the last two: a CRD that is coming or going
            raise
