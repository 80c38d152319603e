import shlex
from dataclasses import asdict, fields

import pytest

from distboost import Settings, Source, preset
from distboost.cli.commands import _given
from distboost.cli.main import build_parser
from distboost.runs.folder import repeating_command, spelled

UNUSUAL = {
    "data": "-my data",
    "test": "-it's",
    "holdout": 0.0,
    "limit": 7,
    "size": (3, 4),
    "label": "last",
    "drop": ("-a", "width, cm", 'the "id"'),
    "header": False,
    "skip_bad": True,
    "group": r"(\d+)_.*",
    "class_names": ("cat", "dog, small"),
    "seed": 3,
    "rounds": 9,
    "filters": 8,
    "cell_size": (1, 3),
    "one_sided": True,
    "depth": 2,
    "channels": "pixels",
    "kinds": ("box", "diagonal"),
    "sample": 99,
    "learning_rate": 1e-05,
    "augment": 2,
    "validation": 0.1,
    "patience": 5,
    "class_weight": "balanced",
    "grey": True,
    "max_side": 99,
    "batch": 3,
    "mirror": True,
    "preset": "fast",
}


@pytest.mark.parametrize("name", [name for name in UNUSUAL if name != "data"])
def test_an_option_is_spelled_as_it_is_parsed(name):
    assert getattr(build_parser().parse_args(["train", *spelled(name, UNUSUAL[name])]), name) == UNUSUAL[name]


@pytest.mark.parametrize(
    "usual", [{"one_sided"}, {"depth", "channels", "kinds", "sample", "augment", "batch", "preset"}]
)
def test_the_repeating_command_has_every_field(usual):
    """A new field of `Source` or `Settings` needs a flag, and a value above."""
    source, settings = (
        kind(**{field.name: UNUSUAL[field.name] for field in fields(kind) if field.name not in usual})
        for kind in (Source, Settings)
    )
    options = build_parser().parse_args(shlex.split(repeating_command(source, settings))[1:])
    assert asdict(Source(**_given(options, Source))) == asdict(source) | {"data": "./-my data"}
    assert preset(options.preset or "classic", **_given(options, Settings)) == settings
