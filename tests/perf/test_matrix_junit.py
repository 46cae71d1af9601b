"""The JUnit file of `matrix run`, read by a real XML parser."""

import json
import os
import subprocess
from xml.etree import ElementTree


def test_a_compilers_message_stays_text(tmp_path):
    message = "no match for 'operator<' in \"a && b\"\n]]></failure>"
    cells = [
        {"name": name, "status": status, "message": message, "kernels_only": True}
        for name, status in [("broken", "failed"), ("old", "unsupported")]
    ]
    matrix = {"schema": "mdmini-matrix/1", "cells": cells, "workloads": []}
    (tmp_path / "matrix.json").write_text(json.dumps(matrix))
    command = [os.environ["MDMINI"], "matrix", "run", tmp_path, "--out", tmp_path / "out"]
    assert subprocess.run(command, check=False).returncode == 1

    suite = ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["2", "1", "1"]
    assert [(case.get("name"), case[0].tag, case[0].get("message")) for case in suite] == [
        ("broken", "failure", "failed: " + message),
        ("old", "skipped", "unsupported: " + message),
    ]
