#import "../lib.typ": *
#import "../race.typ": report-benchmark

#let results = facts.trees
#let format-r2(value) = {
  let (integer-part, ..rest) = str(calc.round(value, digits: 2)).split(".")
  integer-part + "." + (rest.at(0, default: "") + "00").slice(0, 2)
}
#let describe-model(it) = [#count(it.trees, "tree") of depth #it.depth]
#let solver-labels = (
  branch_cut: [the branch and cut],
  cvxpy: [the full formulation in cvxpy],
  cvxpy_rows: [cvxpy with row generation],
)
#let describe-solver(solver) = {
  let it = results.solvers.at(solver)
  [#solver-labels.at(solver) proves #it.proven of #count(it.models, "model") optimal in #num(it.seconds, digits: 2) s]
}
#let speedup-text = {
  let it = results.speedup
  if it.models > 0 [
    On the #count(it.models, "model") run with both, the branch and cut is
    #if it.factor >= 1 [#if it.timed_out > 0 [at least] #num(it.factor, digits: 2) times as fast as] else [slower than]
    Mišić's full formulation on HiGHS (geometric mean).
  ]
}
#let describe-maximum(name) = {
  let it = results.data.at(name).highest
  [On #name the highest maximum is #num(it.value), #if it.value > it.observed [although nothing above] else [where up to]
    #num(it.observed) was observed.]
}
#let describe-selection(name) = {
  let it = results.data.at(name)
  [On #name, the smallest model that is as accurate as the best has #describe-model(it.chosen) and a test R² of
    #format-r2(it.chosen.r2)#if it.grouped_r2 != none [, or #format-r2(it.grouped_r2) when whole groups are held out].]
}

#let findings = (
  [*Tree ensembles.* #describe-selection(config.trees.problems.data) #speedup-text
    #describe-maximum(config.trees.problems.data)],
)

#let body = [
  = Optimizing tree ensembles

  A tree ensemble is piecewise constant, so its best input can be found exactly. Reijonen's thesis (2023) asks how large
  an ensemble must be to predict well, and how long Mišić's mixed-integer formulation (2020) then takes to maximize it.
  We train with LightGBM on #config.trees.bins bins, without regularization; as in the thesis, a depth counts the root and
  smaller models are the first trees of the largest. This run has
  #listing(results.data.pairs().map(((name, it)) => [#name (#count(it.sizes.len(), "size") up to #count(calc.max(..it.sizes), "tree"),
    #count(it.depths.len(), "depth") up to #calc.max(..it.depths), #count(it.chosen.splits, it.chosen.split + " split"))])).

  == Accuracy

  A model counts as equally accurate if its mean test R² is within #results.as_accurate of the best (@trees_accuracy,
  @trees_choices).
  #for (name, it) in results.data [
    #describe-selection(name)
    #if it.best_r2.len() == 2 [The best forest reaches #format-r2(it.best_r2.forest),
      and the best boosting #format-r2(it.best_r2.boosting).]
  ]
  #if results.data.values().any(it => it.grouped_r2 != none) [
    A group is one recipe, such as a concrete mix tested at several ages. A random split leaks it into both the
    training and the test set, whereas an optimizer proposes new recipes.
  ]

  #fig("trees_accuracy")[Test R²: the mean over the splits, with one standard deviation as a band.]

  #tab("trees_choices")[The smallest model that is as accurate as the best. Its maximum and solve times are those of the
    first split's model; a dash marks a solve that was not run.]

  == Time to the proven maximum

  The first split's models are maximized on one thread to a relative gap of 10#super[−4] (@trees_times). The thesis's
  claims are judged on Mišić's formulation in cvxpy, solved by HiGHS where the thesis had Gurobi.
  HiGHS has no lazy constraints, so each round of row generation is a new solve.
  Including timeouts, #listing(results.solvers.keys().map(describe-solver)).
  #speedup-text

  #fig("trees_times")[Seconds to train each model, and to prove its maximum. An open triangle marks a timeout.]

  == Distance of the optimum from the data

  The thesis does not ask where its optima lie (@trees_maxima). #results.data.keys().map(describe-maximum).join[ ]
  We measure a point's distance from a training row by its largest difference in any input, as a fraction of that input's range.
  #for it in results.proofs [
    With #describe-model(it), the maximum of #num(it.value) lies #percent(it.distance) from the nearest row; within
    #percent(it.distances.last()) of a row the maximum is #num(it.near.last()).
  ]

  #fig("trees_maxima")[The maxima beside the best observed value; an open triangle is the incumbent of a solve that
    timed out. In the last panel, lines show the maximum within a distance of some training row, and open marks the
    unconstrained maximum at its own distance.]

  == Ensembles as test problems

  With its optimum proven, an ensemble is a test problem on which regret is known exactly.
  #report-benchmark("trees", parts: ("progress", "medians"))

  Sources: E. Reijonen, _Impact of model size on tree ensemble prediction accuracy and optimization time_, Aalto
  University, 2023; V. V. Mišić, _Optimization of tree ensembles_, Operations Research 68(5), 2020.
]
