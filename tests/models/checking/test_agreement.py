import numpy as np
import pytest

from orchestrator.models.checking.agreement import TOLERANCES, compare

A = np.array


def test_the_worst_output_decides():
    agreement = compare([A([1.0, 2.0]), A([3.0, 4.0])], [A([1.0, 2.0]), A([4.0, 3.0])])
    assert (agreement.cosine, agreement.max_error) == (pytest.approx(24 / 25), 1)


def test_top_k_is_the_share_of_classes_in_common_and_forgives_ties():
    scores = A([[5.0, 4, 3, 2]])
    assert compare(scores, A([[5.0, 1, 3, 2]]), k=2).top_k == 0.5
    assert compare(A([[5.0, 3, 3, 2]]), A([[5.0, 2.9, 3.1, 2]]), k=2).top_k == 1
    assert compare(scores, scores, k=4).top_k is None


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (np.zeros(3), np.zeros(3)),
        (A([1, -np.inf]), A([1, -np.inf])),
        (np.ones((2, 2)), np.ones(4, "float16")),
        (A([1e200, 1e200]), A([1e200, 1e200])),
        (A(3), A([[3]])),
        (np.zeros((0, 9)), np.zeros((0, 9))),
    ],
)
def test_equal_values_agree(expected, actual):
    agreement = compare(expected, actual)
    assert (agreement.max_error, agreement.difference(TOLERANCES["float"])) == (0, None)


def test_zeros_and_wrapped_integers_do_not_pass():
    assert compare(np.ones(3), np.zeros(3)).cosine == 0
    assert compare(A([1], "uint8"), A([3], "uint8")).max_error == 2


@pytest.mark.parametrize(
    ("actual", "said"),
    [
        ([np.ones((3, 2))], "has shape [3, 2]"),
        ([np.full((2, 3), np.nan)], "holds NaN"),
        ([np.full((2, 3), np.inf)], "holds infinity"),
        ([], "there are 0 outputs"),
    ],
)
def test_what_cannot_be_compared_is_a_problem(actual, said):
    agreement = compare([np.ones((2, 3))], actual)
    assert said in agreement.problem and agreement.cosine is None


@pytest.mark.parametrize(
    ("expected", "actual", "precision", "said"),
    [
        (A([9]), A([3]), "int8", "labels"),
        (A([9.0]), A([3]), "int8", "labels"),
        (np.arange(100), A([1, *range(1, 100)]), "float", "99.00%"),
        (np.arange(100), A([1, *range(1, 100)]), "fp16", None),
        (np.zeros(5000, bool), np.arange(5000) == 0, "float", None),
        (A([100, 200], "uint8"), A([101, 199], "uint8"), "float", None),
        ([np.ones(2), np.ones(2)], [np.full(2, 1.01), np.full(2, 0.5)], "float", "0.5 times"),
        (np.zeros(3), np.full(3, 1e-9), "float", None),
        (np.full(3, 1e-9), np.zeros(3), "float", None),
        (np.zeros(3), np.full(3, 0.1), "int8", "near zero"),
    ],
)
def test_each_kind_of_output_has_its_own_measure(expected, actual, precision, said):
    difference = compare(expected, actual).difference(TOLERANCES[precision])
    assert said in difference if said else difference is None


def test_a_given_k_applies_to_the_last_axis_of_any_rank():
    scores = np.arange(48.0).reshape(2, 3, 8)
    assert compare(scores, scores[..., ::-1], k=1).top_k == 0
    assert compare(scores, scores).top_k is None


def test_rounding_is_forgiven_near_zero_and_a_real_difference_is_not():
    quiet = A([3e-6, 0, 1e-7, 0])
    assert compare(quiet, quiet + A([0, 2e-7, -1e-7, 2e-7])).difference(TOLERANCES["float"]) is None
    assert "cosine" in compare(quiet, quiet[::-1]).difference(TOLERANCES["float"])
    even_scores, int8 = np.full(1000, 1e-3), TOLERANCES["int8"]
    assert "cosine" in compare(even_scores, np.zeros(1000), tolerance=int8).difference(int8)


def test_shared_nan_hides_no_other_difference():
    expected = A([np.nan, 1, 2])
    assert compare(expected, A([np.nan, 2, 1]), equal_nan=True).cosine == pytest.approx(0.8)
    assert "holds NaN" in compare(expected, A([np.nan, np.nan, 2]), equal_nan=True).problem


@pytest.mark.parametrize("shape", [(1, 100_000), (1000, 100)])
def test_figures_over_many_blocks_are_those_of_the_whole(shape):
    expected, noise = np.random.default_rng(0).normal(size=(2, *shape))
    actual = np.asfortranarray(expected + noise / 3)
    agreement = compare(expected, actual, k=20)
    lengths = np.linalg.norm(expected), np.linalg.norm(actual)
    assert agreement.cosine == pytest.approx((expected * actual).sum() / lengths[0] / lengths[1])
    assert (agreement.scale, agreement.max_error) == pytest.approx((lengths[1] / lengths[0], abs(noise).max() / 3))
    best = [np.argsort(side)[:, -20:] for side in (expected, actual)]
    assert agreement.top_k == pytest.approx(np.mean([np.isin(*pair) for pair in zip(*best, strict=True)]))
