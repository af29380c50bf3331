"""Runs real agents with what the chart renders. `tests/run deploy::chart` runs this, with PostgreSQL and MinIO."""

import base64
import json
import os
import ssl
import subprocess
import unittest
import uuid
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from urllib.parse import urlsplit

from helm import TOOLS, render
from pod import Pod, eventually

DATABASE = os.environ["VIRGA_TEST_POSTGRES"]


class Running(unittest.TestCase):
    def setUp(self):
        password = urlsplit(DATABASE).password
        self.secrets = {
            "virga-metadata": {"url": DATABASE},
            "database": {"uri": DATABASE.replace(f":{password}@", "@"), "password": password},
            "bucket": {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")},
            "admin": {"username": "admin", "password": "a secret"},
        }
        self.secrets["authority"] = self.issue("authority")

    def folder(self):
        return self.enterContext(TemporaryDirectory())

    def file(self, text):
        file = self.enterContext(NamedTemporaryFile("w"))
        print(text, file=file, flush=True)
        return file.name

    def issue(self, subject, names=()):
        """A Secret such as cert-manager makes. Without names, it is the authority's."""
        certificate, key = self.file(""), self.file("")
        command = [Path(os.environ["VIRGA_TEST_POSTGRES_BIN"], "openssl"), "req", "-x509", "-noenc", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={subject}", "-config", os.devnull]
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=keyCertSign"]
        if names:
            authority = self.secrets["authority"]
            command += ["-CA", self.file(authority["tls.crt"]), "-CAkey", self.file(authority["tls.key"])]
            extensions = ["subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
        command += [word for extension in extensions for word in ("-addext", extension)]
        subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
        secret = {"tls.crt": Path(certificate).read_text(), "tls.key": Path(key).read_text()}
        return secret | {"ca.crt": self.secrets.get("authority", secret)["tls.crt"]}

    def install(self, values, *more):
        """Renders a cluster of its own, on the tests' servers."""
        name = f"chart-{uuid.uuid4().hex}"
        ours = [f"bucket.url=s3://{name}", f"bucket.endpoint={os.environ['VIRGA_TEST_S3']}"]
        ours += ["bucket.credentialsSecret=bucket", "settings.create-bucket=true", f"settings.metadata-schema={name}"]
        self.objects = render(values, "--set", ",".join([*ours, *more]))

    def pod(self, name):
        return Pod(self.objects[f"Deployment/{name}"], self.secrets, self.folder())

    def start(self, name):
        pod = self.enterContext(self.pod(name))
        pod.await_probes()
        return pod

    def prometheus(self):
        """How the PodMonitor says to call a pod, as arguments of `Pod.get`."""
        [monitor] = (it for it in self.objects.values() if it["kind"] == "PodMonitor")
        [endpoint] = monitor["spec"]["podMetricsEndpoints"]
        way = {"path": endpoint["path"], "port": endpoint["port"]}

        def read(selector):
            return self.secrets[selector["name"]][selector["key"]]

        if login := endpoint.get("basicAuth"):
            pair = f"{read(login['username'])}:{read(login['password'])}"
            way["headers"] = {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
        if endpoint.get("scheme") == "https":
            config = endpoint["tlsConfig"]
            way |= {
                "name": config["serverName"],
                "tls": ssl.create_default_context(cadata=read(config["ca"]["secret"])),
            }
            if "cert" in config:
                way["tls"].load_cert_chain(self.file(read(config["cert"]["secret"]) + read(config["keySecret"])))
        return way

    def check_scrape(self, pod):
        status, page = pod.get(**self.prometheus())
        self.assertEqual((status, "virga_fit" in page), (200, True), page)

    def advertised(self, pod, way):
        """The address of each zone's first agent."""
        zones = json.loads(pod.get(**way | {"path": "/virga/v1/status"})[1])["zones"]
        return {it["zone"]: "{host}:{port}".format(**it["agents"][0]["listeners"][0]) for it in zones}

    def test_a_record_goes_from_one_zone_to_another(self):
        self.install("usual", "monitoring.scrape.enabled=true")
        a, b = self.start("virga-a"), self.start("virga-b")
        wanted = {"us-east-1a": f"{a.address}:9092", "us-east-1b": f"{b.address}:9092"}
        eventually("both zones", lambda: self.advertised(a, {}) == wanted)

        kcat = [TOOLS / "kcat/bin/kcat", "-F", os.devnull, "-q", "-t", "greetings", "-b"]
        subprocess.run([*kcat, a.address, "-P"], input=b"hello", check=True, timeout=60)
        self.assertEqual(subprocess.check_output([*kcat, b.address, "-C", "-c1"], timeout=60), b"hello\n")

        self.check_scrape(b)
        for host, status in [("virga-a", 200), ("virga-a.virga.svc.cluster.local", 200), ("other.virga", 403)]:
            self.assertEqual(a.get("/metrics", headers={"Host": f"{host}:8080"})[0], status, host)
        doctor = a.execute("doctor")
        self.assertEqual(doctor.returncode, 0, doctor)

    def test_passwords(self):
        self.secrets["virga-tls"] = self.issue("agent", ["*.virga.svc"])
        self.install("passwords")
        pod, way = self.start("virga-a"), self.prometheus()
        self.check_scrape(pod)
        self.assertEqual(pod.get(**way | {"headers": {}})[0], 401)
        self.assertEqual(self.advertised(pod, way), {"us-east-1a": "virga-a.virga.svc:9092"})
        pod.connect("kafka", way["tls"], "virga-a.virga.svc").close()

    def test_certificates(self):
        self.install("certificates")
        wanted = self.objects["Certificate/virga"]["spec"]
        self.assertEqual(wanted["ipAddresses"], ["192.0.2.1"])
        self.secrets[wanted["secretName"]] = self.issue(wanted["commonName"], wanted["dnsNames"])
        self.secrets["prometheus"] = self.issue("Prometheus", ["prometheus"])
        pod, way = self.start("virga-b"), self.prometheus()
        self.check_scrape(pod)
        self.assertEqual(json.loads(pod.get(**way | {"path": "/virga/v1/status"})[1])["user"], "prometheus")
        stranger = ssl.create_default_context(cadata=self.secrets["authority"]["tls.crt"])
        self.assertEqual(pod.get(**way | {"tls": stranger})[0], 401)
        self.assertEqual(self.advertised(pod, way), {"us-east-1b": "kafka-b.example.com:9092"})
        for name in ("kafka-b.example.com", "virga.virga.svc", "virga-b.virga.svc.cluster.local"):
            pod.connect("kafka", way["tls"], name).close()
        self.assertEqual(
            pod.get(**way | {"name": "console.example.com", "headers": {"Host": "console.example.com"}})[0], 200
        )
        self.assertEqual(os.listdir(pod.folder / "etc/virga/client-ca"), ["tls.crt"])

    def test_settings_of_every_kind(self):
        self.secrets["virga-tls"] = self.issue("agent", ["*.virga.svc"])
        self.install("tuned", "settings.create-topic=orders")
        pod = self.start("streams-c")
        self.check_scrape(pod)
        eventually("the topic", lambda: json.loads(pod.get("/virga/v1/status")[1])["partitions"] == 6)

    def test_the_databases_authority_is_heeded(self):
        # The tests' server has no TLS, which an agent accepts only if it was given no authority.
        self.install("usual", "metadata.caSecret.name=authority")
        exit = self.pod("virga-a").execute("agent")
        self.assertEqual((exit.returncode, "TLS" in exit.stderr), (1, True), exit)

    def test_an_agent_explains_a_wrong_setting(self):
        for mistake, explanation in [("cache-sise=1GiB", "did you mean"), ("merge-after=soon", "merge-after is wrong")]:
            self.install("usual", f"settings.{mistake}")
            exit = self.pod("virga-a").execute("agent")
            self.assertEqual((exit.returncode, explanation in exit.stderr), (2, True), exit)


unittest.main()
