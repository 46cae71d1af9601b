#!/usr/bin/env python3
"""Checks the include rule of docs/architecture.md on the given sources. Called by .ci/lint."""

import re
import sys
from pathlib import Path

# A layer may include itself, those listed for it, and whatever they may include.
DEPENDENCIES: dict[str, list[str]] = {
    "physics": [],
    "util": [],
    "model": ["physics", "util"],
    "config": ["model"],
    "io": ["model"],
    "record": ["config", "io"],
    "kernels": ["model"],
    "cuda": ["kernels"],
    "cpu": ["model"],
    "sim": ["cpu", "cuda", "record"],
    "validate": ["sim"],
    "perf": ["sim"],
    "cli": ["perf", "validate"],
}
# The only layers that may include a header with this prefix.
RESTRICTED = {
    "kernels/|cuda_|cub/|thrust/|nvtx": ["kernels", "cuda"],
    "hdf5": ["io"],
    "yaml-cpp/": ["config"],
}


def get_reachable_layers(layer: str) -> set[str]:
    return {layer}.union(*map(get_reachable_layers, DEPENDENCIES[layer]))


def is_allowed(layer: str, header: str, is_local: bool) -> bool:
    if any(re.match(prefix, header) and layer not in only for prefix, only in RESTRICTED.items()):
        return False
    return not is_local or header.split("/")[0] in get_reachable_layers(layer)


violations = [
    f"{file}: may not include {header}"
    for file in sys.argv[1:]
    if (layer := file.removeprefix("src/").split("/")[0]) in DEPENDENCIES
    for quote, header in re.findall(r'#include ([<"])(.+)[>"]', Path(file).read_text())
    if not is_allowed(layer, header, is_local=quote == '"')
]
sys.exit("\n".join(violations) or None)
