"""Comparing two things that were timed in turns."""

import statistics


def paired(ours, theirs):
    """The figures and the ratio of two series of latencies that were measured in turns."""
    ratios = sorted(one / other for one, other in zip(ours, theirs, strict=True))
    ratio, reach = statistics.median(ratios), round(len(ratios) ** 0.5)  # the sign test's 95% interval
    low, high = ratios[len(ratios) // 2 - reach], ratios[len(ratios) // 2 + reach - 1]
    figures = f"{statistics.median(ours):.2f} ms / {statistics.median(theirs):.2f} ms; pairs {low:.3f} to {high:.3f}"
    return figures, max(ratio, 1 / ratio)
