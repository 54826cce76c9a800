#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Make or fetch large ONNX models into a cache folder, and print their paths.

mobilenet_v2, resnet50, efficientnet_b0 and video3d have seeded weights and need only numpy and
onnx. minilm is fetched with huggingface_hub. resnet50_trained and vit_b16 are exported from their
published weights with torch and transformers.
"""

import argparse
import importlib
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from seeded_models import SEEDED

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nnaccel" / "models"


def build(name: str, path: Path) -> None:
    onnx.save(SEEDED[name](), path)


def fetch(repository: str, path: Path) -> None:
    hub = importlib.import_module("huggingface_hub")
    shutil.copyfile(hub.hf_hub_download(repository, "onnx/model.onnx"), path)


def export_classifier(repository: str, path: Path) -> None:
    classifiers = importlib.import_module("transformers").AutoModelForImageClassification
    export_module(classifiers.from_pretrained(repository, attn_implementation="eager").eval(), path)


def export_module(module: object, path: Path) -> None:
    torch = importlib.import_module("torch")
    torch.onnx.export(
        module,
        (torch.zeros(1, 3, 224, 224),),
        str(path),
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {0: "N"}, "output": {0: "N"}},
        opset_version=17,
        dynamo=False,
    )


MAKERS: dict[str, Callable[[Path], None]] = {
    **{name: partial(build, name) for name in SEEDED},
    "minilm": partial(fetch, "Xenova/all-MiniLM-L6-v2"),
    "resnet50_trained": partial(export_classifier, "microsoft/resnet-50"),
    "vit_b16": partial(export_classifier, "google/vit-base-patch16-224"),
}


def model_path(name: str, cache: Path = CACHE) -> Path:
    """The model's file, made first if need be. An interrupted run leaves no partial model."""
    path = cache / f"{name}.onnx"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            draft = Path(folder) / path.name
            MAKERS[name](draft)
            draft.replace(path)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=CACHE, help="default: %(default)s")
    parser.add_argument("models", nargs="+", choices=MAKERS)
    arguments = parser.parse_args()
    for name in arguments.models:
        try:
            print(model_path(name, arguments.cache))
        except ModuleNotFoundError as error:
            parser.exit(1, f"{name} needs the Python package {error.name}\n")


if __name__ == "__main__":
    main()
