from migration.rules.plan import make_plan
from tests.support.rules import literal, sequential, source_of, stored


def steps(shape, layer, loss=None):
    plan = make_plan(source_of(sequential(shape, layer), loss=loss))
    return [step.layer for step in plan.model.steps], list(plan.findings.rules)


def test_time_major():
    layers, rules = steps([4, 3], stored("LSTM", name="rnn", units=2, time_major=True, return_sequences=True))
    assert [layer.config["name"] for layer in layers] == ["rnn_call_0_batch_major", "rnn", "rnn_call_0_time_major"]
    assert layers[0].config["source"] == layers[2].config["source"] == "tf.transpose(x, [1, 0, 2])"
    assert rules == ["time-major"]
    layers, _ = steps([4, 3], stored("LSTM", name="rnn", units=2, time_major=True))
    assert [layer.name for layer in layers] == ["Expression", "LSTM"]
    layers, rules = steps([4, 3], stored("LSTM", name="rnn", units=2, time_major=False))
    assert ([layer.name for layer in layers], rules) == (["LSTM"], [])


def test_subsample_first():
    def convolution(size):
        return stored("Conv1D", name="c", filters=2, kernel_size=[size], strides=[2])

    layers, rules = steps([8, 3], convolution(1), "mse")
    assert literal(layers) == [
        ("keras.layers.MaxPooling1D", {"name": "c_stride_0", "pool_size": 1, "strides": [2], "data_format": None}),
        ("keras.layers.Conv1D", {"name": "c", "trainable": True, "filters": 2, "kernel_size": [1], "strides": 1}),
    ]
    assert rules == ["subsample-first"]
    for channels, size, loss in [(16, 1, "mse"), (3, 2, "mse"), (3, 1, None)]:
        layers, rules = steps([8, channels], convolution(size), loss)
        assert ([layer.config["strides"] for layer in layers], rules) == ([[2]], [])


def test_pad_first():
    layer = stored("SeparableConv1D", name="c", filters=2, kernel_size=[3], dilation_rate=[2], padding="causal")
    (padding, convolution), rules = steps([8, 3], layer)
    assert (padding.name, padding.config["padding"]) == ("ZeroPadding1D", [4, 0])
    assert (convolution.config["padding"], rules) == ("valid", ["pad-first"])


def test_shifted_pooling():
    layer = stored("MaxPooling1D", name="p", pool_size=[2], strides=None, padding="same", padding_before=[1])
    (pooling,), rules = steps([8, 3], layer)
    wanted = {"name": "p", "trainable": True, "mode": "max", "pool_size": [2], "strides": [2], "padding_before": [1]}
    assert (pooling.name, pooling.config, rules) == ("ShiftedPooling", wanted, ["shifted-pooling"])


def test_folded_batch():
    convolution = stored("Conv1D", name="c", filters=2, kernel_size=[2])
    layers, rules = steps([5, 8, 3], convolution)
    assert ([layer.name for layer in layers], rules) == (["Expression", "Conv1D", "Expression"], ["folded-batch"])
    assert steps([8, 3], convolution)[1] == steps([None, 8, 3], convolution)[1] == []
