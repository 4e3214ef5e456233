# A PyTorch model for inventory/coreml.yaml, on each of Core ML's sets of compute units.
jobs:
  small-cnn:
    runtime: coreml
    model: small_cnn.py:make
    matrix: {compute_units: [cpu_only, cpu_and_gpu, all]}
    # To run on an iPhone that is attached to the Mac:
    # options: {iphone: My iPhone, development_team: ABCDE12345}
