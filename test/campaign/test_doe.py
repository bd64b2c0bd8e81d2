import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_agent_ros.campaign.doe import pareto
from meta_agent_ros.campaign.doe.designs import Space
from meta_agent_ros.campaign.doe.effects import effects
from meta_agent_ros.campaign.doe.factors import Factor, Objective
from meta_agent_ros.campaign.doe.surrogate import SurrogateSearch
from meta_agent_ros.campaign.expression import calculate
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.campaign.study import Result
from meta_agent_ros.errors import InputError

COSTS = st.integers(1, 4).flatmap(
    lambda n: st.lists(st.lists(st.integers(0, 5), min_size=n, max_size=n), min_size=1, max_size=40)
)


def ranks_by_brute_force(costs):
    beats = (costs[:, None] <= costs).all(axis=2) & (costs[:, None] < costs).any(axis=2)
    ranks, rank = np.full(len(costs), -1), 0
    while (left := ranks < 0).any():
        ranks[left & ~beats[left].any(axis=0)], rank = rank, rank + 1
    return ranks


@given(COSTS, st.integers(1, 45))
def test_pareto_sorting_and_promotion_agree_with_brute_force(rows, count):
    costs = np.array(rows, dtype=float)
    expected = ranks_by_brute_force(costs)
    assert (pareto.ranks(costs) == expected).all()
    assert (pareto.on_front(costs) == (expected == 0)).all()
    chosen = pareto.most_promising(costs, count)
    assert len(set(chosen)) == len(chosen)
    assert sorted(expected[chosen]) == sorted(expected)[:count]


def test_promotion_spreads_along_the_front():
    x = np.linspace(0, 1, 101)
    assert sorted(pareto.most_promising(np.column_stack([x, 1 - x]), 3)) == [0, 50, 100]


def test_the_hypervolume_of_zdt1s_front_is_the_analytic_one():
    x = np.linspace(0, 1, 5000)
    found = pareto.hypervolume(np.column_stack([x, 1 - np.sqrt(x)]), np.array([1.1, 1.1]))
    assert found == pytest.approx(1.21 - 1 / 3, abs=1e-3)


def test_sensitivities_of_the_ishigami_function_are_the_analytic_ones():
    factor = Factor("continuous", -math.pi, math.pi)
    points = Space(dict.fromkeys("abc", factor)).sample("sobol", 4096, [0])
    a, b, c = (np.array([point[name] for point in points]) for name in "abc")
    outputs = np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)
    shares = [
        each.share for each in effects(dict.fromkeys("abc", factor), points, outputs).values()
    ]
    assert shares == pytest.approx([0.314, 0.442, 0], abs=0.02)


@pytest.mark.parametrize("design", ["factorial", "sobol"])
def test_a_weak_factor_is_not_hidden_by_a_strong_one(design):
    space = Space({"x": Factor("continuous", 0, 10), "y": Factor("continuous", 0, 4)})
    points = space.factorial(5) if design == "factorial" else space.sample(design, 64, [0])
    steps = np.linspace(0, 1, 5 if design == "factorial" else 500)

    def cost(x, y):
        return (x - 3) ** 2 + (y - 2) ** 2 + 0.5 * x * y

    table = cost(10 * steps[:, None], 4 * steps)
    found = effects(space.factors, points, np.array([cost(**point) for point in points]))
    within = 1e-9 if design == "factorial" else 0.02
    assert found["y"].share == pytest.approx(table.mean(axis=0).var() / table.var(), abs=within)


def test_adaptive_search_nears_the_concave_front_of_zdt2():
    space = Space({f"x{n}": Factor("continuous", 0, 1) for n in range(5)}, ["x0 + x1 <= 1.5"])
    found = []

    def evaluate(points):
        for point in points:
            first, *others = point.values()
            g = 1 + 9 * np.mean(others)
            outputs = {"f1": first, "f2": g - first**2 / g}
            failed = point["x2"] > 0.9
            found.append(Result(len(found), point, {} if failed else outputs, "no" * failed, 0.0))
        return found[-len(points) :]

    SurrogateSearch(space, {"f1": Objective(), "f2": Objective()}, 0).run(evaluate, 60, 4)
    costs = np.array([list(result.outputs.values()) for result in found if not result.error])
    assert len(found) == 60 and all(space.allows(result.point) for result in found)
    assert pareto.hypervolume(costs, np.array([1.1, 1.1])) > 0.8 * (1.21 - 2 / 3)


def test_a_latin_hypercube_has_one_point_in_each_stratum_of_each_kind_of_factor():
    factors = {"g": Factor("log", 1, 1e6), "n": Factor("integer", 1, 6)}
    factors["c"] = Factor("categorical", values=tuple("uvwxyz"))
    points = Space(factors).sample("latin_hypercube", 6, [3])
    assert sorted(int(math.log10(p["g"])) + 1 for p in points) == sorted(p["n"] for p in points)
    assert {p["n"] for p in points} == set(range(1, 7)) and len({p["c"] for p in points}) == 6


def test_factors_are_read_in_si(campaign):
    factors = {"x": [0, "90°"], "v": ["60 rpm", "1 rad/s", "0 rad/s"], "mesh": ["2d", "3d"]}
    read = campaign(factors=factors).study.factors
    assert (read["x"].high, read["x"].unit) == (pytest.approx(math.pi / 2), "rad")
    assert read["v"].values == pytest.approx((2 * math.pi, 1, 0)) and read["mesh"].values[0] == "2d"


