"""A PyTorch model for coreml.yaml. Its weights are random."""

import torch
from torch import nn


def make():
    widths = [(3, 32), (32, 64), (64, 128), (128, 256)]
    layers = [layer for width in widths for layer in (nn.Conv2d(*width, 3, stride=2, padding=1), nn.ReLU())]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 10))
    return model, torch.ones(1, 3, 224, 224)
