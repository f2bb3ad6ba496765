"""Inference of an indicator's direction from its name."""

import re


def _to_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Names that identify a column as a result.
_MAXIMIZED_INDICATORS = _to_set(
    "hv hvr hypervolume accuracy acc auc auroc auprc aupr aocc reward success profit yield rsquared fscore recall mcc"
)
_MINIMIZED_INDICATORS = _to_set("igd gd ep eps epsilon nhv sp spread spacing hausdorff rmse mse mae mape ert")
# Other words with a usual direction. Precision has none: it is a rate in classification, and a regret in COCO.
_MAXIMIZED_WORDS = _MAXIMIZED_INDICATORS | _to_set(
    "successes solved wins sensitivity specificity kappa dice iou bleu rouge ndcg psnr ssim throughput efficiency "
    "speedup utility revenue"
)
_MINIMIZED_WORDS = _MINIMIZED_INDICATORS | _to_set(
    "cost time runtime seconds duration latency length distance makespan tardiness evaluations evals fevals nfev fes "
    "iterations rank failure failures violation penalty perplexity nll brier"
)
_LOSS_WORDS = _to_set("diff difference error errors err gap loss logloss regret residual missing")  # "hypervolume gap"
# Words that may reverse a direction, as in "accuracy drop" and "negative loss", or replace it, as in "accuracy std".
_MODIFIER_WORDS = _to_set(
    "neg negative negated minus inverse inv drop decrease reduction degradation decline increase improvement gain "
    "saving savings saved delta change std sd variance non not no"
)
# An objective value with no other name is minimized, by the convention of optimization.
_OBJECTIVE_WORDS = _to_set(
    "value values val result results objective obj fitness best final min mean median average avg f fx fun fval fmin "
    "fbest y function indicator metric so far found raw of"
)


def split_words(name: str) -> set[str]:
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold()
    text = re.sub(r"hyper[-_ ]volume", "hypervolume", text)
    text = re.sub(r"(?<![a-z])r(?:\^?2|²|[-_ ]squared)(?!\d)", " rsquared ", text)
    text = re.sub(r"(?<![a-z])f1?[-_ ]?(?:score|measure)|(?:macro|micro)[-_ ]?f1|f1[-_ ]?m[ai]cro", " fscore ", text)
    return set(re.findall(r"f1(?!\d)|[^\W\d_]+", text))


def is_indicator(name: str) -> bool:
    return bool(split_words(name) & (_MAXIMIZED_INDICATORS | _MINIMIZED_INDICATORS | {"precision"}))


def infer_direction(name: str) -> bool | None:
    """Return True if the indicator `name` is maximized, False if it is minimized, and None if that is unclear."""
    words = split_words(name)
    is_maximized, is_minimized = bool(words & _MAXIMIZED_WORDS), bool(words & _MINIMIZED_WORDS)
    if words & _MODIFIER_WORDS or re.match(r"\s*(1\s*)?[-−/]", name):
        return None
    if words & _LOSS_WORDS or words <= _OBJECTIVE_WORDS:
        return False
    return is_maximized if is_maximized != is_minimized else None
