"""The ways into an era: a module, a worker and a notebook."""

import textwrap

import pytest

import legacy_opt
from tests.support.cases import run_command, run_python


def write(path, source):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(source))


@pytest.mark.slow
def test_a_module_runs_with_its_package_and_its_workers(tmp_path):
    write(tmp_path / "project" / "__init__.py", "from keras.layers import *")
    write(
        tmp_path / "project" / "data.py",
        """
        import keras, numpy as np

        class Batches(keras.utils.Sequence):
            def __len__(self):
                return 4

            def __getitem__(self, index):
                return np.full((1, 1), index, np.float), np.zeros((1, 1))

        def versions():
            import tensorflow as tf
            return keras.__version__, tf.__version__
        """,
    )
    write(
        tmp_path / "project" / "train.py",
        """
        import multiprocessing, sys, keras
        from . import Dense, data

        if __name__ == "__main__":
            model = keras.models.Sequential([Dense(1, input_dim=1, kernel_initializer="ones")])
            model.compile(keras.optimizers.SGD(lr=0.0), "mse")
            history = model.fit_generator(data.Batches(), workers=2, use_multiprocessing=True, verbose=0).history
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(sys.argv[1:], history, pool.apply(data.versions))
        """,
    )
    result = run_command("run", "-m", "project.train", "--era", "mine", cwd=tmp_path)
    # The mean of 0, 1, 4 and 9.
    assert result.stdout == "['--era', 'mine'] {'loss': [3.5]} ('2.2.4', '1.13.2')\n", result.stderr


@pytest.mark.parametrize(
    ("name", "cause"), [("project.lost", "There is no module"), ("project", "without a __main__.py")]
)
def test_a_module_that_cannot_run_is_refused(tmp_path, name, cause):
    write(tmp_path / "project" / "__init__.py", "raise SystemExit(9)")
    result = run_command("run", "-m", name, cwd=tmp_path)
    assert (result.returncode, cause in result.stderr) == (2, True)


@pytest.mark.slow
def test_one_call_turns_a_notebook_into_an_era(tmp_path):
    cells = """
        import legacy_opt
        legacy_opt.enter_era("keras-2.1")
        import keras, tensorflow as tf
        legacy_opt.enter_era("keras-2.1.6")  # The cell is run again.
        model = keras.Sequential([keras.layers.Lambda(lambda x: tf.log(x), input_shape=(1,))])
        print(keras.__version__, keras.models.model_from_json(model.to_json()).predict([1.0]))
        try:
            legacy_opt.enter_era("tf-2")
        except legacy_opt.MigrationError as error:
            print(error.remedy)
        import cairocffi
    """
    result = run_python("-c", textwrap.dedent(cells), cwd=tmp_path)
    assert result.stdout == "2.1.6 [[0.]]\nRestart it for another era.\n", result.stderr
    assert result.stderr.endswith("Install it with: pip install cairocffi\n")


def test_an_era_cannot_start_after_todays_tensorflow():
    pytest.importorskip("tensorflow")
    with pytest.raises(legacy_opt.MigrationError, match="has been imported already"):
        legacy_opt.enter_era("keras-2.2")
