"""Finding and reading recipes."""

import pkgutil
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from maskstream_core.datasets.files import DataError, read_text, reading
from maskstream_core.training.plan import Recipe

SHIPPED = Path(__file__).parent / "recipes"

# By name, since each method pulls in models that the others do not need.
METHODS = {
    "minqvis": "maskstream_core.training.minqvis:MinqvisRecipe",
    "mtcm": "maskstream_core.mtcm.training.referring:ReferringRecipe",
    "mtcm-simulated": "maskstream_core.mtcm.training.simulated:SimulatedRecipe",
    "mtcm-mixed": "maskstream_core.mtcm.training.mixed:MixedRecipe",
    "grounding": "maskstream_core.grounding.training.recipe:GroundingRecipe",
    "detr-head": "maskstream_core.minqvis.training.recipe:TrackerRecipe",
}


def read_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a TOML file or a shipped recipe. Each override is a line such as `schedule.steps=100`."""
    table = read_table(name, Path())
    for override in overrides:
        key, _, value = override.partition("=")
        with reading(override):
            table = merged(table, tomllib.loads(f"{key} = {as_toml(value)}"))
    method = str(table.get("method"))
    if method not in METHODS:
        raise DataError(f"{name}: `method` must be one of {', '.join(METHODS)}.")
    with reading(name):
        return pkgutil.resolve_name(METHODS[method]).model_validate(table)


def read_table(name: str, folder: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A recipe's keys, laid over those of the recipe that it `extends`."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    path = folder / name if (folder / name).is_file() else shipped.get(name)
    if path is None:
        raise DataError(f"{name} is neither a file nor a shipped recipe ({', '.join(shipped)}).")
    if path.resolve() in children:
        raise DataError(f"{path} extends itself.")
    with reading(path):
        table = tomllib.loads(read_text(path))
    if "extends" not in table:
        return table
    return merged(read_table(str(table.pop("extends")), path.parent, (*children, path.resolve())), table)


def as_toml(value: str) -> str:
    """Shells strip quotes, so a value that is not TOML is a string."""
    try:
        tomllib.loads(f"value = {value}")
    except tomllib.TOMLDecodeError:
        return f"'''{value}'''"
    return value


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }
