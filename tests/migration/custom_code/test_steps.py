"""A model's own steps in Keras 3's `fit`, against the same class in tf_keras's."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import legacy_opt
import migration

X, T = np.linspace(-1, 1, 18, dtype="float32").reshape(6, 3), np.linspace(0, 1, 12, dtype="float32").reshape(6, 2)
HEAD = "import tensorflow as tf\nfrom tensorflow import keras\n"
AS_IN_THE_GUIDE = """
class Mine(keras.Model):
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            p = self(x, training=True)
            loss = 3 * self.compiled_loss(y, p, regularization_losses=self.losses)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_variables), self.trainable_variables))
        self.compiled_metrics.update_state(y, p)
        return {metric.name: metric.result() for metric in self.metrics}
"""
THROUGH_SUPER = """
class Mine(keras.Model):
    def train_step(self, data):
        return super().train_step((2 * data[0], data[1]))

    def compute_loss(self, *args, **kwargs):
        return 2 * super().compute_loss(*args, **kwargs)
"""
ON_ONE_LAYER = """
class Mine(keras.Model):
    def train_step(self, data):
        def loss():
            return self.compiled_loss(data[1], self(data[0]))

        self.optimizer.minimize(loss, self.layers[-1].trainable_weights)
        return {"loss": loss(), "steps": self.optimizer.iterations + 0}
"""
WITH_STATE = """
class Mine(keras.Model):
    def __init__(self, *args, factor=4.0):
        super().__init__(*args)
        self.factor, self.tracker = factor, keras.metrics.Mean("loss")

    @property
    def metrics(self):
        return [self.tracker]

    def train_step(self, data):
        with tf.GradientTape() as tape:
            loss = self.factor * tf.reduce_mean(tf.abs(self(data[0]) - data[1]))
        self.optimizer.minimize(loss, self.trainable_weights, tape=tape)
        self.tracker.update_state(loss)
        return {"loss": self.tracker.result()}

    def test_step(self, data):
        self.tracker.update_state(tf.reduce_max(self(data[0])))
        return {"loss": self.tracker.result()}
"""
BUILD = """
def build():
    x = keras.Input((3,))
    model = Mine(x, keras.layers.Dense(2, kernel_regularizer="l2")(x))
    model.compile(keras.optimizers.legacy.Adam(0.05), "mse", ["mae"])
    return model
"""


def history(model):
    return model.fit(X, T, 3, epochs=2, shuffle=False, validation_data=(X, T), verbose=0).history


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", [AS_IN_THE_GUIDE, THROUGH_SUPER, ON_ONE_LAYER, WITH_STATE], ids=["guide", "super", "layer", "state"]
)
def test_fit_logs_what_it_did(source, tmp_path, out):
    (code := tmp_path / "own.py").write_text(HEAD + source + BUILD)
    exec(source + BUILD, names := {"tf": tf, "keras": tf_keras})
    model = names["build"]()
    model.train_on_batch(X, T)
    if source is WITH_STATE:
        model.save_weights(path := str(tmp_path / "ckpt"))
        options = {"build": f"{code}:build"}
    else:
        model.save(path := tmp_path / "model.h5")
        options = {"code": code}
    report = migration.convert(path, out, saved_by="tensorflow==2.22", **options)
    assert report.status == "verified", report
    wanted = history(model)
    for again in (migration.load_model(out, **options), legacy_opt.load_model(path, **options)):
        found = history(again)
        assert found.keys() == wanted.keys()
        np.testing.assert_allclose([found[name] for name in wanted], list(wanted.values()), rtol=1e-4)
    with pytest.raises(migration.MigrationError, match="needs the source"):
        migration.load_model(out)


DRAW = "def draw(x): return tf.{}(tf.shape(x)[:1])[:, None] * [1.0, -2.0]\n"
VAE = """
class Sampling(keras.layers.Layer):
    def call(self, inputs):
        return inputs[0] + tf.exp(inputs[1]) * draw(inputs[0])

class VAE(keras.Model):
    def __init__(self, encoder, decoder):
        super().__init__()
        self.encoder, self.decoder, self.tracker = encoder, decoder, keras.metrics.Mean("loss")

    @property
    def metrics(self):
        return [self.tracker]

    def train_step(self, data):
        with tf.GradientTape() as tape:
            mean, z = self.encoder(data)
            loss = tf.reduce_mean((self.decoder(z) - data) ** 2) + tf.reduce_mean(mean**2)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_weights), self.trainable_weights))
        self.tracker.update_state(loss)
        return {"loss": self.tracker.result()}

x = keras.Input((3,))
mean = keras.layers.Dense(2)(x)
encoder = keras.Model(x, [mean, Sampling()([mean, keras.layers.Dense(2)(x)])])
model = VAE(encoder, keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)]))
model.compile(optimizer=Adam(0.05))
"""
GAN = """
class GAN(keras.Model):
    def __init__(self, critic, generator):
        super().__init__()
        self.critic, self.generator = critic, generator

    def compile(self, d_optimizer, g_optimizer, loss_fn):
        super().compile()
        self.d_optimizer, self.g_optimizer, self.loss_fn = d_optimizer, g_optimizer, loss_fn

    def train_step(self, real):
        ones = tf.ones_like(real[:, :1])
        with tf.GradientTape(persistent=True) as tape:
            fake = self.critic(self.generator(draw(real)))
            d_loss = self.loss_fn(ones, self.critic(real)) + self.loss_fn(0 * ones, fake)
            g_loss = self.loss_fn(ones, fake)
        players = (d_loss, self.critic, self.d_optimizer), (g_loss, self.generator, self.g_optimizer)
        for loss, part, optimizer in players:
            optimizer.apply_gradients(zip(tape.gradient(loss, part.trainable_weights), part.trainable_weights))
        return {"d_loss": d_loss, "g_loss": g_loss}

model = GAN(*(keras.Sequential([keras.Input((n,)), keras.layers.Dense(units)]) for n, units in ((3, 1), (2, 3))))
model.compile(Adam(0.05), Adam(0.02, 0.5), keras.losses.BinaryCrossentropy(from_logits=True))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "adam", "path"),
    [
        (VAE, "legacy.Adam", "ckpt"),
        (GAN, "legacy.Adam", "ckpt"),
        (GAN, "Adam", "ckpt"),
        (VAE, "Adam", "w.h5"),
        (GAN, "Adam", "w.h5"),
    ],
    ids=["VAE", "GAN-V2", "GAN-2.11", "VAE-H5", "GAN-H5"],
)
def test_a_model_without_a_call_trains_on(source, adam, path, tmp_path, out):
    source = f"Adam = keras.optimizers.{adam}\n{source}"
    fit = "import numpy as np\nmodel.fit(np.ones((9, 3)), epochs=10**9)"
    exec(DRAW.format("ones") + source, names := {"tf": tf, "keras": tf_keras})
    model, path, options = names["model"], str(tmp_path / path), {"build": f"{tmp_path / 'own.py'}:model"}
    if path.endswith("ckpt"):  # H5 would lose the optimizers' state.
        model.fit(X, batch_size=2, verbose=0)
    model.built = True
    model.save_weights(path)
    (tmp_path / "own.py").write_text(HEAD + DRAW.format("random.normal") + source + fit)
    report = migration.convert(path, out, saved_by="tensorflow==2.22", **options)
    assert report.status == "verified", report

    (tmp_path / "own.py").write_text(HEAD + DRAW.format("ones") + source + fit)
    converted, old = (
        migration.load_model(out, **options),
        legacy_opt.load_model(path, saved_by="tensorflow==2.22", **options),
    )
    for _ in range(2):
        wanted, *found = (side.fit(X, None, 3, 2, 0, shuffle=False).history for side in (model, converted, old))
        assert found == [{name: pytest.approx(values, rel=1e-4) for name, values in wanted.items()}] * 2
        converted.save(out)
        converted = migration.load_model(out, **options)
    with pytest.raises(NotImplementedError, match="old_model"):
        converted.predict(X, verbose=0)
