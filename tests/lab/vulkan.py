"""Mesa's lavapipe: a real Vulkan driver, which computes on the CPU."""

import json

from tests.lab import debian
from tests.lab.host import put


def fetch():
    """LiteRT refuses the Mesa of Debian 12 itself as too old."""
    return debian.fetch_extra("lavapipe-2", {debian.BACKPORTS: ["mesa-vulkan-drivers"]})


def variables(packages, folder):
    """Debian's own manifest names the place where the driver would be installed, so this writes another."""
    driver = {"api_version": "1.1.230", "library_path": "libvulkan_lvp.so"}
    manifest = put(folder / "lavapipe.json", json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return {**packages.env, "VK_ICD_FILENAMES": str(manifest)}
