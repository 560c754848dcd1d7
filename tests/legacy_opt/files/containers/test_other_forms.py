"""Archives, folders of checkpoints, TensorFlow.js, and files that only need to be named for what they are."""

import io
import json
import shutil
import tarfile
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import migration
from legacy_opt.files.reader import open_source
from tests.support.cases import Case
from tests.support.refusals import assert_refused
from tests.support.remedies import refusal_of

SAVED, H5, JS = Case("tf21-adam-savedmodel").source, Case("k224-adam").source, Case("tfjs-layers")


def values(path, **options):
    with open_source(path, **options) as source:
        return [weight.array.read() for weight in source.weights]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar", None])
def test_the_latest_version_of_a_saved_model_is_found(tmp_path, kind):
    shutil.copytree(SAVED, tmp_path / "export" / "10")
    shutil.copytree(Case("tf24-savedmodel-string-lookup").source, tmp_path / "export" / "9")
    path = shutil.make_archive(tmp_path / "model", kind, tmp_path, "export") if kind else tmp_path / "export"
    np.testing.assert_equal(values(path), values(SAVED))


def test_the_output_of_an_archive_lies_beside_it(tmp_path):
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.add(H5, "../../inner.h5")
    assert migration.convert(tmp_path / "model.tar.gz", verify=False).output == tmp_path / "model.keras"
    assert not (tmp_path.parents[1] / "inner.h5").exists()


def test_the_guards_of_an_archive(tmp_path, out):
    path = tmp_path / "model.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        link = tarfile.TarInfo("model.h5")
        link.type, link.linkname = tarfile.SYMTYPE, str(H5)
        archive.addfile(link)
    assert_refused(path, out, "archive without a SavedModel")
    with tarfile.open(path, "w:gz") as archive:
        bomb = tarfile.TarInfo("model.h5")
        bomb.size = 2**27
        archive.addfile(bomb, io.BytesIO(bytes(bomb.size)))
    assert_refused(path, out, "the limit is")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(H5, "a.h5")
        archive.write(H5, "b.h5")
    assert_refused(path, out, "holds 2 models: a.h5, b.h5")
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(SAVED / "saved_model.pb", "m/saved_model.pb")
    assert_refused(path, out, "model.tar.gz/m/variables/variables.index is missing")


def test_a_folder_means_its_latest_checkpoint_or_says_that_it_cannot_tell(tmp_path):
    case = Case("checkpoint-manager")
    run = shutil.copytree(case.folder / "run", tmp_path / "run")
    (run / "checkpoint").write_text('model_checkpoint_path: "C:\\\\\\\\runs\\\\\\\\ckpt-4"\n')
    np.testing.assert_equal(values(case.source, weights=run), values(case.source, weights=run / "ckpt-4"))
    (run / "checkpoint").unlink()
    named = refusal_of(case.source, weights=run).remedy.removeprefix("Name one, such as ").removesuffix(".")
    assert values(case.source, weights=named)


@pytest.mark.parametrize(
    ("files", "latest"),
    [(["w.9-0.70.h5", "w.10-0.50.h5"], "w.10-0.50.h5"), (["w-0.70.h5", "w-1.50.h5"], None), (["a1.h5", "b2.h5"], None)],
)
def test_the_files_of_a_model_checkpoint_go_by_their_epoch(tmp_path, out, files, latest):
    for name in files:
        shutil.copy(H5, tmp_path / name)
    if latest:
        assert migration.inspect(tmp_path).source.name == latest
    else:
        assert_refused(tmp_path, out, "a folder without")


def rewritten_for_js(folder, edit):
    document = json.loads(JS.source.read_text())
    edit(document, document["weightsManifest"][0])
    shutil.copy(JS.folder / "group1-shard1of1.bin", folder)
    (folder / "model.json").write_text(json.dumps(document))
    return folder / "model.json"


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16"])
def test_quantised_weights_in_several_shards(tmp_path, dtype):
    def quantise(document, group):
        sizes = [np.prod(entry["shape"]) for entry in group["weights"]]
        data = np.concatenate([np.arange(size) % 7 for size in sizes]).astype(dtype).tobytes()
        group["paths"] = [f"shard{start}" for start in range(0, len(data), 51)]
        for name in group["paths"]:
            (tmp_path / name).write_bytes(data[int(name[5:]) :][:51])
        for entry in group["weights"]:
            entry["quantization"] = {"dtype": dtype} | ({} if dtype == "float16" else {"scale": 0.5, "min": -1})

    for found in values(rewritten_for_js(tmp_path, quantise)):
        stored = np.arange(found.size) % 7
        np.testing.assert_array_equal(found.ravel(), stored if dtype == "float16" else stored / 2 - 1)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda document, group: group.update(paths=[str(JS.folder / "group1-shard1of1.bin")]), "outside its folder"),
        (lambda document, group: group.update(paths=["../shard"]), "outside its folder"),
        (lambda document, group: group.update(paths=["gone"]), "gone is missing"),
        (lambda document, group: group["weights"][0].update(shape=[10**9]), "asks for 4,000,"),
        (
            lambda document, group: group["weights"][0].update(name="other/gamma"),
            "no variable batch_normalization/gamma",
        ),
        (lambda document, group: document.update(format="graph-model"), "graph model"),
    ],
)
def test_the_guards_of_tensorflow_js(tmp_path, out, edit, cause):
    assert_refused(rewritten_for_js(tmp_path, edit), out, cause)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_frozen_graph_is_named(tmp_path, out, as_text):
    with tf.Graph().as_default() as graph:
        tf.identity(tf.constant(np.ones(99), name="dense/kernel"))
    assert_refused(tf.io.write_graph(graph, str(tmp_path), "frozen.pb", as_text), out, "frozen TensorFlow graph")


class Own(keras.layers.Layer):
    def call(self, x):
        return x


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("layer", "name", "advice", "arguments"),
    [
        (lambda: keras.layers.Dense(1), "plain.keras", "load_model`.", {}),
        (Own, "own.keras", "`custom_objects`: Own", {"custom_objects": {"Own": Own}}),
        (lambda: keras.layers.Lambda(lambda x: x, (1,)), "lambda.keras", "`safe_mode=False`", {"safe_mode": False}),
        (lambda: keras.layers.Dense(1), "compiled.h5", "`compile=False`", {"compile": False}),
    ],
)
def test_a_file_of_keras_3_opens_as_the_refusal_says(tmp_path, layer, name, advice, arguments):
    model = keras.Sequential([keras.Input((1,)), layer()])
    model.compile("sgd", "mse")
    model.save(tmp_path / name)
    remedy = refusal_of(tmp_path / name).remedy
    assert advice in remedy
    assert len(remedy.split(". ")) == 1 + len(arguments)
    assert keras.saving.load_model(tmp_path / name, **arguments)
