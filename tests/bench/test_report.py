"""`mdmini report`, read by a real browser, a Markdown parser and a CSV reader."""

import ast
import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

MARKUP_TEXT = '=cmd|"<script>document.title=1</script><img src=x> &amp; [a](b) _c_ **d** `e` | \\'

# Runs around the page, whose own policy allows no script.
INSPECTOR = """<iframe style="width: 1000px" srcdoc="%s" onload="
  const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  const outside = (mark) => {
    const a = mark.getBoundingClientRect(), b = mark.ownerSVGElement.getBoundingClientRect();
    return a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1
      || a.bottom > b.bottom + 1;
  };
  document.body.textContent = JSON.stringify({
    tags: [...new Set(all('*').map((one) => one.localName))],
    loaded: this.contentWindow.performance.getEntriesByType('resource').length,
    lead: page.querySelector('h1 + p').textContent,
    cells: all('td').map((one) => one.textContent),
    figures: all('figure').map((one) => [
      one.firstChild.textContent,
      [...one.querySelectorAll('path:not(.grid)')].some((mark) => mark.getBBox().width > 0),
    ]),
    outside: all('svg path').filter(outside).length,
    too_wide: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  })"></iframe>"""


def run_mdmini(directory, *arguments, code=0):
    process = subprocess.run(
        [os.environ["MDMINI"], *arguments],
        cwd=directory,
        capture_output=True,
        text=True,
        check=False,
    )
    assert code in (process.returncode, None), process.stderr
    return process


def edit_json(file, change):
    data = json.loads(file.read_text())
    change(data)
    file.write_text(json.dumps(data))


def write_checksums(directory):
    subprocess.run("sha256sum *.json* >SHA256SUMS", shell=True, cwd=directory, check=True)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """One directory of each kind, and the report on them all in each format."""
    directory = tmp_path_factory.mktemp("results")
    small = ["--device", "cpu", "--set", "system.lattice.cells=5", "--set", "integrate.steps=300"]
    run_mdmini(
        directory, "run", "lj.yaml", *small, "--set", "output.thermo.every=10", "--out", "run"
    )
    edit_json(
        directory / "run/record.json", lambda record: record["kernels"][0].update(name=MARKUP_TEXT)
    )
    program = os.environ["MDMINI"]
    # Timing noise decides whether this passes or is inconclusive.
    arguments = [program, program, *small, "--threshold", "1e6", "--out", "compare"]
    assert run_mdmini(directory, "compare", *arguments, code=None).returncode in (0, 6)
    run_mdmini(
        directory, "validate", "--device", "cpu", "--only", "oracle/melt", "--out", "validate"
    )

    built = {"status": "compiled only", "message": "", "kernels_only": False, "changes": []}
    kernels = [
        {"name": "a_kernel", "registers": 40, "spill_store_bytes": 8},
        {"name": "b_kernel", "registers": 64, "spill_store_bytes": 4},
    ]
    cells = [built | {"name": name, "kernels": kernels} for name in ("12.0-sm_90", "13.2-sm_90")]
    for cell in cells:
        (directory / "built/cells" / cell["name"]).mkdir(parents=True)
        (directory / "built/cells" / cell["name"] / "mdmini").symlink_to(program)
    cells.append(built | {"name": "12.0-sm_100", "status": "unsupported", "kernels": []})
    config = json.loads((directory / "run/record.json").read_text())["config"]
    matrix = {"schema": "mdmini-matrix/1", "status": "ok", "cells": cells}
    matrix["workloads"] = [{"name": "melt", "config": config}]
    (directory / "built/matrix.json").write_text(json.dumps(matrix))
    quick_options = ["--device", "cpu", "--checks", "oracle/melt", "--repeats", "2"]
    run_mdmini(directory, "matrix", "run", "built", *quick_options, "--out", "timed")

    for name in ("a/offer", "b/offer", *(f"fleet/rank-0000{rank}" for rank in range(3))):
        shutil.copytree(Path(__file__).parent / "version1", directory / name)
    for rank in (0, 2, 1):  # the last is then made void
        identity = {"rank": rank, "ranks": 4, "host": MARKUP_TEXT}
        file = directory / f"fleet/rank-0000{rank}/bench.json"
        edit_json(file, lambda claims, identity=identity: claims.update(fleet=identity))
        write_checksums(file.parent)
    edit_json(file, lambda claims: claims["scores"]["fixed"].update(atom_steps_per_s=1e6))

    directories = [
        "run",
        "compare",
        "validate",
        "built",
        "timed",
        "fleet",
        "a/offer",
        directory / "b/offer",
    ]
    for out in ("report.html", "report.md", "REPORT.CSV"):
        run_mdmini(directory, "report", *directories, "--out", out, code=1)
    return directory


