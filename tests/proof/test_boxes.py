"""A certificate with boxes: its file, its printed proof, and edits that both checks refuse."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from flint import fmpq

from ctlyap import checker, load_certificate, proof_text
from ctlyap.algebra.bernstein import bernstein
from ctlyap.proof.storage import check_json
from ctlyap.proof.theorem import to_json
from ctlyap.proof.verifier import verify

SAMPLE = Path(__file__).parents[1] / "samples" / "certificate-v6-boxes.json"


@pytest.fixture(scope="module")
def certificate():
    return load_certificate(SAMPLE)


def test_bernstein_coefficients_give_the_polynomial_back():
    """1 + 2x + 3x² at the middle of [1, 3] is 17."""
    powers = np.array([fmpq(1), fmpq(2), fmpq(3)])
    first, middle, last = bernstein(powers, [(fmpq(1), fmpq(3))])
    assert (first, last, (first + 2 * middle + last) / 4) == (6, 34, 17)


def test_the_sample_is_checked_and_printed(certificate):
    data = json.loads(SAMPLE.read_text())
    assert checker.check(data).status == "proved"
    assert data["bound"].endswith("with the V of a box that holds the parameters")
    assert proof_text(certificate).count("Step 2.") == len(certificate.boxes) > 2


def with_ends(certificate, number, axis, side, end):
    boxes = list(certificate.boxes)
    ends = [list(pair) for pair in boxes[number].ends]
    ends[axis][side] = end
    boxes[number] = boxes[number]._replace(ends=tuple(map(tuple, ends)))
    return replace(certificate, boxes=tuple(boxes))


def refusals(certificate):
    ours, theirs = verify(certificate), checker.check(to_json(certificate))
    assert (ours.status, theirs.status) == ("refuted", "refuted")
    return ours.reason, theirs.reason


def test_a_gap_is_found_however_thin(certificate):
    for number, box in enumerate(certificate.boxes):
        for axis, (low, _) in enumerate(box.ends):
            thinner = with_ends(certificate, number, axis, 0, low + fmpq(1, 10**30))
            assert all("gap" in why for why in refusals(thinner))


def test_a_better_rate_is_refused(certificate):
    refusals(replace(certificate, decay=certificate.decay - fmpq(1, 100)))


def test_each_box_is_checked(certificate):
    """A further box reaches a step at which the method diverges."""
    (_, low, _), (_, *betas) = certificate.setting.ranges
    wide = certificate.boxes[-1]._replace(ends=((low, fmpq(1)), tuple(betas)))
    stretched = replace(certificate, boxes=(*certificate.boxes, wide))
    assert all("semidefinite" in why for why in refusals(stretched))


@pytest.mark.parametrize("boxes", [[], [1], [{"ends": [["0"]]}], "box"])
def test_malformed_boxes_are_refused(boxes):
    data = json.loads(SAMPLE.read_text()) | {"boxes": boxes}
    assert checker.check(data).status != "proved"
    try:
        assert check_json(data)[0].status == "refuted"
    except ValueError as error:
        assert "box" in str(error)
