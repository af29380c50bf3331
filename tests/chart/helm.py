"""Renders the chart with the real Helm, which gets no cluster and none of the user's settings."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy/helm"
TOOLS = Path(os.environ["VIRGA_TOOLS"])
VALUES = Path(__file__).resolve().parent / "values"


class Refused(Exception):
    pass


def helm(*arguments):
    with TemporaryDirectory() as home:
        command = [TOOLS / "helm/bin/helm", *arguments]
        done = subprocess.run(command, env={"HOME": home}, capture_output=True, text=True)
    if done.returncode:
        raise Refused(done.stdout + done.stderr)
    return done.stdout


def given(values):
    """The flags for a file of values/, on a version of Kubernetes as EKS writes it."""
    files = ["--values", VALUES / "usual.yaml", "--values", VALUES / f"{values}.yaml"]
    return ["--namespace", "virga", "--kube-version", "v1.33.1-eks-1", *files]


def render(values, *flags, release="virga", chart=CHART):
    return by_name(helm("template", release, chart, *given(values), *flags))


def by_name(manifests):
    """Objects by KIND/NAME."""
    objects = list(filter(None, yaml.load_all(manifests, yaml.CSafeLoader)))
    named = {f"{it['kind']}/{it['metadata']['name']}": it for it in objects}
    assert len(named) == len(objects), "two objects have one name"
    return named


def pod_of(deployment):
    return deployment["spec"]["template"]
