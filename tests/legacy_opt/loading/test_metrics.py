import numpy as np
import pytest

import legacy_opt
from tests.support.cases import Case, edited_h5


def test_a_saved_metric_may_wrap_a_function_that_is_now_only_a_loss(tmp_path):
    wrapper = {"class_name": "MeanMetricWrapper", "config": {"name": "kld", "dtype": "float32", "fn": "kl_divergence"}}
    case = Case("tf210-tfa-cocob")
    path = edited_h5(case.folder.name, tmp_path, lambda config: config.update(metrics=[[wrapper]]), "training_config")
    model, x = legacy_opt.load_model(path), case.batch("x")
    y = np.clip(model.predict_on_batch(x), 1e-7, 1)
    logs = model.test_on_batch(x, np.ones_like(y), return_dict=True)
    assert logs["kld"] == pytest.approx(-np.log(y).sum(-1).mean(), 1e-4)
