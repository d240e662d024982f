import json

import pytest

from cudlog.errors import ModelError
from cudlog_herd.bouts import format_bout_model, load_bout_model, parse_bout_model
from cudlog_herd.bouts.model import SHIPPED_MODEL_PATH
from support.environment import RELEASED_DATA


def test_released_model_keeps_its_identity():
    assert load_bout_model(RELEASED_DATA / "0.1.0/bout-model.json").identity == "pasture@21ccf851"


def test_format_bout_model_reproduces_shipped_file():
    assert format_bout_model(load_bout_model()) == SHIPPED_MODEL_PATH.read_text("utf-8")


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"format_version": 99}, "has format_version 99"),
        ({"format": "other"}, "is not a bout model"),
        ({"context": []}, "corrupt"),
        ({"rhythm": [[{"weights": [[1]], "biases": [0]}]]}, "corrupt"),
    ],
)
def test_parse_bout_model_rejects_invalid_field(overrides, expected_message):
    text = json.dumps(json.loads(SHIPPED_MODEL_PATH.read_text("utf-8")) | overrides)
    with pytest.raises(ModelError, match=f"^stored model .*{expected_message}"):
        parse_bout_model(text, "stored model")


@pytest.mark.parametrize("text", ["", "[]", "0\t1\tchew"])
def test_load_bout_model_names_invalid_file(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(ModelError, match=r"model\.json is not a bout model"):
        load_bout_model(tmp_path / "model.json")
