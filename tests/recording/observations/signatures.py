"""What a call in a script meant."""

import inspect

from .asking import model_of, preprocessing


def _names(function):
    return list(inspect.signature(function).parameters)


def _pops(model):
    last = model.layers.pop()
    return last not in model.layers


def models_hand_out_their_list(k):
    return _pops(model_of(k, (1,), k.L.Dense(1), k.L.Dense(1)))


def sequentials_hand_out_their_list(k):
    return _pops(k.keras.models.Sequential([k.L.Dense(1, input_shape=(1,)), k.L.Dense(1)]))


def flatten_follows_the_setting(k):
    k.K.set_image_data_format("channels_first")
    try:
        return k.L.Flatten().get_config().get("data_format") == "channels_first"
    finally:
        k.K.set_image_data_format("channels_last")


def lookups_mask_by_default(k):
    words, numbers = preprocessing(k, "StringLookup"), preprocessing(k, "IntegerLookup")
    if words is None:
        return False
    config = numbers().get_config()
    (answer,) = {words().get_config()["mask_token"] == "", config.get("mask_token", config.get("mask_value")) == 0}
    return answer


def counts_are_padded_by_default(k):
    cls = preprocessing(k, "TextVectorization")
    return cls is not None and cls(10, output_mode="count").get_config()["pad_to_max_tokens"]


def transforms_fill_with_zeros(k):
    rotation, translation = preprocessing(k, "RandomRotation"), preprocessing(k, "RandomTranslation")
    return rotation is not None and {rotation(0.1).fill_mode, translation(0.1, 0.1).fill_mode} == {"constant"}


def salt_comes_second(k):
    cls = preprocessing(k, "Hashing")
    return cls is not None and _names(cls.__init__)[2] == "salt"


def gamma_comes_first(k):
    cls = getattr(k.keras.losses, "BinaryFocalCrossentropy", None)
    return cls is not None and _names(cls.__init__)[1] == _names(k.keras.losses.binary_focal_crossentropy)[2] == "gamma"


def attention_drops_its_penalty(k):
    cls = getattr(k.L, "MultiHeadAttention", None)
    return cls is not None and cls(1, 1, activity_regularizer="l2").activity_regularizer is None


def epsilon_is_smaller_by_default(k):
    names = ("Adam", "Adamax", "Nadam", "RMSprop", "Adagrad", "Adadelta")
    (epsilon,) = {getattr(k.keras.optimizers, name)().epsilon for name in names}
    return epsilon == 1e-8


def decay_has_no_position(k):
    sgd, adam = k.keras.optimizers.SGD, k.keras.optimizers.Adam
    return not hasattr(sgd, "apply_gradients") and (_names(sgd)[2], _names(adam)[3]) == ("nesterov", "amsgrad")
