"""SavedModels of the user's own classes, whose source does not come with them."""

from kit import on, tf

_SAVED = {"container": "saved_model"}


@on("tf21", "tf24", "tf215")
def sourceless_block(k):
    """A block with normalizations, attention, a penalty and a dropout that drops nothing, between stock layers."""
    tf = k.tf

    class Block(k.L.Layer):
        def __init__(self):
            super().__init__()
            self.query = k.L.Dense(4, kernel_regularizer=k.keras.regularizers.l2(0.1))
            self.norm, self.statistics = k.L.LayerNormalization(), k.L.BatchNormalization(momentum=0.5)
            self.drop = k.L.Dropout(1e-7)

        def call(self, x, training=None):
            scores = tf.matmul(self.query(x), x, transpose_b=True) / tf.sqrt(tf.cast(tf.shape(x)[-1], x.dtype))
            seen = tf.matmul(tf.nn.softmax(scores - 1e9 * (1 - tf.linalg.band_part(tf.ones_like(scores), -1, 0))), x)
            return self.statistics(self.norm(x + self.drop(seen, training=training)), training=training)

    layers = k.L.Embedding(5, 4), Block(), k.L.GlobalAveragePooling1D(), k.L.Dense(2, lambda x: x * tf.tanh(x))
    return k.chain(k.tokens(), *layers, optimizer=k.keras.optimizers.Adam(0.02, epsilon=1e-3), **_SAVED)


@on("tf210")
def sourceless_assignments(k):
    """A layer that assigns to its kernel and to a running mean, and then reads both."""
    tf = k.tf

    class Rescaled(k.L.Layer):
        def build(self, shape):
            self.kernel = self.add_weight("kernel", (shape[-1], 2))
            self.mean = self.add_weight("mean", shape[-1:], initializer="zeros", trainable=False)

        def call(self, x, training=None):
            if training:
                self.kernel.assign(self.kernel / tf.norm(self.kernel))
                self.mean.assign_add(0.5 * (tf.reduce_mean(x, 0) - self.mean))
            return tf.matmul(x - self.mean, self.kernel)

    return k.chain(k.floats(4, 3), k.L.Dense(3), Rescaled(), optimizer=k.keras.optimizers.SGD(0.3), **_SAVED)


@on("tf210")
def sourceless_table(k):
    """A layer that reads rows of its weight, under an optimizer that treats sparse gradients otherwise."""

    class Rows(k.L.Layer):
        def build(self, shape):
            self.rows = self.add_weight("rows", (9, 2))

        def call(self, tokens):
            return k.tf.reduce_mean(k.tf.gather(self.rows, tokens), 1)

    optimizer = k.keras.optimizers.RMSprop(0.05, momentum=0.5, clipnorm=0.01)
    return k.chain(k.tokens(), Rows(), k.L.Dense(2), optimizer=optimizer, **_SAVED)


@on("tf22", "tf23")
def sourceless_added_loss(k):
    """A layer that adds a loss in its call, as the sampling of a VAE does."""

    class Penalizing(k.L.Layer):
        def call(self, x):
            self.add_loss(0.5 * k.tf.reduce_mean(k.tf.square(x)))
            return k.tf.tanh(x)

    return k.chain(k.floats(4, 3), k.L.Dense(3), Penalizing(), k.L.Dense(2), **_SAVED)


@on("tf210")
def sourceless_recurrent(k):
    """A subclassed model with a masked LSTM and a GRU."""

    class Reader(k.keras.Model):
        def __init__(self):
            super().__init__()
            self.table, self.lstm = k.L.Embedding(5, 3, mask_zero=True), k.L.LSTM(3, return_sequences=True)
            self.gru, self.head = k.L.GRU(2), k.L.Dense(2)

        def call(self, tokens):
            return self.head(self.gru(self.lstm(self.table(tokens))))

    return k.finish(Reader(), k.tokens(), spec={"guessed": True}, randomize=False, **_SAVED)


@on("tf210")
def sourceless_two_ends(k):
    """A subclassed model with two inputs and two outputs."""

    class Pair(k.keras.Model):
        def __init__(self):
            super().__init__()
            self.shared = k.L.Dense(2, "tanh")

        def call(self, inputs):
            first, second = self.shared(inputs[0]), self.shared(inputs[1][:, ::2])
            return first * second, first - 2 * second

    x, t = [k.floats(4, 3), k.floats(4, 6)], [k.floats(4, 2), k.floats(4, 2)]
    return k.finish(Pair(), x, ["mse", "mae"], t=t, spec={"guessed": True}, randomize=False, **_SAVED)


