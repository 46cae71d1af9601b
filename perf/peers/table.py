"""Results as Markdown: rates and ratios, the settings that won, caveats and failures."""

from results import Entry, Results

NAMES = {
    "mdmini": "mdmini",
    "gromacs": "GROMACS",
    "lammps": "LAMMPS",
    "hoomd": "HOOMD-blue",
    "openmm": "OpenMM",
}
ABSENT = "-"


def format_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:#.3g}"


def format_table(head: list[str], rule: list[str], body: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [head, rule, *body])


def find_max_rate(entries: list[Entry], precision: str | None) -> float | None:
    rates = [entry.rate(best) for entry in entries if (best := entry.find_fastest(precision))]
    return max(rates, default=None)


def make_column(entries: list[Entry]) -> dict[str, str]:
    """The cells of one case, by the key of their row."""
    mdmini_entries = [entry for entry in entries if entry.engine == "mdmini"]
    peers = [entry for entry in entries if entry.engine != "mdmini"]
    # The trial that failed might have been the fastest.
    marker = " (!)" if any(trial.problem for entry in peers for trial in entry.trials) else ""
    cells = {}
    for precision, peer_precision in ("fixed", None), ("double", "double"):
        rate = find_max_rate(mdmini_entries, precision)
        peer_rate = find_max_rate(peers, peer_precision)
        if mdmini_entries:
            cells[precision] = format_rate(rate) if rate else "FAILED"
        if rate and peer_rate:
            cells[f"{precision} ratio"] = f"**{rate / peer_rate:.2f}**{marker}"
    for entry in peers:
        rate = find_max_rate([entry], None)
        cells[entry.engine] = format_rate(rate) if rate else "FAILED"
    return cells


def format_rates(entries: list[Entry]) -> str:
    cases = sorted({entry.case for entry in entries})
    columns = [make_column([entry for entry in entries if entry.case == case]) for case in cases]
    labels = {
        "fixed": "mdmini, `fixed`",
        "double": "mdmini, `double`",
        **NAMES,
        "fixed ratio": "`fixed` over the fastest peer",
        "double ratio": "`double` over the fastest FP64 peer",
    }
    body = [
        [label, *(cells.get(key, ABSENT) for cells in columns)]
        for key, label in labels.items()
        if any(key in cells for cells in columns)
    ]
    head = ["", *(f"{workload}, {atoms:,}" for workload, atoms in cases)]
    return format_table(head, ["---", *["--:"] * len(cases)], body)


def format_best_settings(entries: list[Entry]) -> str:
    body = [
        [f"{e.workload}, {e.atoms:,}", f"{NAMES[e.engine]} {t.version}", t.precision, t.setting]
        for e in entries
        if (t := e.find_fastest())
    ]
    return format_table(["Case", "Engine", "Precision", "Best setting"], ["---"] * 4, body)


def format_markdown(results: Results) -> str:
    entries = sorted(results.entries, key=lambda e: (e.case, list(NAMES).index(e.engine)))
    times = sorted(entry.started for entry in entries)
    machine = results.machine
    caveats = sorted({f"- {NAMES[e.engine]} {caveat}" for e in entries for caveat in e.caveats})
    parts = [
        f"Millions of atom-steps per second on {machine['name']}, with {machine['threads']} CPU "
        f"threads. Single runs, begun from {times[0]} to {times[-1]}.",
        format_rates(entries),
        format_best_settings(entries),
        "\n".join(caveats),
    ]
    failures = [
        f"- {NAMES[e.engine]}, {e.workload}, {e.atoms:,}, {t.setting}: "
        + " ".join(t.problem.split())
        for e, t in results.list_failures()
    ]
    if failures:
        parts += ["**FAILED** trials, left out above; (!) marks their ratios:", "\n".join(failures)]
    return "\n\n".join(parts)
