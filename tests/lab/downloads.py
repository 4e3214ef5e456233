"""All that the tests fetch before they lose their network. `python -m tests.lab.downloads` fetches it side by side."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.lab import arm, debian, dialects, ort_wheels, provisioning, python37, vulkan

# The slowest come first, so that the others fill the time beside them.
DOWNLOADS = {
    "environments": provisioning.fetch,
    "arm": arm.fetch,
    "litert environment": partial(provisioning.fetch_for_the_phone, "litert"),
    "ncnn environment": partial(provisioning.fetch_for_the_phone, "ncnn"),
    "lavapipe": vulkan.fetch,
    "packages": debian.fetch,
    "python37": python37.fetch,
    "ort_wheels": ort_wheels.fetch,
    "busybox": dialects.fetch,
    "arm compiler": arm.fetch_compiler,
}

if __name__ == "__main__":
    with ThreadPoolExecutor(4) as pool:
        for fetching in [pool.submit(fetch) for fetch in DOWNLOADS.values()]:
            fetching.result()
