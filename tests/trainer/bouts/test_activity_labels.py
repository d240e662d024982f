import pytest

from cudlog.errors import ConfigError
from cudlog_trainer.bouts.activity_labels import infer_state, parse_label_options

LABELS_BY_STATE = {
    "rumination": ["Rumination (windy)", "lying chewing cud", "LyingRuminating", "cudding"],
    "eating": ["standing eating", "walking_grazing", "Feeding", "eating at the feed bunk"],
    "idle": ["Lying down", "standing", "Walking to the pasture", "drinking", "Resting (panting)"],
    None: [
        *("not ruminating", "non-eating", "eating/ruminating", "ruminating?", "standing chewing"),
        *("resting, chewing", "standing at feed bunk", "lying wiederkauen", "heat", "Barn", ""),
    ],
}


@pytest.mark.parametrize(("state", "labels"), LABELS_BY_STATE.items())
def test_infer_state_reads_compound_labels(state, labels):
    assert {label: infer_state(label) for label in labels} == dict.fromkeys(labels, state)


def test_user_mapping_overrides_inference():
    assert parse_label_options(["Other=ignore"]).map_label("other") == "ignore"


def test_notes_name_inferred_and_unknown_labels_only():
    mapper = parse_label_options(["R=rumination"])
    for label in ("r", "Eating", "grazing", "milking"):
        mapper.map_label(label)
    inferred, unknown = mapper.format_notes()
    assert inferred == "Read as eating: grazing."
    assert unknown.startswith("Omitted the time labelled: milking.")


@pytest.mark.parametrize("options", [["cud"], ["cud=chewing"], ["a=idle", "A=eating"]])
def test_invalid_label_option_is_rejected(options):
    with pytest.raises(ConfigError, match="--label"):
        parse_label_options(options)
