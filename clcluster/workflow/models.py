"""Saved models: a ZIP file of one JSON document and NPY arrays. docs/reference/model-format.md defines it."""

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import clcluster
from clcluster import units
from clcluster.core.files import Writer, write_atomically
from clcluster.estimator.tables import preparation_of, set_preparation
from clcluster.io import Logicle
from clcluster.workflow.gating.events import Axis
from clcluster.workflow.gating.regions import Adjusted, Box, Combination, EarlierPopulation, Ellipsoid, Gate, Polygon
from clcluster.workflow.preparation import Preparation
from clcluster.workflow.preparation.steps import OtherMarkers

FILE = "model.clcluster"
"""What a command calls its model."""
FORMAT, VERSION = "clcluster model", 1

_OF_RBM = ("components_", "intercept_visible_", "intercept_hidden_")
_OF_MIXTURE = ("weights_", "means_", "precisions_cholesky_")
_OF_NEIGHBORS = ("_fit_X", "effective_metric_", "n_samples_fit_")
# The only classes that a file can name, as `clcluster` names them, and the attributes without which each is useless.
ESTIMATORS = {
    "BayesianGaussianMixture": (*_OF_MIXTURE, "weight_concentration_", "mean_precision_", "degrees_of_freedom_"),
    "BernoulliRBM": _OF_RBM,
    "GaussianMixture": _OF_MIXTURE,
    "KMeans": ("cluster_centers_",),
    "KNeighborsTransformer": _OF_NEIGHBORS,
    "MeanShift": ("cluster_centers_", "bandwidth_"),
    "MixtureSearch": ("best_estimator_",),
    "NearestNeighbors": _OF_NEIGHBORS,
    "RBM": _OF_RBM,
    "SOM": ("codebook_",),
    "UMAP": ("embedding_", "_fit_X", "_metric", "_placing"),
}

# The parts of a preparation that are stored field by field, under these names.
_STEPS = {
    "adjusted": Adjusted,
    "axis": Axis,
    "box": Box,
    "combination": Combination,
    "ellipsoid": Ellipsoid,
    "gate": Gate,
    "logicle": Logicle,
    "other_markers": OtherMarkers,
    "polygon": Polygon,
}
_STEP_NAMES: dict[type, str] = {kind: name for name, kind in _STEPS.items()}

_DOCUMENT = "model.json"
_NUMERIC_OR_TEXT = "biufU"
# scikit-learn's own notes on an estimator, such as those of set_output, are settings of a program and not of a model.
_NOT_STATE = ("_sklearn", "_skl_", "_metadata_request", "_parent_callback")


class _UnknownError(ValueError):
    """The file is sound, but names something that this program lacks."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, with its `preparation_`, to a file that holds no code.

    Parameters
    ----------
    model : fitted estimator
        One of clcluster's own. A subclass or a `Pipeline` raises TypeError: use pickle for those.
    path : path
        A file that is there is replaced, but only once the new one is whole.
    """
    write, target = model_writer(model), Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, write)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the estimator that `save` or a command wrote to `path`. It has `device=None`, and so runs on any machine.

    Nothing in the file is run. ValueError is raised if it is damaged, or needs a newer release of clcluster.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _Decoder(archive).read()
        except _UnknownError as error:
            raise ValueError(f"{path} cannot be loaded: {error}") from None
        except Exception as error:  # damage can surface as nearly any error of zipfile, json or NumPy
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{path} is not a clcluster model, or is damaged ({cause})") from error


def model_file(path: Path) -> Path:
    return path / FILE if path.is_dir() else path


def open_model(path: Path) -> Any:
    """`load`, for a model that is to be applied to files."""
    model = load(path)
    if not hasattr(model, "n_features_in_"):  # `load` allows that, for a model whose attributes were set by hand
        raise ValueError(f"{path} is damaged or was never fitted: the {type(model).__name__} lacks n_features_in_")
    require_applicable(model)
    return model


def require_applicable(model: Any) -> None:
    if not hasattr(model, "predict") and not hasattr(model, "components_"):
        raise ValueError(f"a {type(model).__name__} gives neither labels nor an RBM's features; use its own methods")


def model_writer(model: Any) -> Writer:
    """Whatever cannot be saved is refused here, before any file is opened."""
    _require_fitted(model)
    encoder = _Encoder()
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": clcluster.__version__,
        **encoder.with_steps(model),
    }

    def write(file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w") as archive:  # ZipInfo's fixed date makes equal models equal files
            archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1, allow_nan=False))
            for name, array in encoder.arrays.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    return write