def run_chromium(directory, *arguments):
    if not (program := shutil.which("chromium")):
        pytest.skip("no chromium on the PATH")
    quiet = ["--no-first-run", "--disable-background-networking", "--disable-component-update"]
    quiet += ["--disable-sync", "--disable-quic", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    command = [program, "--headless", "--disable-gpu", f"--user-data-dir={directory}", *quiet]
    return subprocess.run(
        [*command, *arguments], capture_output=True, text=True, check=True, timeout=120
    ).stdout


def test_a_browser_draws_each_plot_and_runs_and_loads_nothing(results, tmp_path):
    page = (results / "report.html").read_text()
    (tmp_path / "inspect.html").write_text(INSPECTOR % html.escape(page))
    dom = run_chromium(tmp_path, "--dump-dom", tmp_path / "inspect.html")
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))

    assert not {"script", "img", "a", "link"} & set(seen["tags"])
    assert (seen["loaded"], seen["outside"], seen["too_wide"]) == (0, 0, False)
    assert seen["lead"].startswith("Offers, quick suite: a/offer and b/offer cannot be told apart")
    assert seen["cells"].count(MARKUP_TEXT) == 2
    assert all(drawn for _, drawn in seen["figures"])
    titles = "\n".join(title for title, _ in seen["figures"])
    for title in ("Energy drift", "Time by kernel", "melt, fixed", "FP64 score", "fixed score"):
        assert title in titles
    assert "500 particles" in titles
    assert str(results) not in page


def test_a_browser_prints_it(results, tmp_path):
    run_chromium(tmp_path, f"--print-to-pdf={tmp_path}/report.pdf", results / "report.html")
    assert 3 <= len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "report.pdf").read_bytes())) <= 12


def test_markdown_keeps_text_as_text(results):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    shutil.copytree(results / "run", results / "1. _x_")
    run_mdmini(results, "report", "1. _x_", "--out", "list.md")
    for file, text in (("report.md", MARKUP_TEXT), ("list.md", "1. _x_")):
        tokens = parser.parse((results / file).read_text())
        inline = [token.children for token in tokens if token.type == "inline"]
        assert {child.type for children in inline for child in children} == {"text"}
        assert text in ["".join(child.content for child in children) for children in inline]
        assert not [token for token in tokens if "list" in token.type]


def test_csv_has_the_figures_and_no_formula(results):
    with (results / "REPORT.CSV").open(newline="") as file:
        rows = list(csv.reader(file, strict=True))
    assert {len(row) for row in rows} == {5}
    assert ["fleet", "rank", "1", "host", "'" + MARKUP_TEXT] in rows
    for field in (field for row in rows for field in row if field[:1] in tuple("=+-@")):
        float(field)

    values = {tuple(row[:4]): row[4] for row in rows}
    assert values["built", "most registers / bytes spilled", "sm_90", "CUDA 13.2"] == "64 / 12"
    assert values["timed", "status", "sm_100", "CUDA 12.0"] == "unsupported"
    with (results / "run/thermo.csv").open() as file:
        thermo = list(csv.DictReader(file))
    drift = (float(thermo[-1]["conserved"]) - float(thermo[0]["conserved"])) / 500
    assert float(values["run", "Energy drift", "300", "change per atom"]) == drift


def test_bad_input_is_refused_and_replaces_nothing(results):
    before = (results / "report.html").read_bytes()
    assert "--force" in run_mdmini(results, "report", "run", code=2).stderr
    assert (
        ".html, .md or .csv"
        in run_mdmini(results, "report", "run", "--out", "x.pdf", code=2).stderr
    )
    assert "a: holds no results" in run_mdmini(results, "report", "a", "--force", code=2).stderr
    shutil.copytree(results / "run", results / "corrupt")
    with (results / "corrupt/thermo.csv").open("a") as file:
        file.write("310,oops\n")
    assert "thermo.csv:33:" in run_mdmini(results, "report", "corrupt", "--force", code=2).stderr
    assert (results / "report.html").read_bytes() == before


def set_key(data, path, value):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    for key in parents:
        data = data[key]
    data[last] = value


