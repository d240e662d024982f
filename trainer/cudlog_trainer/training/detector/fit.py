"""The training loop of the detector."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from tqdm import trange

from cudlog.movements import CHEW
from cudlog.recognition.bundle import Bundle
from cudlog.recognition.network import standardise_features
from cudlog_trainer.augmentation.batches import BatchGenerator
from cudlog_trainer.augmentation.waveform import build_labelled_pool, build_noise_pools
from cudlog_trainer.data.datasets import AudioClip
from cudlog_trainer.training.detector import network
from cudlog_trainer.training.detector.quantise import convert_to_tflite, extract_weights
from cudlog_trainer.training.detector.stateful import convert_to_stateful
from cudlog_trainer.training.provenance import build_provenance
from cudlog_trainer.training.recipe import DetectorRecipe
from cudlog_trainer.training.tensorflow_setup import keras, tf

CALIBRATION_EXAMPLES = 96  # for the activation ranges of int8 quantisation


def train_detector(
    name: str,
    labelled_clips: Sequence[AudioClip],
    noise_clips: Sequence[AudioClip],
    kinds: Sequence[str],
    recipe: DetectorRecipe,
    parent: Bundle | None = None,
    on_step: Callable[[int], object] | None = None,
) -> Bundle:
    """Train and quantise a detector, from random weights or from those of `parent`.

    With a `parent`, `kinds` must start with the parent's kinds. `on_step` receives the number of
    finished steps.
    """
    keras.utils.clear_session()  # resets the layer numbers, which are part of the exported file
    keras.utils.set_random_seed(recipe.seed)
    rng = np.random.default_rng(recipe.seed)
    feature_config = recipe.feature_config
    labelled_pool = build_labelled_pool(labelled_clips, kinds, feature_config, recipe.steps, rng)
    noise_pools = build_noise_pools(noise_clips, feature_config, recipe.steps, rng)
    generator = BatchGenerator(labelled_pool, noise_pools, kinds, feature_config, rng)
    model = network.build_network(recipe, len(kinds))
    if parent:
        network.load_parent_weights(model, extract_weights(parent.network))
    _fit_model(model, generator, recipe, name, on_step)
    if CHEW in kinds:
        network.add_kind_bias(model, kinds.index(CHEW), recipe.chew_bias)
    calibration_features = generator.generate_batch(CALIBRATION_EXAMPLES).features
    tflite_model, delay_steps = convert_to_stateful(convert_to_tflite(model, calibration_features))
    return Bundle(
        name=name,
        kinds=tuple(kinds),
        feature_config=feature_config,
        decoding=network.build_decoding(recipe, delay_steps),
        network=tflite_model,
        training=build_provenance(labelled_clips, noise_clips, recipe, parent),
    )


def _fit_model(
    model: Any,
    generator: BatchGenerator,
    recipe: DetectorRecipe,
    name: str,
    on_step: Callable[[int], object] | None,
) -> None:
    warmup_steps = recipe.steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0,
        recipe.steps - warmup_steps,
        warmup_target=recipe.learning_rate,
        warmup_steps=warmup_steps,
    )
    optimiser = keras.optimizers.Muon(
        schedule, weight_decay=recipe.weight_decay, global_clipnorm=1.0, exclude_layers=["head"]
    )
    # Muon optimises matrices, so each kernel is flattened to (inputs, outputs).
    shapes = [tuple(weight.shape) for weight in model.weights]
    variables = [
        keras.Variable(
            np.squeeze(weight.numpy().reshape(-1, shape[-1])), name=weight.path.replace("/", "_")
        )
        for weight, shape in zip(model.weights, shapes, strict=True)
    ]

    def reshape_variables() -> list[Any]:
        return list(map(tf.reshape, variables, shapes, strict=True))

    def run_step(features: Any, *targets: Any) -> Any:
        with tf.GradientTape() as tape:
            output, _ = model.stateless_call(reshape_variables(), [], features)
            loss = network.compute_loss(output, *targets)
        optimiser.apply(tape.gradient(loss, variables), variables)
        return loss

    run_compiled_step = tf.function(run_step, autograph=False)
    progress = trange(recipe.steps, desc=f"Training {name}", unit="step", mininterval=2)
    with progress, ThreadPoolExecutor(1) as executor:  # prefetches a batch on a second core
        next_batch = executor.submit(generator.generate_batch, recipe.batch_size)
        for index in progress:
            batch = next_batch.result()
            next_batch = executor.submit(generator.generate_batch, recipe.batch_size)
            targets = batch.centre, batch.log_duration, batch.duration_weights, batch.kind_weights
            loss = run_compiled_step(standardise_features(batch.features), *targets)
            progress.set_postfix(loss=f"{float(loss):.3f}", refresh=False)
            if on_step:
                on_step(index + 1)
    model.set_weights(reshape_variables())