def test_a_mistyped_range_and_a_reference_that_no_point_reaches_are_pointed_out(campaign):
    events = []
    state = campaign(
        {"emit": events.append},
        factors={"heat": ["10 C", "40 C"], "mesh": ["2d", "3d"], "word": {"values": ["8 bit"]}},
        objectives={"cost": {"reference": 0}, "mass": "minimize"},
        evaluator={"kind": "formula", "outputs": {"cost": 1, "mass": 2}},
    ).run()
    (warning,) = (event.message for event in events if event.kind == "warning")
    assert "study.yaml: factors.heat: read as two names" in warning and "write degC" in warning
    assert "hypervolume of 0, as none is better than the reference cost=0" in state.message


@pytest.mark.parametrize(
    ("unit", "written", "size"),
    [
        ("m", "5 mm", 0.005),
        ("m", 5, 5),
        ("", "5 mm", 0.005),
        ("degC", "300 K", 26.85),
        ("dB", "3 dB", 3),
        ("rad RMS", "180 deg", math.pi),
    ],
)
def test_a_reference_is_read_in_its_objectives_unit(unit, written, size):
    assert Objective(unit=unit, reference=written).reference == pytest.approx(size)


@pytest.mark.parametrize(
    "text", ["().__class__", "open('f')", "[1] * 9", "9^9^9^9", "'a' * 99", "(lambda: 1)()", "1/0"]
)
def test_an_expression_reaches_nothing_but_arithmetic(text):
    with pytest.raises(InputError):
        calculate(text, {})


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"factors": {"x": [4, 0]}}, r"study.yaml:4: factors.x.min: 4 is not below"),
        ({"factors": {"x": "0..4"}}, r"factors.x: expected a range such as \[0, 4\]"),
        ({"factors": {"x": ["1 m", "2 s"]}}, "differ in dimension"),
        ({"factors": {"x": [1, "90 deg"]}}, "every value its unit"),
        ({"factors": {"x": ["1 m", "2 mtr"]}}, "check their units"),
        ({"factors": {"x": {"type": "log", "min": 0, "max": 1}}}, "above 0"),
        ({"factors": {"x": {"mni": 0, "max": 1}}}, "did you mean min"),
        ({"factors": {n: [0, 1] for n in "abcdefghx"}}, "1,953,125 points"),
        ({"constraints": ["y < 1"]}, "constraints.0: y < 1: y is unknown"),
        ({"constraints": ["x > 9"]}, "no point of the factorial"),
        ({"constraints": ["x + 1"]}, "expected a comparison"),
        ({"objectives": {"cost": {"unit": "mm"}}}, "write m"),
        (
            {"objectives": {"cost": {"unit": "rad/s", "reference": "10 Hz"}}},
            r"study.yaml:\d+: objectives.cost.reference: '10 Hz' has the wrong dimension",
        ),
        ({"evaluator": {"kind": "magic"}}, "evaluator.kind: expected python"),
        ({"evaluator": {"kind": "python", "function": "no.py:f"}}, "no.py: No such file"),
        (
            {"evaluator": {"kind": "formula", "outputs": {"cost": 1}, "depends_on": os.devnull}},
            "not a regular file",
        ),
        ({"stages": {"design": "promote", "points": 2}}, "needs a stage before it"),
        ({"stages": {"design": "sobol"}}, "points: required"),
        ({"plugin": "other"}, "expected doe, paper-repro"),
    ],
)
def test_a_bad_study_is_refused_with_its_place_and_cause(campaign, keys, cause):
    with pytest.raises(InputError, match=cause):
        campaign(**keys)


def test_a_study_or_campaign_that_is_named_loosely_is_found_or_its_choices_given(campaign):
    made = campaign()
    assert made.records.find("Last").id == made.state.id
    with pytest.raises(InputError, match=r"No such file; the shipped studies are .*elbow_gains"):
        made.from_file(made.resources, "elbow_gain")


def test_campaign_stored_with_a_reference_of_the_wrong_dimension_still_runs(campaign):
    first = campaign()
    study = first.records.study(first.state.id)
    study["objectives"] = {"cost": {"unit": "rad/s", "reference": "10 Hz"}}
    stored = first.state.model_copy(update={"id": "0" * 12})
    first.records.create(stored, study)
    assert Campaign.load(first.resources, stored.id).run().status == "finished"


def test_stage_that_is_invalid_is_not_also_called_missing(campaign):
    with pytest.raises(InputError, match=r"stages\.0\.design") as error:
        campaign(stages=[{"design": "magic"}])
    assert "at least 1" not in str(error.value)


def test_kelvin_stays_kelvin_and_notes_may_be_empty(cli, tmp_path):
    for ends, best in ("[300 K, 400 K]", "has y 300"), ("[40 degC, 50 degC]", "has y 40"):
        (study := tmp_path / "study.yaml").write_text(
            f"name: k\nnotes:\nfactors: {{T: {ends}}}\nobjectives: {{y: minimize}}\n"
            "evaluator: {kind: formula, outputs: {y: T}}\nstages: [{design: factorial, levels: 2}]"
        )
        code, out, err = cli("campaign", "run", study, "--workers", 1, "--data-dir", tmp_path)
        assert code == 0 and best in out + err