def _class_name(model: Any) -> str:
    name = type(model).__name__
    if name not in ESTIMATORS or type(model) is not getattr(clcluster, name):
        raise TypeError(
            f"{type(model).__module__}.{name} cannot be saved: only clcluster's {', '.join(ESTIMATORS)} can. "
            "For a subclass or a Pipeline, use pickle."
        )
    return name


def _require_fitted(model: Any) -> None:
    """Raise ValueError if the model lacks a value by which it treats new rows."""
    kind = _class_name(model)
    check_is_fitted(model)
    for name in ESTIMATORS[kind]:
        if (value := getattr(model, name, None)) is None:
            raise ValueError(f"the {kind} lacks {name}")
        if isinstance(value, BaseEstimator):
            _require_fitted(value)


def _is_state(kind: type, name: str) -> bool:
    """Whether a fit may have set this attribute. No name of the class is one, so a file cannot replace a method."""
    marked = name.endswith("_") or name.startswith("_")
    return marked and name.isidentifier() and not name.startswith(("__", *_NOT_STATE)) and not hasattr(kind, name)


class _Encoder:
    """Turns values into JSON. What JSON lacks becomes an object with a "type"; arrays are set aside."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}

    def with_steps(self, model: Any) -> dict[str, Any]:
        steps = preparation_of(model)
        return {
            "model": self.encode(model, "the model"),
            "preparation": self.encode_each(steps.stored() if steps else {}),
        }

    def encode_each(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value, name) for name, value in values.items()}

    def encode(self, value: Any, name: str) -> Any:
        match value:
            case np.generic() if value.dtype.kind in "biuf" and value.itemsize <= 8:
                return {"type": "scalar", "dtype": value.dtype.name, "value": self.encode(value.item(), name)}
            case float() if not math.isfinite(value):
                return {"type": "float", "value": repr(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item, name) for item in value]
            case tuple():
                return {"type": "tuple", "items": self.encode(list(value), name)}
            case dict():
                return {"type": "dict", "items": self.encode([list(pair) for pair in value.items()], name)}
            case np.random.RandomState():
                if (state := value.get_state(legacy=False))["bit_generator"] != "MT19937":
                    raise TypeError(f"{name} cannot be saved: it uses {state['bit_generator']}, and only MT19937 can.")
                return {"type": "random_state", "state": self.encode(state, name)}
            case units.Unit():
                return {"type": "unit", "name": value.name, "settings": self.encode_each(units.settings_of(value))}
            case csr_matrix() | csr_array():
                parts = {"data": value.data, "indices": value.indices, "indptr": value.indptr}
                return {"type": "csr", "shape": list(map(int, value.shape)), **self.encode_each(parts)}
            case BaseEstimator():
                return self._estimator(value)
            case EarlierPopulation():
                return {"type": "population", "labels": value.labels, **self.with_steps(value.model)}
            case _ if type(value) in _STEP_NAMES:
                return {"type": "step", "kind": _STEP_NAMES[type(value)], "fields": self.encode_each(vars(value))}
        array = np.asarray(value)  # a DataFrame or a range can be an argument too
        if array.dtype.kind in _NUMERIC_OR_TEXT:
            member = f"arrays/{len(self.arrays)}.npy"
            self.arrays[member] = array
            return {"type": "array", "member": member}
        if array.ndim == 1 and all(isinstance(item, str) for item in array):
            return {"type": "names", "items": array.tolist()}
        raise TypeError(f"{name} cannot be saved: it holds a {type(value).__name__} that is not numbers or text.")

    def _estimator(self, model: Any) -> dict[str, Any]:
        kind = _class_name(model)
        model._validate_params()  # as loading will
        parameters = {name: value for name, value in model.get_params(deep=False).items() if name != "device"}
        fitted = {name: value for name, value in model.__getstate__().items() if _is_state(type(model), name)}
        fitted.pop("preparation_", None)  # the document has a place of its own for it
        encoded = {"parameters": self.encode_each(parameters), "fitted": self.encode_each(fitted)}
        return {"type": "estimator", "class": kind, **encoded}


class _Decoder:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._writer = archive, ""

    def read(self) -> Any:
        document = json.loads(self._member(_DOCUMENT))
        if document["format"] != FORMAT or document["version"] < 1:
            raise ValueError(f"its format is {document['format']!r}, version {document['version']}")
        self._writer = f"It was written by clcluster {document['written_by']}, and this is {clcluster.__version__}."
        if document["version"] > VERSION:
            newer = f"its format, version {document['version']}, is newer than version {VERSION}."
            raise _UnknownError(f"{newer} {self._writer} Upgrade clcluster.")
        return self._with_steps(document)

    def _with_steps(self, document: Mapping[str, Any]) -> Any:
        model = self._estimator(document["model"])
        _require_fitted(model)
        if _class_name(model) == "RBM":  # a unit that is given by its name alone
            from clcluster.rbm.visible import FROM_DATA

            for unit in (model.visible, model.hidden):
                if isinstance(unit, str) and unit not in FROM_DATA:
                    self._unit(unit, {})
        if stored := self._decode_each(document["preparation"]):
            _attach_steps(model, stored)
        return model

    def _member(self, name: str) -> bytes:
        """Checked against its CRC, and no larger than the file."""
        if self._archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name} is compressed")
        return self._archive.read(name)

    def _decode_each(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._decode(value) for name, value in values.items()}

    def _decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        match value["type"]:
            case "scalar":
                return np.dtype(value["dtype"]).type(self._decode(value["value"]))
            case "float":
                return float(value["value"])
            case "tuple":
                return tuple(self._decode(value["items"]))
            case "dict":
                return dict(self._decode(value["items"]))
            case "array":
                return np.lib.format.read_array(io.BytesIO(self._member(value["member"])), allow_pickle=False)
            case "csr":
                parts = tuple(self._decode(value[name]) for name in ("data", "indices", "indptr"))
                matrix = csr_matrix(parts, shape=value["shape"])
                matrix.check_format()  # SciPy would follow an index beyond the shape
                return matrix
            case "names":
                return np.array(value["items"], object)
            case "random_state":
                return _random_state(self._decode(value["state"]))
            case "unit":
                return self._unit(value["name"], self._decode_each(value["settings"]))
            case "estimator":
                return self._estimator(value)
            case "population":
                return EarlierPopulation(self._with_steps(value), list(map(int, value["labels"])))
            case "step":
                if value["kind"] not in _STEPS:
                    raise _UnknownError(f"it has a step {value['kind']!r}, which this release lacks. {self._writer}")
                return _STEPS[value["kind"]](**self._decode_each(value["fields"]))
        raise _UnknownError(f"it has a value of the type {value['type']!r}, which this release lacks. {self._writer}")

    def _unit(self, name: str, settings: Mapping[str, Any]) -> units.Unit:
        try:
            return units.type_named(name)(**settings)
        except (TypeError, ValueError) as error:
            raise _UnknownError(f"its {name!r} unit cannot be made. {str(error).rstrip('.')}. {self._writer}") from None

    def _estimator(self, value: Mapping[str, Any]) -> Any:
        if value["class"] not in ESTIMATORS:
            raise _UnknownError(f"it holds a {value['class']!r}, which is no estimator of this release. {self._writer}")
        kind = getattr(clcluster, value["class"])
        if unknown := sorted(set(value["parameters"]) - set(kind._get_param_names())):
            raise _UnknownError(f"this release's {kind.__name__} has no argument {unknown[0]!r}. {self._writer}")
        model = kind(**self._decode_each(value["parameters"]))
        try:
            model._validate_params()
        except ValueError as error:
            raise _UnknownError(f"{error} {self._writer}") from None
        for name, fitted in self._decode_each(value["fitted"]).items():
            if not _is_state(kind, name):
                raise ValueError(f"{name!r} is not a fitted attribute")
            setattr(model, name, fitted)
        return model


def _attach_steps(model: Any, stored: dict[str, Any]) -> None:
    """Files of release 0.1.0 record no scale, and keep the rows that basins need here and not in the estimator."""
    if (rows := stored.pop("training_rows", None)) is not None:
        from clcluster.meanshift.estimator import restore_training_rows  # slow to import, and seldom needed

        restore_training_rows(model, rows)
    try:
        steps = Preparation.from_stored(stored, model.n_features_in_)
    except ValueError as error:
        raise _UnknownError(str(error)) from None
    set_preparation(model, steps.scaled_like(model))


def _random_state(state: Any) -> np.random.RandomState:
    if not 0 <= state["state"]["pos"] <= len(state["state"]["key"]):  # NumPy would read beyond its key
        raise ValueError("a random state's position is outside its key")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator
