"""The JUnit file, read by a real XML parser, says what the JSON file says."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree


def test_junit_agrees_with_json(tmp_path):
    faulty = Path(os.environ["MDMINI"]).with_name("mdmini_faulty")
    only = ["--only", "stages/field/", "--only", "stages/bussi/"]
    command = [faulty, "validate", "--device", "cpu", "--out", tmp_path, *only]
    run = subprocess.run(command, env={**os.environ, "MDMINI_FAULT": "half_texel"}, check=False)
    assert run.returncode == 1

    report = json.loads((tmp_path / "validation.json").read_text())
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (report["passed"], report["failed"]) == (3, 3)
    assert suite.get("failures") == "3"
    assert suite.get("skipped") == str(report["skipped"])
    for case, check in zip(suite, report["checks"], strict=True):
        assert case.get("name") == check["name"]
        expected = {"passed": [], "failed": ["failure"], "skipped": ["skipped"]}[check["status"]]
        assert [child.tag for child in case] == expected
        if check["status"] == "failed":
            assert (case[0].get("type"), case[0].text) == ("field", check["message"])
