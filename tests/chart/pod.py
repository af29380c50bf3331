"""Does for a rendered Deployment what a kubelet would, with a process in place of its container."""

import http.client
import os
import random
import re
import socket
import ssl
import subprocess
import time
from pathlib import Path

from helm import ROOT, pod_of

BINARY = os.environ["VIRGA_TEST_BINARY"]
IMAGE_ENVIRONMENT = dict(re.findall(r"(VIRGA_\w+)=(\S+)", (ROOT / "deploy/Dockerfile").read_text()))


class Pod:
    """It has a loopback address of its own, and a folder in place of its root. Secrets are maps from key to text."""

    def __init__(self, deployment, secrets, folder):
        self.template, self.secrets, self.folder = pod_of(deployment), secrets, Path(folder)
        [self.container] = self.template["spec"]["containers"]
        self.ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        self.address = "127.{}.{}.{}".format(*random.choices(range(1, 255), k=3))
        self.environment = {"AWS_EC2_METADATA_DISABLED": "true", "HOME": folder} | self.variables()
        volumes = {volume["name"]: volume for volume in self.template["spec"]["volumes"]}
        for mount in self.container["volumeMounts"]:
            self.mount(volumes[mount["name"]], mount["mountPath"])

    def variables(self):
        variables = {name: value.replace("0.0.0.0", self.address) for name, value in IMAGE_ENVIRONMENT.items()}
        for source in self.container.get("envFrom", []):
            variables |= self.secrets[source["secretRef"]["name"]]
        for variable in self.container["env"]:
            match variable:
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    value = self.secrets[name][key]
                case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}:
                    value = self.address
                case _:
                    value = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], variable["value"])
            variables[variable["name"]] = value
        return variables

    def mount(self, volume, path):
        match volume:
            case {"secret": {"secretName": name, "items": items}}:
                files = {item["path"]: self.secrets[name][item["key"]] for item in items}
            case {"secret": {"secretName": name}}:
                files = self.secrets[name]
            case {"downwardAPI": {"items": [{"path": file, "fieldRef": {"fieldPath": field}}]}}:
                files = {file: self.template["metadata"]["annotations"][field.split("'")[1]]}
            case _:
                files = {}
        place = self.folder / path.lstrip("/")
        place.mkdir(parents=True)
        for name, text in files.items():
            (place / name).write_text(text)
        for name, value in self.environment.items():
            if f"{value}/".startswith(f"{path}/"):
                self.environment[name] = f"{self.folder}{value}"

    def __enter__(self):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([BINARY, "agent"], env=self.environment, stdout=log, stderr=log)
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def execute(self, *arguments):
        """As `kubectl exec POD -- virga ARGUMENTS`."""
        return subprocess.run([BINARY, *arguments], env=self.environment, capture_output=True, text=True, timeout=60)

    def await_probes(self):
        def is_listening():
            assert self.process.poll() is None, self.log()
            return '"message":"ready"' in self.log()

        eventually("the agent listens", is_listening)
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            probe = self.container[kind]["httpGet"]
            # The kubelet checks no certificate, and shows none.
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            way = {"port": probe["port"], "tls": tls if probe["scheme"] == "HTTPS" else None}
            eventually(kind, lambda probe=probe, way=way: self.get(probe["path"], **way)[0] == 200)

    def connect(self, port, tls=None, name=None):
        connection = socket.create_connection((self.address, self.ports[port]), timeout=30)
        return tls.wrap_socket(connection, server_hostname=name) if tls else connection

    def get(self, path, port="http", tls=None, name=None, headers=None):
        """The status and the body. `name` is the one that the certificate must have."""
        client = http.client.HTTPConnection(self.address, self.ports[port])
        with self.connect(port, tls, name) as client.sock:
            client.request("GET", path, headers=headers or {})
            answer = client.getresponse()
            return answer.status, answer.read().decode()


def eventually(what, is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline, f"gave up waiting for: {what}"
        time.sleep(0.05)
