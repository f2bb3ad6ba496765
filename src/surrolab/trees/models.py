"""Conversion of a model object or file to an `Ensemble`. Each library is imported only for its own models."""

import codecs
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surrolab.core import InputError
from surrolab.problems.space import Space
from surrolab.trees.ensemble import Ensemble, as_frame
from surrolab.trees.importers.common import Samples, make_unsupported_model_error
from surrolab.trees.importers.lightgbm import import_lightgbm

# LightGBM's text, a JSON object, a UBJSON object, or a pickle. A table's header may also start with a brace.
_MODEL_FILE_PATTERN = re.compile(rb'tree\r?\n|\{\s*"|\{[LilIU]\0*[\x01-\x08]|\x80[\x02-\x05]')


def as_ensemble(model: object, data: object = None) -> Ensemble:
    """Convert a fitted scikit-learn, LightGBM or XGBoost model or pipeline, a booster, or the path of a saved booster.

    `data` is the training data frame. It supplies what a model may not store: the labels of its categories, and the
    spaces in its column names. A warning names the inputs whose labels remain unknown.
    """
    if isinstance(model, Ensemble):
        return model
    if isinstance(data, Space):
        samples = {variable.name: getattr(variable, "choices", ()) for variable in data.variables}
    else:
        samples = {} if (frame := as_frame(data)) is None else {str(name): column for name, column in frame.items()}
    ensemble = read_model_file(Path(model), samples) if isinstance(model, str | Path) else _import_model(model, samples)
    for caveat in ensemble.caveats:
        warnings.warn(caveat, skip_file_prefixes=(str(Path(__file__).parent),))
    return ensemble


def is_model_file(path: Path) -> bool:
    """Return whether the file starts like a model file, including a pickle, which `read_model_file` rejects."""
    with path.open("rb") as file:
        return bool(_MODEL_FILE_PATTERN.match(file.read(100).removeprefix(codecs.BOM_UTF8)))


def read_model_file(path: Path, samples: Samples) -> Ensemble:
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    expected = "expected a file from `save_model` in LightGBM (text) or XGBoost (JSON or UBJSON)"
    if content.startswith(b"\x80"):
        raise InputError(f"{path} is a pickle, which can execute arbitrary code and is never loaded: {expected}.")
    try:
        if not content.startswith(b"{"):
            return import_lightgbm(content.decode().replace("\r\n", "\n"), samples)
        from surrolab.trees.importers.xgboost import import_xgboost_file

        return import_xgboost_file(content, samples)
    except ImportError:
        raise InputError(f"Reading {path} needs XGBoost: pip install 'surrolab[xgboost]'.") from None
    except InputError:
        raise
    except (ValueError, LookupError) as error:
        raise InputError(f"{path} is corrupt or not a model file: {expected}.") from error


def _import_model(model: Any, samples: Samples) -> Ensemble:
    if "sklearn" not in _list_libraries(model):
        return _import_trees(model, samples)
    from sklearn.base import is_classifier
    from sklearn.exceptions import NotFittedError
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} has not been fitted yet.") from None
    if hasattr(model, "best_estimator_"):  # a hyperparameter search
        return _import_model(model.best_estimator_, samples)
    if isinstance(model, Pipeline):
        from surrolab.trees.importers.pipeline import import_pipeline

        is_xgboost = "xgboost" in _list_libraries(model[-1])
        return import_pipeline(model, _import_model(model[-1], {}), sparse_zeros_are_missing=is_xgboost)
    ensemble = _import_trees(model, samples)
    if is_classifier(model) and len(ensemble.classes) == len(model.classes_):
        return replace(ensemble, classes=tuple(np.asarray(model.classes_).tolist()))
    if is_classifier(model) or ensemble.link == "softmax" or len(ensemble.classes) > 2:
        raise make_unsupported_model_error(f"a {type(model).__name__} with the objective {model.objective!r:.60}")
    return replace(ensemble, value=ensemble.value[:, 1], classes=()) if ensemble.classes else ensemble


def _import_trees(model: Any, samples: Samples) -> Ensemble:
    libraries, booster = _list_libraries(model), getattr(model, "booster_", model)
    if "lightgbm" in libraries and hasattr(type(booster), "model_to_string"):
        return import_lightgbm(booster.model_to_string(), samples)
    if "xgboost" in libraries and hasattr(model, "predict"):
        from surrolab.trees.importers.xgboost import import_xgboost

        return import_xgboost(model, samples)
    if "sklearn" in libraries:
        from surrolab.trees.importers.scikit_learn import import_scikit_learn

        return import_scikit_learn(model)
    raise make_unsupported_model_error(f"a {type(model).__name__}")


def _list_libraries(model: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(model).__mro__}
