import json

import pytest

from tests.support.cases import Case, run_python

ON_TWO_REPLICAS = """
import sys
import tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import legacy_opt
from tests.support.cases import Case
case = Case(sys.argv[1])
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = legacy_opt.load_model(case.source)
print(model.fit(case.batch("x"), case.batch("t"), epochs=3, shuffle=False, verbose=0).history["loss"])
"""


@pytest.mark.slow
def test_a_masked_loss_on_two_replicas_is_that_of_one():
    name = "tf210-mask-through-a-bare-layer"
    losses = json.loads(run_python("-c", ON_TWO_REPLICAS, name).stdout)
    assert losses == pytest.approx(Case(name).data["losses"].tolist(), 1e-5)
