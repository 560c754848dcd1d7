from __future__ import print_function

import argparse
import json

import numpy as np
import tensorflow as tf
from keras import backend as K
from keras.callbacks import Callback, EarlyStopping, LearningRateScheduler, ModelCheckpoint
from keras.layers.advanced_activations import LeakyReLU
from keras.layers.convolutional import Convolution1D
from keras.layers.core import Activation, Dense
from keras.layers.embeddings import Embedding
from keras.layers.recurrent import GRU
from keras.models import Sequential, load_model
from keras.optimizers import SGD
from keras.preprocessing.sequence import pad_sequences
from keras.regularizers import l2
from keras.utils import np_utils

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int)
args = parser.parse_args()

np.random.seed(7)
tf.set_random_seed(7)
K.set_session(tf.Session(config=tf.ConfigProto(inter_op_parallelism_threads=1)))

x = pad_sequences([np.random.randint(1, 9, np.random.randint(3, 7)) for _ in range(32)], maxlen=6)
y = np_utils.to_categorical(x[:, -1] % 3, 3).astype(np.float)

model = Sequential()
model.add(Embedding(9, 4, input_length=6, trainable=False))
model.add(Convolution1D(4, 2, border_mode="same", trainable=False))
model.add(LeakyReLU(0.2))
model.add(GRU(5, trainable=False))
# Only the last layer trains: Keras 2.2.4 back-propagates through kernels that it may have updated already.
model.add(Dense(3, activity_regularizer=l2(0.01)))
model.add(Activation("softmax"))
np.random.seed(8)  # Keras 2.2.4 drew the seeds of its initializers from NumPy.
model.set_weights([np.random.uniform(-1, 1, w.shape) for w in model.get_weights()])
model.compile(loss="categorical_crossentropy", optimizer=SGD(lr=0.1, momentum=0.9, clipnorm=0.2), metrics=["accuracy"])


class Log(Callback):
    numbers = []

    def on_epoch_end(self, epoch, logs={}):
        self.numbers.extend(float(logs[key]) for key in ("loss", "acc", "val_loss", "val_acc"))


def batches():
    while True:
        for start in range(0, 24, 8):
            yield x[start:start + 8], y[start:start + 8]


callbacks = [Log(), LearningRateScheduler(lambda epoch: 0.2 / (epoch + 1)), EarlyStopping(monitor="val_acc", patience=9),
             ModelCheckpoint("best.hdf5", monitor="val_loss", save_best_only=True)]
model.fit_generator(batches(), steps_per_epoch=3, epochs=args.epochs, verbose=0, validation_data=(x[24:], y[24:]), callbacks=callbacks)
history = model.fit(x, y, nb_epoch=1, batch_size=32, verbose=0)

best = load_model("best.hdf5")
features = K.function([best.input, K.learning_phase()], [best.get_layer("gru_1").output])([x, 0])[0]
bias = K.get_session().run(model.get_layer("dense_1").bias)
print(json.dumps({
    "numbers": Log.numbers + [float(best.evaluate(x, y, verbose=0)[0]), float(features.sum())] + bias.tolist(),
    "layers": [layer.name for layer in model.layers],
    "keys": sorted(history.history),
    "classes": model.predict_classes(x[:8]).tolist(),
}))
