"""Imports run one way."""

import ast

from tests.shared import ROOT

LAYERS = [
    {"errors"},
    {"data"},
    {"agreement", "formats", "report"},
    {"intake", "judge", "rounds"},
    {"memory"},
    {"workflows"},
    {"cli"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def test_a_package_imports_only_from_those_below_it():
    imports = {
        (path.relative_to(ROOT).parts[1], node.module.split(".")[1])
        for path in ROOT.glob("judgekit/*/**/*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("judgekit.")
    }
    assert ("cli", "workflows") in imports
    assert [(a, b) for a, b in imports if a != b and RANK[b] >= RANK[a]] == []
