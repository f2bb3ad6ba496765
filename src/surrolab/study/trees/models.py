"""Storage of one data set's trained ensembles, and their conversion to benchmark problems."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix

from surrolab.core import Floats
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.problem import ensemble_problem

_NODE_ARRAYS = ("tree_start", "feature", "threshold", "left", "right", "value")


@dataclass(frozen=True, eq=False)
class TrainedEnsembles:
    """The largest model of each learner and depth, the training inputs `x`, and the targets `y` of all rows."""

    models: dict[tuple[str, int], Ensemble]
    x: csr_matrix
    y: Floats

    @property
    def bounds(self) -> Floats:
        """The range of each input, shape (n, 2). It contains all thresholds, and thus the unconstrained optimum."""
        return np.vstack([self.x.min(axis=0).toarray(), self.x.max(axis=0).toarray()]).T.astype(float)

    def save(self, path: Path) -> None:
        arrays = {"data": self.x.data, "indices": self.x.indices, "indptr": self.x.indptr, "shape": self.x.shape}
        for (learner, depth), model in self.models.items():
            arrays |= {f"{learner}/{depth}/{name}": getattr(model, name) for name in (*_NODE_ARRAYS, "divisor")}
        np.savez_compressed(path, y=self.y, **arrays)

    @classmethod
    def load(cls, path: Path) -> TrainedEnsembles:
        with np.load(path) as arrays:
            x, models = csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape=arrays["shape"]), {}
            for learner, depth, _ in (key.split("/") for key in arrays if key.endswith("/divisor")):
                nodes = {name: arrays[f"{learner}/{depth}/{name}"] for name in _NODE_ARRAYS}
                model = Ensemble.from_arrays(**nodes, n_features=x.shape[1])
                models[learner, int(depth)] = replace(model, divisor=int(arrays[f"{learner}/{depth}/divisor"]))
            return cls(models, x, arrays["y"])


def load_ensemble_problems(models: Path, optima: Path) -> list[Problem]:
    """Return the benchmark problems: boosted models to maximize within the bounds of their training data."""
    trained = TrainedEnsembles.load(models)
    return [
        ensemble_problem(
            f"{proof['trees']} trees, depth {proof['depth']}",
            trained.models["boosting", proof["depth"]].head(proof["trees"]),
            "max",
            Space.box(trained.bounds),
            optimum=proof["value"],
        )
        for proof in json.loads(optima.read_bytes())
    ]
