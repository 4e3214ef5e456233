"""The `paddlelite` wheel, on the CPU. It aborts the process on most errors; the host reads its last words."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from paddlelite import lite

from device_agents.engines import Engine, EngineError, load_tensor, save_array


class PaddleLite(Engine):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        if int(np.__version__.split(".")[0]) >= 2:
            problem = f"paddlelite computes wrong results, silently, with numpy {np.__version__}"
            raise EngineError("missing-library", problem, "Install 'numpy<2' for the device's Python.")
        self.model = job["model"] if job["layout"] == "nb" else self.convert()

    def convert(self) -> str:
        """As in `benchmark_bin`, so that `init` means the same: the time to load the converted model."""
        opt = lite.Opt()
        if self.job["layout"] == "combined":
            opt.set_model_file(self.job["model"])
            opt.set_param_file(self.job["model_files"][1])
        else:
            opt.set_model_dir(os.path.dirname(self.job["model"]))
        opt.set_valid_places(self.job["cpu"])
        opt.set_optimize_out(".orch/opt")
        opt.run()
        return ".orch/opt.nb"

    def versions(self) -> dict[str, str]:
        return {"paddle-lite": lite.Opt().version(), "numpy": np.__version__}

    def load(self) -> None:
        config = lite.MobileConfig()
        config.set_model_from_file(self.model)
        self.predictor = lite.create_paddle_predictor(config)

    def feed(self) -> None:
        for index, tensor in enumerate(self.job["inputs"]):
            self.predictor.get_input(index).from_numpy(load_tensor(tensor))

    def run(self) -> None:
        self.predictor.run()

    def save_outputs(self) -> list[dict[str, Any]]:
        names = self.predictor.get_output_names()
        return [save_array(index, name, self.predictor.get_output(index).numpy()) for index, name in enumerate(names)]


create = PaddleLite
