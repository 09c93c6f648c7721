"""The shipped manifests, rendered by the real kubectl and helm."""

import subprocess

import yaml

from tests.support.programs import REPOSITORY, program

MANIFESTS = REPOSITORY / "manifests"


class RenderFailure(Exception):
    pass


class Rendered(list):
    def all(self, kind):
        return [each for each in self if each["kind"] == kind]

    def one(self, kind):
        (found,) = self.all(kind)
        return found

    @property
    def pod(self):
        """The pod template of the CronJob or Deployment."""
        (workload,) = self.all("CronJob") + self.all("Deployment")
        return workload["spec"].get("jobTemplate", workload)["spec"]["template"]

    @property
    def container(self):
        return self.pod["spec"]["containers"][0]

    def arguments(self, folder):
        """The container's own, with the policy's volume mounted in `folder` instead."""
        mount = self.container["volumeMounts"][0]
        volume = next(each for each in self.pod["spec"]["volumes"] if each["name"] == mount["name"])
        config_map = self.one("ConfigMap")
        assert volume["configMap"]["name"] == config_map["metadata"]["name"]
        assert self.container["command"] == ["/bin/descheduler"]
        for name, text in config_map["data"].items():
            (folder / name).write_text(text)
        return [argument.replace(mount["mountPath"], str(folder)) for argument in self.container["args"]]


def kustomize(folder="."):
    return _render([program("kubectl"), "kustomize", MANIFESTS / folder])


def helm(values=None, *, release="descheduler", namespace="kube-system"):
    command = [program("helm"), "template", release, MANIFESTS / "chart", "--namespace", namespace, "--values", "-"]
    return _render(command, yaml.safe_dump(values or {}))


def _render(command, stdin=""):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise RenderFailure(done.stderr)
    return Rendered(filter(None, yaml.safe_load_all(done.stdout)))
