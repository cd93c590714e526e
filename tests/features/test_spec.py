import pytest

from features.errors import BadInput
from features.spec import Spec
from tests.markets import watch_spec

SETTINGS = watch_spec().to_dict()


def test_a_spec_survives_its_plain_form():
    assert Spec.from_dict(SETTINGS) == watch_spec()


def test_every_feature_has_a_sentence_that_the_user_may_replace():
    assert all(feature.sentence.endswith(".") for feature in watch_spec().features.values())
    own = Spec.from_dict(SETTINGS | {"features": {"it": {"kind": "number", "column": "size_mm", "about": "Width."}}})
    assert own.features["it"].sentence == "Width."


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"kind": "guess"}, "features.it: kind must be one of"),
        ({"kind": "number", "column": "size"}, 'Did you mean "size_mm"'),
        ({"kind": "number", "column": "price"}, "known only once sold"),
        ({"kind": "number", "column": "brand"}, 'cannot read "brand", a category'),
        ({"kind": "window", "days": 0}, "features.it.days"),
        ({"kind": "group", "by": []}, "features.it.by"),
        ({"kind": "last", "premium": True}, "must come before it"),
        ({"kind": "ratio", "of": "it", "to": "size_mm"}, 'unknown "it"'),
        ({"kind": "estimate", "of": [["brand", "title", "size_mm"]]}, "only the last"),
    ],
)
def test_a_wrong_feature_is_named_with_its_cause(feature, message):
    with pytest.raises(BadInput, match=message):
        Spec.from_dict(SETTINGS | {"features": {"it": feature}})


def test_a_feature_over_time_needs_the_date():
    with pytest.raises(BadInput, match="needs the date of sale"):
        Spec.from_dict(watch_spec(dated=False).to_dict() | {"features": {"it": {"kind": "last"}}})


@pytest.mark.parametrize(
    "features",
    [
        {"it": {"kind": "group", "by": ["brand", "size_mm"]}},
        {"width": {"kind": "number", "column": "size_mm"}, "it": {"kind": "ratio", "of": "width", "to": "width"}},
    ],
)
def test_a_feature_that_could_break_a_declared_effect_is_refused(features):
    columns = SETTINGS["columns"] | {"size_mm": {"type": "number", "effect": "increasing"}}
    with pytest.raises(BadInput, match='"size_mm" is declared increasing'):
        Spec.from_dict(SETTINGS | {"columns": columns, "features": features})
