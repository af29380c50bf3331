"""Checks the task definition and the IAM policies in a folder against the API models that the libraries carry."""

import json
import sys
from pathlib import Path

from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import validate_parameters
from parliament import analyze_policy_string

folder = Path(sys.argv[1])

ecs = ServiceModel(Loader().load_service_model("ecs", "service-2"))
task = json.loads((folder / "task-definition.json").read_text())
validate_parameters(task, ecs.operation_model("RegisterTaskDefinition").input_shape)

for policy in ("iam-policy.json", "table-readers-policy.json"):
    if findings := analyze_policy_string((folder / policy).read_text()).findings:
        sys.exit("\n".join(map(str, findings)))
