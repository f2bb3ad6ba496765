"""The loop between an optimizer and an evaluator. It enforces the budget, and never alters an algorithm."""

from collections.abc import Callable

from surrolab.campaign.evaluators import Evaluator, FunctionEvaluator
from surrolab.optimizers.history import Evaluation, History
from surrolab.optimizers.protocol import Optimizer, Trial
from surrolab.problems.problem import Problem


def run_loop(
    evaluator: Evaluator,
    budget: int,
    *,
    ask: Callable[[int], list[Trial]],
    tell: Callable[[Trial, Evaluation], None],
    should_stop: Callable[[], bool] = lambda: False,
) -> None:
    """Submit up to `budget` trials as slots become free, until `should_stop` or until `ask` has no more.

    Evaluations that are running when the loop stops are still collected.
    """
    while True:
        while (slot_count := min(evaluator.count_free_slots(), budget)) > 0 and not should_stop():
            if not (trials := ask(slot_count)[:budget]):
                break
            budget -= len(trials)
            for trial in trials:
                evaluator.submit_trial(trial)
        if not len(evaluator):
            return
        for trial, evaluation in evaluator.collect_results():
            tell(trial, evaluation)
            if should_stop():
                evaluator.cancel_queued()


def run_serially(optimizer: Optimizer, problem: Problem, history: History) -> None:
    """Fill `history` up to its task's budget, evaluating one design at a time in this process."""

    def tell_optimizer(trial: Trial, evaluation: Evaluation) -> None:
        history.evaluations.append(evaluation)
        optimizer.tell(trial, evaluation.values)

    evaluator, budget = FunctionEvaluator(problem), history.task.budget - len(history)
    run_loop(evaluator, budget, ask=optimizer.ask, tell=tell_optimizer)
