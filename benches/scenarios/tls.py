"""Runs the steady load over TLS on each broker in turn, and compares the CPU that they need."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import brokers
from comparison import add_load_arguments, load_of, show
from load import measure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_load_arguments(parser)
    parser.set_defaults(rate=40, size=1536)


def run(arguments: argparse.Namespace) -> None:
    load = load_of(arguments)
    with TemporaryDirectory() as folder:
        certificate, key, both = (Path(folder, name) for name in ("certificate.pem", "key.pem", "both.pem"))
        make_certificate(certificate, key)
        both.write_text(key.read_text() + certificate.read_text())
        trust = {"ssl.truststore.type": "PEM", "ssl.truststore.location": str(certificate)}
        kafka_settings = trust | {
            # Kafka's one listener keeps its name, and changes its protocol.
            "listener.security.protocol.map": "PLAINTEXT:SSL,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(both),
        }
        flags = ["--security-protocol=SSL", f"--tls-cert={certificate}", f"--tls-key={key}"]
        flags += ["--http-security-protocol=PLAINTEXT", *arguments.agent_flag]
        contenders = {
            "kafka": brokers.kafka([f"{name}={value}" for name, value in kafka_settings.items()]),
            "virga": brokers.virga(arguments.binary, flags),
        }
        results = {}
        for name, contender in contenders.items():
            print(f"Running on {name}", file=sys.stderr)
            with contender as broker:
                results[name] = measure(load, broker, trust | {"security.protocol": "SSL"})
    show(load, results)

    ratio = results["virga"].cpu_per_gib["broker"] / results["kafka"].cpu_per_gib["broker"]
    print(f"\nOver TLS, the agent needs {ratio:.2f} times Apache Kafka's CPU per GiB.")
    if ratio > 1:
        sys.exit("The target is at most the same.")


def make_certificate(certificate: Path, key: Path) -> None:
    """With the OpenSSL that was installed with PostgreSQL."""
    command = [Path(os.environ["VIRGA_TEST_POSTGRES_BIN"], "openssl"), "req", "-x509", "-newkey", "rsa:2048", "-noenc"]
    names = ["-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*map(str, command), *names, "-quiet", "-out", certificate, "-keyout", key], check=True)
