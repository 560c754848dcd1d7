"""What we add to the real Keras: any container, Lambda layers whose stored code never runs, and saving again."""

import json
import textwrap

import numpy as np
import pytest

import migration
from tests.support.bytecode import lambda_config
from tests.support.cases import DATA, Case, edited_h5, run_command

pytestmark = pytest.mark.slow

RESUME = """
    import json, sys, numpy as np
    from keras.callbacks import History
    from keras.models import load_model
    from keras.optimizers import SGD

    found = []
    for index, (path, expected) in enumerate(json.loads(sys.argv[1])):
        model, data, history = load_model(path), np.load(expected), History()
        x = data["x0"][0] if "w0" in data else data["x0"]
        predictions = model.predict(x)
        batches = ()
        if "losses" in data and getattr(model, "optimizer", None):
            batches = zip(data["x0"], data["t0"]) if "w0" in data else [(x, data["t0"])] * len(data["losses"])
        losses = [float(np.ravel(model.train_on_batch(*batch))[0]) for batch in batches]
        model.compile(SGD(lr=0.01), "mse")
        model.fit(x, predictions, verbose=0, callbacks=[history])
        model.save("%d.h5" % index)
        found.append([type(model).__module__.startswith("keras."), predictions.tolist(), losses, history.epoch])
    print(json.dumps(found))
"""


def run(folder, source, *arguments):
    (folder / "script.py").write_text(textwrap.dedent(source))
    return run_command("run", "--era", "keras-2.2", "script.py", *arguments, cwd=folder)


def printed(result):
    assert result.returncode == 0, result.stderr[-3000:]
    return json.loads(result.stdout.splitlines()[-1])


def test_every_container_resumes_as_on_its_stack_and_is_saved_so_that_it_converts(tmp_path):
    own = ["k224-adam-batchnorm", "k224-lambda-closure", "k208-py27-lambda-arithmetic"]
    foreign = ["k122-recurrent-gates", "tf21-adam-savedmodel", "tf215-adam-keras", "tf215-keras-lstm-lambda"]
    files = [(Case(name).source, Case(name)) for name in own]
    files += [(DATA / "released/0.1.0/saved_again/k224-upsampling-bilinear.h5", Case("k224-upsampling-bilinear"))]
    files += [(Case(name).source, Case(name)) for name in foreign]
    listed = [[str(path), str(case.folder / "expected.npz")] for path, case in files]
    result = run(tmp_path, RESUME, json.dumps(listed))
    for index, (is_real, predictions, losses, epochs) in enumerate(printed(result)):
        path, case = files[index]
        assert (is_real, epochs) == (case.folder.name not in foreign, [0]), path
        assert (f"could not read {path}" in result.stderr) != is_real
        assert case.close(np.array(predictions), case.data["y0"]), path
        if path == Case("tf215-adam-keras").source:
            assert not losses and "does not run in graph mode" in result.stderr
        elif "losses" in case.data:
            assert case.close(np.array(losses), case.data["losses"]), path
        assert migration.inspect(tmp_path / f"{index}.h5").blockers == []


def test_a_script_reloads_its_own_lambda_with_its_helper_in_a_later_run(tmp_path):
    source = """
        import os, keras

        def twice(x):
            for _ in range(2):
                x = 2 * x
            return x

        if not os.path.exists("model.h5"):
            keras.Sequential([keras.layers.Lambda(lambda x: twice(x) + 1, input_shape=(1,))]).save("model.h5")
        print(keras.models.load_model("model.h5").predict([3.0]).tolist())
    """
    assert [printed(run(tmp_path, source)) for _ in range(2)] == [[[13.0]], [[13.0]]]


def test_a_strangers_lambda_never_runs_and_can_be_supplied(tmp_path):
    marker = tmp_path / "marker"
    code = f"lambda x: [open({str(marker)!r}, 'w'), x][1]"
    config = lambda_config(code, name="strange", arguments={}, output_shape=None, output_shape_type="raw")
    layer = {"class_name": "Lambda", "config": config}
    edited_h5("k224-adam", tmp_path, lambda model: model["config"]["layers"].append(layer))
    source = """
        import json, sys, numpy as np
        from keras.models import load_model

        try:
            load_model("model.h5")
        except Exception as error:
            refusal = str(error)
        model = load_model("model.h5", {"strange": lambda x: -x})
        print(json.dumps([refusal, model.predict(np.load(sys.argv[1])["x0"][0]).tolist()]))
    """
    case = Case("k224-adam")
    refusal, predictions = printed(run(tmp_path, source, case.folder / "expected.npz"))
    assert "stored code is never run. Pass a function in `custom_objects`" in refusal
    assert case.close(np.array(predictions), -case.data["y0"])
    assert not marker.exists()


def test_the_real_keras_stands_in_for_a_stack_that_cannot_be_installed(tmp_path, out, monkeypatch):
    monkeypatch.setenv("KERAS_MIGRATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("legacy_opt.stacks.install.find_python", lambda versions: None)
    report = migration.convert(Case("k224-adam").source, out, reference="auto")
    assert report.status == "verified", report
    assert "So the real Keras 2.2.4 ran on today's TensorFlow" in str(report)
    assert "losses on the old stack" in [check.name for check in report.checks]
