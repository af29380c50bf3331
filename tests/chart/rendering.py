"""Checks what the chart renders, and what it refuses. tests/lint runs this."""

import re
import shutil
import subprocess
import tomllib
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

import kubernetes_validate
import yaml
from helm import CHART, ROOT, TOOLS, VALUES, Refused, by_name, given, helm, pod_of, render

# kubernetes-validate has no schemas for these.
OF_OPERATORS = {"Certificate", "PodMonitor", "PrometheusRule"}

MISTAKES = {
    "image.repository=": "set image.repository",
    "image.repository=example.com:5000/virga:1": "put that in image.tag",
    "bucket.url=streams": "set bucket.url to s3://NAME",
    "bucket.endpoint=minio:9000": "must begin with http://",
    "metadata.url=postgres://db": "'url' not allowed",
    "metadata.urlSecret.name=": "set metadata.urlSecret.name",
    "zones=null": "name at least one zone",
    "zones.a.name=us east": "as on the nodes' label",
    "zones.b.name=us-east-1a": "zones.a and zones.b are both us-east-1a",
    "zones.West.name=west": 'a Service named "virga-West"',
    f"name={'n' * 62}": "up to 63",
    "zones.a.advertise=kafka.example.com": "as HOST:PORT",
    "zones.a.advertise=k:1,zones.c.advertise=k:1": "advertise the same address",
    "zones.a.agents.replica=1": "'replica' not allowed",
    "allowedHosts={https://console}": "without a scheme or a port",
    "serviceAccount.create=false": "set serviceAccount.name",
    "agents.replicas=3": "agents.replicas would do nothing",
    "agents.autoscaling.enabled=false": "so set agents.replicas",
    "zones.b.agents.autoscaling.maxReplicas=1": "in zones.b, agents.autoscaling.minReplicas (2) is above",
    "agents.resources.requests.cpu=null": "autoscaling needs agents.resources.requests.cpu",
    "agents.resources.limits.memory=1024Mi": "settings.memory (1GiB) leaves nothing",
    "settings.cache-size=13GB": "must be below agents.cache.volumeSize (12Gi)",
    "settings.memory=plenty": "plenty is no size",
    "settings.cacheSize=1GiB": "such as cache-size",
    "settings.bucket=s3://other": "set bucket.url",
    "settings.drain-time=1m": "in whole seconds",
    "settings.http-security-protocol=https": "must be PLAINTEXT, SSL",
    "settings.http-security-protocol=SSL": "needs TLS",
    "tls.enabled=true": "'enabled' not allowed",
    "tls.clientCaSecret.name=ca": "tls.clientCaSecret needs TLS",
    "tls.secret=t,tls.clientCaSecret.name=ca,sasl.enabled=true": "set only one of",
    "sasl.enabled=true": "set sasl.passwordSecret.name",
    "sasl.passwordSecret.name=admin": "set sasl.enabled=true",
    "monitoring.scrape.enabled=true,tls.secret=t": "set monitoring.scrape.caSecret.name",
    "monitoring.scrape.enabled=true,sasl.enabled=true,sasl.firstUser=": "set monitoring.scrape.loginSecret",
    "monitoring.scrape.enabled=true,tls.issuer.name=i,tls.clientCaSecret.name=c": "scrape.certificateSecret",
}


def comparable(value):
    """Without what only the chart writes out: its release's label, and defaults of Kubernetes."""
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if not isinstance(value, dict):
        return value
    left_out = [("app.kubernetes.io/instance", "virga"), ("scheme", "HTTP"), ("type", "ClusterIP")]
    left_out.append(("imagePullPolicy", "IfNotPresent"))
    return {key: comparable(item) for key, item in value.items() if (key, item) not in left_out}


def take_settings(deployment):
    """Removes how a pod gets its settings, in which the two ways of deploying differ, and gives their values."""
    pod = pod_of(deployment)
    agent = pod["spec"]["containers"][0]
    file = tomllib.loads(pod["metadata"].pop("annotations", {}).get("virga/settings", ""))
    agent.pop("envFrom", None)
    for owner, field in [(agent, "volumeMounts"), (pod["spec"], "volumes")]:
        owner[field] = sorted((it for it in owner[field] if it["name"] != "settings"), key=lambda it: it["name"])
    for volume in pod["spec"]["volumes"]:
        volume.get("secret", {}).pop("items", None)
    variables = {it["name"]: it.get("value") or it["valueFrom"] for it in agent.pop("env")}
    return {f"VIRGA_{key.upper().replace('-', '_')}": value for key, value in file.items()} | variables


def kustomized(has_tls):
    with TemporaryDirectory() as copy:
        shutil.copytree(ROOT / "deploy/kubernetes", copy, dirs_exist_ok=True)
        if has_tls:
            file = Path(copy, "kustomization.yaml")
            file.write_text(file.read_text().replace("# components:", "components:"))
        return by_name(subprocess.check_output([TOOLS / "containers/bin/kustomize", "build", copy], env={}))


