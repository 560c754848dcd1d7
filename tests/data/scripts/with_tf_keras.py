"""The defaults and the mathematics of a release of tf.keras, wherever a model came from."""
import json

import numpy as np
import tensorflow as tf
from tensorflow.keras import backend as K
from tensorflow.keras.callbacks import *
from tensorflow.keras.layers import *
from tensorflow.keras.losses import *
from tensorflow.keras.models import *
from tensorflow.keras.optimizers import *
from tensorflow.keras.utils import *

found = {}
random = np.random.RandomState(0)
x, y = random.uniform(-1, 1, (4, 3)).astype("float32"), to_categorical([0, 1, 1, 0])


def fixed(model):
    model.set_weights([random.uniform(-1, 1, w.shape) for w in model.get_weights()])
    return model


def steps(model, optimizer, inputs=x):
    model.compile(optimizer, "mse")
    return [float(model.train_on_batch(inputs, y)) for _ in range(3)]


def value(tensor):
    return np.ravel(K.eval(tensor)).tolist()


class Subclassed(Model):
    def __init__(self):
        super(Subclassed, self).__init__()
        self.dense = Dense(2, kernel_initializer="ones")

    def call(self, inputs):
        return self.dense(inputs)


class Scaled(Layer):
    def build(self, shape):
        self.scale = tf.Variable(2.0)

    def call(self, inputs):
        return inputs * self.scale


plain = fixed(Sequential([Dense(2, input_shape=(3,))]))
for name in ("adam", "rmsprop", "adagrad", "adadelta", "nadam"):
    found["clone, " + name] = steps(fixed(clone_model(plain)), name)
found["subclass"] = steps(Subclassed(), "rmsprop")
found["momentum"] = steps(fixed(plain), RMSprop(0.01, momentum=0.5, epsilon=0.1))
found["variable"] = Sequential([Scaled(input_shape=(3,))]).predict(x, verbose=0).ravel().tolist()
if not tf.executing_eagerly():
    found["native"] = steps(fixed(plain), tf.train.AdamOptimizer(0.1))

words = np.array([[1, 2, 0], [3, 0, 0], [2, 2, 1], [1, 3, 0]])
masked = fixed(Sequential([Embedding(4, 2, mask_zero=True, input_length=3), GRU(2, return_sequences=True)]))
twin = clone_model(masked)
twin.set_weights(masked.get_weights())
twin.compile("sgd", "mae")
found["masked loss"] = float(twin.test_on_batch(words, np.ones((4, 3, 2), "float32")))

network = tf.keras.applications.MobileNet((32, 32, 3), alpha=0.25, weights=None, classes=2)
network.compile("adadelta", "mse", metrics=["mae"])
found["application"] = float(K.get_value(network.optimizer.lr))

sure, truth = K.constant([[30.0, -30.0]]), K.constant([[0.0, 1.0]])
found["loss function"] = value(categorical_crossentropy(truth, K.softmax(sure)))
found["loss class"] = value(BinaryCrossentropy()(truth, tf.keras.activations.sigmoid(sure)))
found["backend"] = value(K.binary_crossentropy(truth, K.constant([[1.0, 0.0]])))
found["cosine"] = value(cosine_similarity(K.constant(x), K.constant(x[::-1])))
found["huber"] = value(Huber(reduction="sum")(K.constant(x), K.constant(3 * x)))
ramp = K.constant(np.arange(4.0).reshape(1, 2, 2, 1))
found["resize"] = value(K.resize_images(ramp, 2, 2, "channels_last", "bilinear"))
found["upsampling"] = value(UpSampling2D(interpolation="bilinear")(ramp))

plain.compile(SGD(0.1, momentum=0.9), "mse", metrics=["mae"])
saving = ModelCheckpoint("best.h5")
found["history"] = {
    key: list(map(float, values))
    for key, values in fixed(plain).fit(x, y, 4, 2, verbose=0, callbacks=[saving]).history.items()
}
found["resumed"] = [float(load_model("best.h5").train_on_batch(x, y)[0])]
print(json.dumps(found))
