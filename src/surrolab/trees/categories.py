"""The levels of a model's categorical input."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from surrolab.core import Floats, InputError, Ints, make_unknown_name_error
from surrolab.problems.variables import Level


@dataclass(frozen=True, eq=False)
class Categories:
    """Ascending `codes` for arrays, and the matching `labels` for data frames."""

    codes: Floats
    labels: tuple[Level, ...]
    label_dtype: str | None = None  # of the labels, if the model requires pandas' category dtype; "" to infer it
    is_open_ended: bool = False  # the training data may have had a code above the last

    @classmethod
    def from_labels(cls, labels: Iterable[Level]) -> Categories:
        """Return the levels of a scikit-learn encoder, without missing values. Numeric labels are their own codes."""
        known = [label for label in labels if label is not None and label == label]
        if all(isinstance(label, Real) for label in known):
            return cls(np.sort(np.array(known, dtype=float)), tuple(np.sort(known).tolist()))
        return cls(np.arange(float(len(known))), tuple(known))

    @classmethod
    def from_unlabeled_codes(cls, codes: Iterable[int]) -> Categories:
        """Return levels whose labels the model did not store, with placeholders that cannot match real data."""
        codes = list(codes)
        return cls(np.array(codes, dtype=float), tuple(f"code {code}" for code in codes))

    @property
    def labels_are_codes(self) -> bool:
        return self.labels == tuple(self.codes.tolist())

    @property
    def is_unlabeled(self) -> bool:
        return self.labels == tuple(f"code {code:.0f}" for code in self.codes)

    def find_indices(self, codes: Floats) -> Ints:
        """Return the level index of each code, or the level count for an unknown code."""
        indices = np.minimum(np.searchsorted(self.codes, codes), len(self.codes) - 1)
        return np.where(self.codes[indices] == codes, indices, len(self.codes))

    def find_code(self, label: Level) -> float | None:
        """Return the code of `label`, which may be a number or a boolean written as text, or None."""
        if label in self.labels:
            return float(self.codes[self.labels.index(label)])
        key = normalize_label(label)
        return next(
            (
                float(c)
                for c, level_label in zip(self.codes, self.labels, strict=True)
                if normalize_label(level_label) == key
            ),
            None,
        )

    def encode_label(self, label: Level) -> float:
        """Return the code of `label`. If the labels of an array are its codes, any non-negative integer is valid."""
        if (code := self.find_code(label)) is not None:
            return code
        number = normalize_label(label)
        accepts_new_codes = self.labels_are_codes and self.label_dtype is None
        if accepts_new_codes and isinstance(number, float) and number >= 0 and number.is_integer():
            return number
        if self.is_unlabeled:
            raise InputError(
                f"The model does not store its category labels, so {label!r} cannot be matched to a code. Write "
                "'code 0', 'code 1', ... in the order of the training categories, or pass the training data frame."
            )
        raise make_unknown_name_error("category", label, map(str, self.labels))


def normalize_label(label: Level) -> float | str:
    """Return a key that is equal for a number or a boolean and its text."""
    try:
        return float({"true": "1", "false": "0"}.get(str(label).lower(), str(label)))
    except ValueError:
        return str(label)
