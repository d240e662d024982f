import json
import math
import shutil
from copy import replace

import pytest

from cudlog.errors import ModelError
from cudlog.recognition.bundle import (
    DETECTOR_FILE_NAME,
    MANIFEST_FILE_NAME,
    list_shipped_bundles,
    load_bundle,
    save_bundle,
)
from support.environment import RELEASED_DATA


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(load_bundle("svm").directory, tmp_path / "copy")


def edit_manifest(directory, edit):
    manifest = json.loads((directory / MANIFEST_FILE_NAME).read_text())
    edit(manifest)
    (directory / MANIFEST_FILE_NAME).write_text(json.dumps(manifest))


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize(
    ("release", "identity", "format_version"),
    [
        ("0.1.0", "default@bb13c1a6", 1),
        ("0.1.0", "svm@c86c3ede", 1),
        ("0.2.0", "default@7f092207", 2),
    ],
)
def test_released_bundle_keeps_identity_and_format(release, identity, format_version, tmp_path):
    save_bundle(load_bundle(RELEASED_DATA / release / "bundles" / identity.split("@")[0]), tmp_path)
    assert load_bundle(tmp_path).identity == identity
    assert json.loads((tmp_path / MANIFEST_FILE_NAME).read_text())["format"] == format_version


def test_default_bundle_is_under_200_kb():
    assert sum(path.stat().st_size for path in load_bundle("default").directory.iterdir()) <= 200e3


def test_default_detector_uses_only_builtin_int8_operators():
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(load_bundle("default").network)
    assert schema.BuiltinOperator.CUSTOM not in {code.builtinCode for code in model.operatorCodes}
    tensor_types = {tensor.type for tensor in model.subgraphs[0].tensors}
    assert tensor_types == {schema.TensorType.INT8, schema.TensorType.INT32}  # biases are int32


@pytest.mark.parametrize("name", list_shipped_bundles())
def test_save_bundle_reproduces_shipped_files(name, tmp_path):
    bundle = load_bundle(name)
    save_bundle(bundle, tmp_path)
    for file_name in (MANIFEST_FILE_NAME, *bundle.files):
        assert (tmp_path / file_name).read_bytes() == (bundle.directory / file_name).read_bytes()


def test_save_bundle_removes_previous_classifier(bundle_copy):
    save_bundle(load_bundle("default"), bundle_copy)
    assert not (bundle_copy / "classifier.npz").exists()


def test_checksum_survives_integer_value_of_float_setting(tmp_path):
    bundle = load_bundle("default")
    bundle = replace(bundle, decoding=replace(bundle.decoding, temperature=2))
    save_bundle(bundle, tmp_path)
    assert load_bundle(tmp_path).checksum == bundle.checksum


def test_load_bundle_accepts_nan_score(tmp_path):
    save_bundle(replace(load_bundle("default"), scores={"event_f1": math.nan}), tmp_path)
    assert math.isnan(load_bundle(tmp_path).scores["event_f1"])


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda path: (path / DETECTOR_FILE_NAME).unlink(),
        lambda path: truncate_file(path / DETECTOR_FILE_NAME),
        lambda path: truncate_file(path / "classifier.npz"),
        lambda path: (path / MANIFEST_FILE_NAME).write_text("{"),
        lambda path: (path / MANIFEST_FILE_NAME).write_text("[]"),
        lambda path: edit_manifest(path, lambda manifest: manifest.pop("kinds")),
        lambda path: edit_manifest(path, lambda manifest: manifest["kinds"].reverse()),
        lambda path: edit_manifest(path, lambda manifest: manifest["front_end"].update(hop=0)),
        lambda path: edit_manifest(path, lambda manifest: manifest["decoding"].update(extra=1)),
    ],
)
def test_load_bundle_rejects_corrupt_bundle(bundle_copy, corrupt):
    corrupt(bundle_copy)
    with pytest.raises(ModelError, match="copy is damaged"):
        load_bundle(bundle_copy)


@pytest.mark.parametrize("changes", [{"format": 99, "front_end": None}, {"classifier": "forest"}])
def test_load_bundle_asks_for_upgrade_on_newer_manifest(bundle_copy, changes):
    edit_manifest(bundle_copy, lambda manifest: manifest.update(changes))
    with pytest.raises(ModelError, match="Upgrade"):
        load_bundle(bundle_copy)


def test_load_bundle_lists_shipped_names_for_unknown_model():
    with pytest.raises(ModelError, match="default"):
        load_bundle("defualt")
