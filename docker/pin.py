"""Pin the images' dependencies to the versions in this environment. Run it on x86-64 Linux, after the tests pass."""

import tomllib
from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

FOLDER = Path(__file__).parent
MODEL_PACKAGES = {
    "accelerate",
    "huggingface-hub",
    "onnx",
    "onnxruntime",
    "safetensors",
    "scipy",
    "timm",
    "tokenizers",
    "torch",
    "torchvision",
    "transformers",
}


def closure(requirements: Iterable[Requirement]) -> set[str]:
    """The names of these packages and of all that they need."""
    seen: set[tuple[str, str]] = set()
    waiting = list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                needs = map(Requirement, distribution(name).requires or [])
                waiting += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def write(file: str, names: set[str]) -> None:
    pins = "".join(f"{name}=={distribution(name).version}\n" for name in sorted(names))
    (FOLDER / file).write_text(f"# Written by docker/pin.py.\n{pins}")


def main() -> None:
    project = tomllib.loads((FOLDER.parent / "pyproject.toml").read_text())["project"]
    requirements = [Requirement(line) for line in project["dependencies"]]
    frontend = closure(requirement for requirement in requirements if requirement.name not in MODEL_PACKAGES)
    write("frontend.txt", frontend)
    write("worker.txt", closure(requirements) - frontend)


if __name__ == "__main__":
    main()