@on("tf210")
def sourceless_masked(k):
    """A layer that changes a mask on its way to a stock LSTM."""

    class WithoutFirst(k.L.Layer):
        def call(self, x):
            return x[:, 1:]

        def compute_mask(self, inputs, mask=None):
            return mask[:, 1:]

    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), WithoutFirst(), k.L.LSTM(2), **_SAVED)


def _after_masking(k, last):
    class Shifted(k.L.Layer):
        def __init__(self):
            super().__init__()
            self.supports_masking = True

        def call(self, x):
            return x + 1

    x = k.floats(4, 3, 2)
    x[::2, 1:] = 0
    return k.chain(x, k.L.Masking(), Shifted(), last, **_SAVED)


@on("tf24", "tf210", "tf215")
def sourceless_after_masking(k):
    """A layer that hands the mask of a Masking layer on to an RNN. Only some of the model's traces have that mask."""
    return _after_masking(k, k.L.SimpleRNN(2))


@on("tf210")
def sourceless_masking_for_loss(k):
    """A layer that hands the mask of a Masking layer on, which only the loss uses."""
    return _after_masking(k, k.L.Dense(2))


def _own_table(k):
    class Table(k.L.Layer):
        def __init__(self):
            super().__init__()
            self.table = k.L.Embedding(5, 4)

        def call(self, tokens):
            return self.table(tokens)

        def compute_mask(self, tokens, mask=None):
            return k.tf.not_equal(tokens, 0)

    return Table()


@on("tf24", "tf210")
def sourceless_own_mask(k):
    """A layer that makes a mask in its own code, for a stock layer."""
    return k.chain(k.tokens(), _own_table(k), k.L.GlobalAveragePooling1D(), **_SAVED)


@on("tf210")
def sourceless_mask_for_loss(k):
    """A layer that makes a mask in its own code, which only the loss uses."""
    return k.chain(k.tokens(), _own_table(k), k.L.Dense(2), **_SAVED)


@on("tf210")
def sourceless_mask_for_attention(k):
    """A layer that makes a mask in its own code, which MultiHeadAttention finds on its inputs."""
    tokens = k.Input((5,), dtype="int32")
    h = _own_table(k)(tokens)
    return k.finish(k.keras.Model(tokens, k.L.MultiHeadAttention(1, 2)(h, h)), k.tokens(), loss=None, **_SAVED)


@on("tf24")
def sourceless_named_ends(k):
    """A mask makes the model one layer. Its losses and their weights go by the names of its outputs."""
    tokens, extra = k.Input((5,), dtype="int32", name="words"), k.Input((4,), name="extra")
    h = k.L.GlobalAveragePooling1D()(_own_table(k)(tokens))
    model = k.keras.Model([tokens, extra], [k.L.Dense(2, name="tone")(h), k.L.Dense(2, name="age")(h * extra)])
    optimizer, losses = k.keras.optimizers.SGD(0.05, 0.5), {"age": "mae", "tone": "mse"}
    model.compile(optimizer, losses, {"age": "mse"}, loss_weights={"age": 0.3, "tone": 2.0})
    x, t = [k.tokens(), k.floats(4, 4)], [k.floats(4, 2), k.floats(4, 2)]
    return dict(model=model, x=x, t=t, **_SAVED)


@on("tf20")
def sourceless_first_layer(k):
    """Only the custom layer's config has the input shape of its Sequential."""

    class Twice(k.L.Layer):
        def call(self, x):
            return 2 * x

        def get_config(self):
            return super().get_config()

    inner = k.keras.Sequential([Twice(input_shape=(3,)), k.L.Dense(2)])
    return k.chain(k.floats(4, 3), k.L.Dense(3), inner, spec={"hint": {"saved_by": "tensorflow==2.0"}}, **_SAVED)


@on("tf24")
def loosely_traced(k):
    """A custom layer in a SavedModel, which is traced for its `input_spec`, before a layer that needs all sizes."""

    class Rows(k.L.Layer):
        def __init__(self):
            super().__init__()
            self.input_spec = k.L.InputSpec(ndim=3)

        def call(self, x):
            return tf.reshape(tf.tanh(x), tf.shape(x))

    return k.chain(k.floats(4, 3, 2), Rows(), k.L.Conv1D(2, 2), k.L.Flatten(), k.L.Dense(2), container="saved_model")
