"""Plug-ins in packages of their own, laid out as pip would leave them."""

RECORD = """
from orchestrator.plugin import Backend

BACKEND = Backend(runtimes={{"{name}": "{name}.runtime:Twice"}})
"""
RUNTIME = """
from orchestrator.plugin import Binding, Runtime, RuntimeOptions, Wanted, engine_bundle, read_engine_report

class Options(RuntimeOptions):
    factor: float = 2

class Twice(Runtime):
    name, options_type, formats = "{name}", Options, ("onnx",)

    def bind(self, job, target, answer):
        environment = target.provision(Wanted(self.name))
        job = target.prepare(job, None)
        bundle = engine_bundle(job, target, "{name}.engine:Twice", environment=environment, output="y")
        return Binding(job, bundle, read_engine_report)
"""
ENGINE = """
from orchestrator.plugin.engine import Engine, load_tensor, save_array

from .arithmetic import multiply

class Twice(Engine):
    def versions(self):
        return dict({name}="1")

    def load(self):
        self.factor = self.options["factor"]

    def feed(self):
        self.x = load_tensor(self.job["inputs"][0])

    def run(self):
        self.y = multiply(self.x, self.factor)

    def save_outputs(self):
        return [save_array(0, self.job["output"], self.y)]
"""
ARITHMETIC = "def multiply(x, factor):\n    return x * factor\n"
QUICK = {"launches": 1, "warmup": 0, "repeats": 2}


def install(site, name, **modules):
    """Adds the runtime `name`, which computes what `doubling_model` does. `modules` replace its own."""
    own = {"__init__": RECORD, "runtime": RUNTIME, "engine": ENGINE, "arithmetic": ARITHMETIC}
    files = {f"{name}/{module}.py": code.format(name=name) for module, code in own.items()}
    files |= {f"{name}/{module}.py": code for module, code in modules.items()}
    files[f"orch_{name}-1.dist-info/METADATA"] = f"Metadata-Version: 2.1\nName: orch-{name}\nVersion: 1\n"
    files[f"orch_{name}-1.dist-info/entry_points.txt"] = f"[orch.backends]\n{name} = {name}:BACKEND\n"
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
