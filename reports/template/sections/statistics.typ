#import "../lib.typ": *
#import "../race.typ": report-benchmark

#let section = facts.statistics
#let indicator-labels = (hypervolume: "hypervolume", igd_plus: "IGD+", epsilon: "epsilon", gd: "GD", spacing: "spacing")
#let ensembles = ("average", "hierarchical", "data-driven")
#let format-shift(value) = num(value, digits: 2)

// Format the optimizers with the best mean rank under each of `schemes`, grouping the schemes that agree.
#let format-leaders(schemes) = {
  let groups = schemes.map(scheme => section.leaders.at(scheme)).dedup()
  let format-schemes(group) = listing(schemes.filter(it => section.leaders.at(it) == group).map(it => indicator-labels.at(it, default: it)))
  groups.map(group => [#listing(group) by #format-schemes(group)]).join("; ")
}
#let indicators-agree = indicator-labels.keys().map(name => section.leaders.at(name)).dedup().len() == 1

#let findings = (
  if not section.enough_runs [
    *Statistics.* There are too few runs to show whether the choice of quality indicator changes the ranking of multi-objective optimizers.
  ] else [
    *Statistics.* The choice of quality indicator changes the ranks of multi-objective optimizers on #section.moved.len() of
    #count(section.problems, "problem"). The best mean rank #if indicators-agree [nevertheless] goes to #format-leaders(indicator-labels.keys()).
  ],
)

#let body = [
  = Deep Statistical Comparison

  Every benchmark in this paper ends in Deep Statistical Comparison (DSC). On each problem it tests each pair of optimizers for
  a difference between the distributions of their runs. Those that do not differ share a rank; where that relation is not
  transitive, the means determine the ranks. An omnibus test then compares the ranks over all problems. With several objectives, each
  run's front must first be reduced to a quality indicator, and Eftimov and Korošec warn that this choice can decide the comparison.

  #report-benchmark("statistics", parts: ("final", "medians"))

  == Does the ranking depend on the indicator?

  The same fronts are scored by five indicators, on one scale and against one reference for each problem. Hypervolume,
  IGD+ and additive epsilon are Pareto compliant; generational distance (GD) measures only convergence to the best known
  front, and spacing only uniformity.
  #if not section.enough_runs [With so few runs the tests have little power, so the ties below are inconclusive.] else [
    #if section.moved.len() == 0 [All five give the same ranks on every problem] else [The ranks depend on the indicator on
      #section.moved.len() of #count(section.problems, "problem")] (@statistics_problems).
    #if section.reversals.len() == 0 [No pair of optimizers differs significantly in opposite directions by two indicators.] else [
      On #listing(section.reversals), one optimizer is significantly better than another by one indicator and significantly
      worse by a second.]
  ]
  The best mean rank goes to #format-leaders(indicator-labels.keys()) (@statistics_means, @statistics_schemes).

  #fig("statistics_means")[Mean ranks by each indicator, by the three ensembles of all five, and by moDSC.]
  #fig("statistics_problems")[Ranks on each problem under each scheme. In a row of one color, all schemes agree.]
  #tab("statistics_schemes")[Mean ranks over the problems#if section.problems > 1 [, and the p-value of each scheme's omnibus
    test]. Lower is better.]

  == Do the ensembles and moDSC help?

  The ensembles aggregate the indicators' ranks by their average, by a hierarchical majority vote, or by PROMETHEE with
  entropy weights (data-driven). The best mean rank then goes to #format-leaders(ensembles). Exchanging one indicator for another
  shifts a rank by #format-shift(section.shifts.DSC) on average. Exchanging an ensemble's two indicators for two others shifts it by
  #listing(ensembles.map(name => [#format-shift(section.shifts.at(name)) (#name)])).

  moDSC compares the fronts themselves by the energy test, and uses an indicator, here the hypervolume, only to order
  optimizers that differ. #section.conclusion Exchanging that indicator shifts a rank by #format-shift(section.shifts.moDSC), which is
  #if section.shifts.moDSC < section.shifts.DSC [less than] else [no less than] under DSC.
  #if section.all_tied.moDSC > section.all_tied.hypervolume [Part of that stability is due to ties: moDSC finds no significant difference on
    #count(section.all_tied.moDSC, "problem"), against #section.all_tied.hypervolume for DSC on the hypervolume.]

  The paper does not specify how runs are combined. In this implementation the test permutes runs rather than points,
  because the points of one run are not independent.
  #if section.enough_to_halve [
    To estimate the type I error rate, each optimizer's runs were split at random and the halves compared. In
    #count(section.null_comparisons, "such comparison") at the significance level #config.ranking.alpha, permuting runs found a difference in
    #percent(section.false_alarms.runs), and pooling all points in #percent(section.false_alarms.points).
  ] else [This benchmark has too few runs to estimate the type I error rate from split samples.]

  T. Eftimov and P. Korošec, _Robust Benchmarking for Multi-Objective Optimization_, GECCO Companion, 2021.
]