def make_conclusive(comparison):
    comparison.update(status="ok", resolution_percent=5)
    for time in comparison["workloads"][0]["times"]:
        time["detectable_percent"] = 1


@pytest.mark.parametrize(
    ("file", "path", "value", "code"),
    [
        ("run/record.json", "status", "stopped", 6),
        ("run/record.json", "status", "running", 6),
        ("run/record.json", "status", "unknown", 1),
        ("run/record.json", "state_hash", None, 1),
        ("run/record.json", "last_step", 900, 1),
        ("compare/compare.json", "status", "inconclusive", 6),
        ("compare/compare.json", "status", "unknown", 1),
        ("compare/compare.json", "workloads", [], 6),
        ("compare/compare.json", "workloads/0/times", [], 6),
        ("compare/compare.json", "workloads/0/hashes_differ", True, 1),
        ("compare/compare.json", "workloads/0/times/0/verdict", "slower", 1),
        ("compare/compare.json", "workloads/0/times/0/detectable_percent", 220, 6),
        ("compare/compare.json", "workloads/0/times/0/detectable_percent", None, 6),
        ("validate/validation.json", "status", "skipped", 6),
        ("validate/validation.json", "status", "unknown", 1),
        ("validate/validation.json", "checks", [], 1),
        ("validate/validation.json", "checks/0/status", "failed", 1),
        ("built/matrix.json", "status", "unknown", 1),
        ("built/matrix.json", "status", "incomplete", 6),
        ("built/matrix.json", "cells", [], 6),
        ("built/matrix.json", "cells/1/status", "unsupported", 6),
        ("built/matrix.json", "cells/1/status", "unknown", 1),
        ("built/matrix.json", "cells/1/changes", ["more registers"], 1),
        ("timed/results.json", "status", "nothing ran", 6),
        ("timed/results.json", "trials", [], 6),
        ("timed/results.json", "trials/0/status", "crashed", 1),
        ("timed/results.json", "hashes/melt/0123456789abcdef", ["a"], 1),
    ],
)
def test_a_section_passes_only_on_evidence(results, tmp_path, file, path, value, code):
    directory = Path(file).parent
    shutil.copytree(results / directory, tmp_path / directory, symlinks=True)
    if directory.name == "compare":
        edit_json(tmp_path / file, make_conclusive)
    run_mdmini(tmp_path, "report", directory)
    assert 'class="passed"' in (tmp_path / "report.html").read_text()

    edit_json(tmp_path / file, lambda data: set_key(data, path, value))
    process = run_mdmini(tmp_path, "report", directory, "--force", "--quiet", code=code)
    assert {1: "FAILED", 6: "INCONCLUSIVE"}[code] in process.stderr
    assert 'class="passed"' not in (tmp_path / "report.html").read_text()


def test_the_output_may_replace_a_report_and_no_input(results, tmp_path):
    for name in ("run", "compare"):
        shutil.copytree(results / name, tmp_path / name)
    (tmp_path / "alias").symlink_to("run")
    (tmp_path / "symbolic.csv").symlink_to("run/thermo.csv")
    (tmp_path / "hard.html").hardlink_to(tmp_path / "run/record.json")

    def read_files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    before = read_files()
    outputs = ["run/thermo.csv", "alias/thermo.csv", "symbolic.csv", "hard.html"]
    for out in [*outputs, "run/missing/../thermo.csv", "compare/compare.md"]:
        process = run_mdmini(tmp_path, "report", "compare", "run", "--out", out, "--force", code=2)
        assert "is a file of the results" in process.stderr
    assert read_files() == before
    for out in ("run/report.html", "run/report.md", "run/report.csv") * 2:
        run_mdmini(tmp_path, "report", "run", "--out", out, "--force")


def test_the_reframe_example_needs_no_feature_and_matches_the_output_of_verify(results):
    source = (Path(__file__).parents[2] / "docs/reframe/mdmini_bench.py").read_text()
    # The one partition of ReFrame's default configuration has no features.
    assert ast.literal_eval(re.search(r"valid_systems = (\[.*?\])", source)[1]) == ["*"]
    output = run_mdmini(results, "verify", "a/offer").stdout
    patterns = re.findall(r'extractsingle\(r"(.*?)"', source)
    scores = [float(re.search(pattern, output, re.MULTILINE)[1]) for pattern in patterns]
    assert scores == [4.094, 1.490]
