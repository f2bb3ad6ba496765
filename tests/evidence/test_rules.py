import itertools
import json

import evidencelib
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from surrolab.core import InputError
from surrolab.evidence import RULES, Mass, TotalConflictError, combine, conflict

FRAME = ("A", "B", "C", "D")
SUBSETS = [subset for size in range(1, 5) for subset in itertools.combinations(FRAME, size)]
VARIANTS = {rule: {"rule": rule} for rule in ("dempster", "yager", "pcr5", "pcr6")} | {
    "inagaki_half": {"rule": "inagaki"},
    "inagaki_extreme": {"rule": "inagaki", "share": 1},
}

mass_functions = st.dictionaries(st.sampled_from(SUBSETS), st.integers(1, 50), min_size=1, max_size=5).map(
    lambda counts: Mass({subset: count / sum(counts.values()) for subset, count in counts.items()}, frame=FRAME)
)
source_lists = st.lists(mass_functions, min_size=2, max_size=4)


def get_masses_by_letters(mass):
    """Return the focal masses keyed by their concatenated hypothesis letters."""
    return {"".join(sorted(subset)): value for subset, value in mass.focal.items()}


def make_sources(frame, *sources):
    return [Mass({tuple(letters): mass for letters, mass in source.items()}, frame=list(frame)) for source in sources]


@pytest.fixture(scope="module")
def examples(reference):
    records = json.loads((reference / "evidence" / "dst_examples.json").read_text())["examples"]
    return [(example, make_sources(example["frame"], *example["sources"])) for example in records]


def test_combine_matches_zadeh_example():
    sources = make_sources("CMT", {"M": 0.9, "T": 0.1}, {"C": 0.9, "T": 0.1})
    assert get_masses_by_letters(combine(sources)) == {"T": 1}
    assert get_masses_by_letters(combine(sources, "yager")) == pytest.approx({"T": 0.01, "CMT": 0.99})
    assert get_masses_by_letters(combine(sources, "pcr5")) == pytest.approx({"M": 0.486, "C": 0.486, "T": 0.028})


def test_combine_matches_published_examples(examples):
    cases = [(example, sources, rule) for example, sources in examples for rule in example["published"]]
    assert len(cases) > 10
    for example, sources, rule in cases:
        combined, published = combine(sources, rule), example["published"][rule]
        actual = {letters: combined[tuple(letters)] for letters in published}
        assert actual == pytest.approx(published, abs=example["published_abs_tol"])


@pytest.mark.parametrize("variant", VARIANTS)
def test_combine_matches_exact_arithmetic(examples, variant):
    for example, sources in examples:
        combined, expected = combine(sources, **VARIANTS[variant]), example["computed"][variant]
        assert conflict(sources) == pytest.approx(example["conflict"])
        measures = {
            "mass": combined.__getitem__,
            "bel": combined.belief,
            "pl": combined.plausibility,
            "betp": combined.pignistic,
        }
        for name, measure in measures.items():
            assert {key: measure(tuple(key)) for key in expected[name]} == pytest.approx(expected[name], abs=1e-10)


def test_combine_follows_source_order_when_sequential(examples):
    cases = [(sources, *item) for example, sources in examples for item in example.get("sequential", {}).items()]
    assert cases
    for sources, variant, expected in cases:
        for order, ordered in (("given_order", sources), ("reversed_order", sources[::-1])):
            combined = combine(ordered, sequential=True, **VARIANTS[variant])
            assert get_masses_by_letters(combined) == pytest.approx(expected[order], abs=1e-10)


@pytest.mark.parametrize("rule", ["dempster", "yager", "pcr5", "pcr6"])
@given(sources=source_lists)
def test_combine_matches_evidencelib(rule, sources):
    assume(rule != "dempster" or conflict(sources) < 1 - 1e-9)
    frame = evidencelib.Frame.dst(FRAME)
    first, *others = (
        frame.mass({"|".join(key): mass for key, mass in get_masses_by_letters(source).items()}) for source in sources
    )
    expected, combined = getattr(first, rule)(*others), combine(sources, rule)
    for subset in SUBSETS:
        assert combined[subset] == pytest.approx(expected.mass("|".join(subset)), abs=1e-10)
        assert combined.belief(subset) == pytest.approx(expected.belief("|".join(subset)), abs=1e-10)
        assert combined.plausibility(subset) == pytest.approx(expected.plausibility("|".join(subset)), abs=1e-10)
        assert combined.pignistic(subset) == pytest.approx(expected.pignistic_of("|".join(subset)), abs=1e-10)


@pytest.mark.parametrize("rule", RULES)
@given(sources=source_lists, data=st.data())
def test_combine_is_invariant_to_source_order(rule, sources, data):
    assume(rule != "dempster" or conflict(sources) < 1 - 1e-9)
    shuffled = data.draw(st.permutations(sources))
    assert get_masses_by_letters(combine(shuffled, rule)) == pytest.approx(
        get_masses_by_letters(combine(sources, rule)), abs=1e-14
    )


@pytest.mark.parametrize("rule", RULES)
def test_combine_returns_single_source_unchanged(rule):
    assert get_masses_by_letters(combine(make_sources("AB", {"A": 0.25, "AB": 0.75}), rule)) == {"A": 0.25, "AB": 0.75}


def test_combine_raises_on_total_conflict_only_for_dempster():
    sources = make_sources("AB", {"A": 1}, {"B": 1})
    with pytest.raises(TotalConflictError, match="total conflict"):
        combine(sources)
    assert (
        get_masses_by_letters(combine(sources, "yager"))
        == get_masses_by_letters(combine(sources, "inagaki"))
        == {"AB": 1}
    )
    assert get_masses_by_letters(combine(sources, "pcr5")) == {"A": 0.5, "B": 0.5}


def test_combine_does_not_underflow_under_high_conflict():
    assert get_masses_by_letters(combine(make_sources("ABC", {"A": 1, "C": 1e-20}, {"B": 1, "C": 1e-20}))) == {"C": 1}
    many_sources = make_sources("AB", {"A": 0.9, "B": 0.1}, {"A": 0.1, "B": 0.9}) * 2000
    assert get_masses_by_letters(combine(many_sources)) == pytest.approx({"A": 0.5, "B": 0.5})
    assert get_masses_by_letters(combine(many_sources, "inagaki")) == pytest.approx({"A": 0.25, "B": 0.25, "AB": 0.5})


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: combine([]), "sources must be one or more mass functions"),
        (lambda: combine(make_sources("AB", {"A": 1}) + make_sources("AC", {"A": 1})), "one frame"),
        (lambda: combine(make_sources("AB", {"A": 1}), "yaeger"), "Did you mean 'yager'"),
        (lambda: combine(make_sources("AB", {"A": 1}), "inagaki", share=2), "share must be between 0 and 1, got 2"),
        (lambda: combine(make_sources("AB", {"A": 0.5, "B": 0.5}) * 30, "pcr6"), "sequential=True"),
    ],
)
def test_combine_rejects_invalid_input(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