class Rendering(unittest.TestCase):
    maxDiff = None

    def test_every_set_of_values_is_clean_and_fits_the_schemas(self):
        for values in sorted(file.stem for file in VALUES.iterdir()):
            with self.subTest(values):
                helm("lint", "--strict", CHART, *given(values))
                for it in render(values).values():
                    if it["kind"] not in OF_OPERATORS:
                        kubernetes_validate.validate(it, "1.33", strict=True)

    def test_it_agrees_with_the_manifests(self):
        for flags in [[], ["--set", "tls.secret=virga-tls"]]:
            ours, theirs = render("usual", *flags), kustomized(has_tls=bool(flags))
            shared = theirs.pop(next(name for name in theirs if name.startswith("ConfigMap/")))["data"]
            self.assertEqual(ours.keys(), theirs.keys())
            for name, it in ours.items():
                if it["kind"] == "Deployment":
                    wanted = shared | take_settings(theirs[name])
                    wanted["VIRGA_ZONE"] = pod_of(theirs[name])["metadata"]["labels"]["topology.kubernetes.io/zone"]
                    # The chart knows the Services' names, and so needs no wildcards.
                    del wanted["VIRGA_HTTP_ALLOWED_HOSTS"]
                    settings = take_settings(it)
                    self.assertEqual({key: settings.get(key) for key in wanted}, wanted, name)
                for either in (it, theirs[name]):
                    either["metadata"].pop("labels", None)
                self.assertEqual(comparable(it), theirs[name], name)

    def test_a_zone_can_differ_from_the_others(self):
        objects = render("tuned")
        a, b, c = (objects[f"Deployment/streams-{key}"] for key in "abc")
        self.assertEqual([it["spec"].get("replicas") for it in (a, b, c)], [None, 0, None])
        scalers = {name: it["spec"]["maxReplicas"] for name, it in objects.items() if name.startswith("Horizontal")}
        self.assertEqual(scalers, {"HorizontalPodAutoscaler/streams-a": 12, "HorizontalPodAutoscaler/streams-c": 4})
        a, c = pod_of(a)["spec"], pod_of(c)["spec"]
        self.assertEqual(a["nodeSelector"], {"pool": "brokers", "topology.kubernetes.io/zone": "us-east-1a"})
        self.assertEqual(a["terminationGracePeriodSeconds"], 42)
        self.assertEqual(["ephemeral" in it["volumes"][0] for it in (a, c)], [False, True])
        self.assertEqual([it["securityContext"].get("fsGroup") for it in (a, c)], [None, 65532])

    def test_agents_can_run_on_nodes_without_a_zone(self):
        self.assertNotIn("nodeSelector", pod_of(render("usual", "--set", "zoneLabel=")["Deployment/virga-a"])["spec"])

    def test_two_releases_share_no_name_and_no_pod(self):
        one, other = (render("certificates", release=name) for name in ("orders", "logs"))
        self.assertFalse(one.keys() & other.keys())
        selector = one["Service/orders-virga"]["spec"]["selector"].items()
        self.assertTrue(selector <= pod_of(one["Deployment/orders-virga-a"])["metadata"]["labels"].items())
        self.assertFalse(selector <= pod_of(other["Deployment/logs-virga-a"])["metadata"]["labels"].items())

    def test_a_package_has_the_version_the_alerts_and_the_dashboard(self):
        version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
        with TemporaryDirectory() as folder:
            helm("package", CHART, "--destination", folder)
            objects = render("certificates", chart=Path(folder, f"virga-{version}.tgz"))
        image = pod_of(objects["Deployment/virga-a"])["spec"]["containers"][0]["image"]
        self.assertEqual(image, f"registry.example.com/virga:{version}")
        shared = ROOT / "deploy/monitoring"
        self.assertEqual(objects["PrometheusRule/virga"]["spec"], yaml.safe_load((shared / "alerts.yaml").read_text()))
        self.assertEqual(objects["ConfigMap/virga"]["data"]["virga.json"], (shared / "dashboard.json").read_text())

    def test_the_manuals_examples_render(self):
        first, *more = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/kubernetes.md").read_text(), re.DOTALL)
        with TemporaryDirectory() as folder:
            flags = ["--kube-version", "1.31.0"]
            for index, example in enumerate([first, *more]):
                Path(folder, str(index)).write_text(example)
                flags += ["--values", Path(folder, str(index))]
                self.assertIn("Deployment/virga-a", by_name(helm("template", "virga", CHART, *flags)))

    def test_a_mistake_is_explained(self):
        for mistake, explanation in MISTAKES.items():
            with self.subTest(mistake), self.assertRaisesRegex(Refused, re.escape(explanation)):
                render("usual", "--set", mistake)


unittest.main()
