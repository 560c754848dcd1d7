"""Penalties inside wrappers and nested models."""

from history_cases import told
from kit import on


@on("k208", "k216", "k220")
def penalized_halves(k):
    """Weight penalties in a masked Bidirectional."""
    penalty = k.keras.regularizers.l2(0.1)
    rnn = k.L.LSTM(2, kernel_regularizer=penalty, recurrent_regularizer=penalty, bias_regularizer=penalty)
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), k.L.Bidirectional(rnn))


@on("k122", "k216")
def nested_activity(k):
    """Activity penalties in a nested model."""
    layers = [
        k.L.Dense(2, activity_regularizer=k.keras.regularizers.l1(0.1), input_dim=3),
        k.L.ActivityRegularization(l2=0.1),
    ]
    return k.chain(k.floats(4, 3), k.keras.models.Sequential(layers), k.L.Dense(2))


@on("tf112", "tf21", "tf22")
def penalty_in_two_holders(k):
    """An encoder with a penalty, alone and in a TimeDistributed."""
    encoder = k.keras.models.Sequential([k.L.Dense(3, input_dim=3, kernel_regularizer=k.keras.regularizers.l2(0.1))])
    return k.chain(k.floats(4, 2, 3), k.L.TimeDistributed(encoder), k.L.SimpleRNN(3), encoder, spec=told(k))


@on("tf22", "tf24")
def activity_in_a_wrapped_model(k):
    """The penalty follows a BatchNormalization, and so shows the phase of each run. The next layer must still train."""
    layers = [k.L.Dense(3, input_dim=3), k.L.BatchNormalization(), k.L.ActivityRegularization(l2=0.1)]
    wrapper = k.L.TimeDistributed(k.keras.models.Sequential(layers))
    return k.chain(k.floats(4, 2, 3), wrapper, k.L.BatchNormalization(), spec=told(k))


@on("k224", "tf210")
def float64_penalties(k):
    """Penalties in a model that was made under `set_floatx("float64")`."""
    k.K.set_floatx("float64")
    l2 = k.keras.regularizers.l2(0.1)
    on_kernel = None if k.stack == "k224" else l2  # There, the logged penalty races with the update.
    dense = k.L.Dense(2, kernel_regularizer=on_kernel, activity_regularizer=l2)
    return k.chain(k.tokens(), k.L.Embedding(5, 3), dense, k.L.ActivityRegularization(0.1))
