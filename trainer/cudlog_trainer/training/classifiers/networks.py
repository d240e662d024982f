"""The three networks of Li et al. 2021, from (frames, bands) spectrograms to kind logits.

The paper gives the layer order and the parameter counts, but not the layer sizes. These sizes put
most weights in the dense layers, which use each weight only once per clip.
"""

from typing import Any

from cudlog.features.normalisation import FEATURE_REFERENCE
from cudlog.recognition.bundle import ClassifierMethod
from cudlog.recognition.classifiers.neural import INPUT_FRAMES, LI_FEATURE_CONFIG
from cudlog.recognition.network import FEATURE_STD
from cudlog_trainer.training.tensorflow_setup import keras

layers = keras.layers

BAND_COUNT = LI_FEATURE_CONFIG.band_count
DROPOUT_RATE = 0.1  # as published
LSTM_STEP_FRAMES = 6  # concatenated into one step, because cost is proportional to the step count


def build_network(method: ClassifierMethod, kind_count: int, seed: int) -> Any:
    """Return an untrained Keras model. This resets the Keras session and the global seeds."""
    keras.utils.clear_session()  # otherwise layer names, and so the export, depend on past models
    keras.utils.set_random_seed(seed)
    spectrogram = keras.Input((INPUT_FRAMES, BAND_COUNT))
    tensor = layers.Rescaling(1 / FEATURE_STD, -FEATURE_REFERENCE / FEATURE_STD)(spectrogram)
    match method:
        case ClassifierMethod.BILSTM:
            tensor = _add_dense_layers(_add_lstm_layers(tensor), 416, 128)
        case ClassifierMethod.CONV1D:  # kernels span bands only; the dense layers model time
            tensor = _add_dense_layers(_add_convolutions(tensor, kernel_size=(1, 5)), 304, 64)
        case ClassifierMethod.CONV2D:
            tensor = _add_dense_layers(_add_convolutions(tensor, kernel_size=(3, 3)), 368, 64)
        case _:
            raise ValueError(f"method {method} is not a neural network")
    return keras.Model(spectrogram, layers.Dense(kind_count)(tensor), name=str(method))


def _add_lstm_layers(tensor: Any) -> Any:
    tensor = layers.Reshape((-1, LSTM_STEP_FRAMES * BAND_COUNT))(tensor)
    for _ in range(2):
        skip_connection = layers.Dense(64, activation="relu")(tensor)
        # An unrolled LSTM needs only basic operators, for which LiteRT has fast kernels.
        lstm = layers.Bidirectional(layers.LSTM(48, return_sequences=True, unroll=True))
        tensor = layers.Concatenate()([skip_connection, lstm(skip_connection)])
    tensor = layers.Dense(96, activation="relu")(tensor)
    return layers.MaxPooling1D()(tensor)


def _add_convolutions(tensor: Any, kernel_size: tuple[int, int]) -> Any:
    tensor = layers.Reshape((INPUT_FRAMES, BAND_COUNT, 1))(tensor)
    tensor = layers.AveragePooling2D((2, 1))(tensor)  # adjacent frames overlap by more than half
    for channel_count in (16, 32, 64):
        tensor = layers.Conv2D(channel_count, kernel_size, padding="same", activation="relu")(
            tensor
        )
        tensor = layers.MaxPooling2D(padding="same")(tensor)
    return tensor


def _add_dense_layers(tensor: Any, *widths: int) -> Any:
    tensor = layers.Flatten()(tensor)
    for width in widths:
        tensor = layers.Dropout(DROPOUT_RATE)(layers.Dense(width, activation="relu")(tensor))
    return tensor
