# SPDX-License-Identifier: MIT
"""The Vulkan devices that tests run on, all under the validation layers.

The layers write to stdout, where any word of theirs breaks the bench's JSON and so fails the test.
"""

import os
from pathlib import Path

from harness import BUILD, VULKAN, Target

PLUGIN = BUILD / "lib/nnaccel/vulkan.so"
SDK = Path(os.environ.get("VULKAN_SDK") or BUILD / "vulkan-sdk")
LAYER = "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"


def lavapipe(name, prefix, switches="", **env):
    driver = prefix / f"share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json"
    env |= {
        "VK_ICD_FILENAMES": str(driver),
        "VK_LAYER_PATH": str((prefix / LAYER).parent),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "NNACCEL_VULKAN": switches,
        "XDG_CACHE_HOME": str(BUILD / "cache"),
    }
    return Target(name, VULKAN.backends, env, needs=(PLUGIN, driver, prefix / LAYER))


def debian(name, switches=""):
    races = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
    return lavapipe(name, Path("/usr"), switches, VK_LAYER_ENABLES=races)


def recent(name, switches=""):
    """From `make vulkan-sdk`: with cooperative matrices and sync files."""
    return lavapipe(name, SDK, switches, LD_LIBRARY_PATH=str(SDK / "lib"))


PORTABLE = debian("portable")
MINIMAL = debian("minimal", "minimal,discrete")
