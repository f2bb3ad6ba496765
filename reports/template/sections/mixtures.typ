#import "../lib.typ": *
#import "../race.typ": report-benchmark

#let results = facts.mixtures
#let is-significant(p) = p <= config.ranking.alpha
#let format-p(value) = [_p_~=~#num(value, digits: 2)]

// Format the ratio of the mixtures' final errors to a baseline's, as a geometric mean over paired runs.
#let format-contrast(contrast, baseline) = {
  let ratio = calc.pow(10.0, contrast.first - contrast.second)
  let verdict = if not is-significant(contrast.p_value) [do not differ significantly from] else if ratio < 1 [outperform] else [underperform]
  [mixtures #verdict #baseline (#num(ratio, digits: 2) times the error, #format-p(contrast.p_value))]
}

#let findings = (
  if results.missed == none [*Mixtures.* The benchmark includes no variant of Müller's optimizer.] else [
    *Mixtures.* Müller's optimizer ends within 1% of the optimum in #percent(1 - results.missed.first) of its runs of
    #count(results.budget, "evaluation").
    #if not results.conclusive [The benchmark is too small to test its claims.] else if results.alone != none [
      Its #format-contrast(results.alone, [kriging alone]).
    ]
  ],
)

#let body = [
  = Mixture surrogates weighted by Dempster–Shafer theory

  Müller's poster fits kriging, a radial basis function interpolant, a polynomial and regression splines (MARS) at every
  step. Four cross-validation metrics (correlation, and the root mean squared, maximum and median error) are four
  sources of evidence on which model is best. A combination rule fuses them, and the pignistic probabilities (BetP) weight
  the members of each possible mixture. A second fusion selects the mixture or single model of highest belief, and the
  minimum of its surface is evaluated next. The _single_ form selects only single models, and the _hybrid_ switches to them
  after 30 evaluations without improvement. Dempster's, Yager's and Inagaki's rules always select the same single model, so one
  represents all three in that form.

  This is a reimplementation from the poster, which gives no tables and names only Branin among its six problems. We use
  six classical problems in two to six variables. Where the surface's minimum lies within 0.001, in unit-cube coordinates, of an
  earlier sample, we take another local minimum, and failing that a space-filling point; this also limits the final accuracy.

  #fig("mixtures_branin")[Branin's function, and the selected surface at the poster's three stages, in the first repetition
    under Dempster's rule. Stars mark the three global minima and dots the samples.]

  #fig("mixtures_weights")[The same repetition under each rule. Above, each model's BetP at every step. Below, the members
    of the selected candidate, each as thick as its weight; a hairline is a member of almost no weight.]

  @mixtures_branin redraws the poster's figure, and @mixtures_weights shows the weights and the selection behind it.
  #if results.basins_missed != none [
    Of the runs on Branin, #percent(1 - results.basins_missed.first) come within 1% of the optimum in all three basins in
    their first #num(calc.min(results.budget, 73)) evaluations.
  ]
  #if results.steep != none [
    On the two problems with steep minima, Goldstein–Price and Shekel 10, #percent(results.steep.first) of the runs end
    within 1%, and on the other four #percent(results.steep.second) (@mixtures_success).
  ]

  All optimizers use common random numbers, so we compare their final relative errors in pairs.
  #if not results.conclusive [This benchmark is too small for the following tests to be conclusive.]
  #if results.rules_p_value != none [
    In the mixture form the rules #if is-significant(results.rules_p_value) [differ] else [do not differ significantly] (Friedman's
    test, #format-p(results.rules_p_value)), with geometric mean errors from
    #num(calc.min(..results.rule_errors.values()), digits: 2) to #num(calc.max(..results.rule_errors.values()), digits: 2).
  ]
  #if results.high != none [
    By Wilcoxon's test, #format-contrast(results.high, [single models in four or more variables]), and
    #format-contrast(results.low, [them in fewer]).
    #if is-significant(results.high.p_value) and not is-significant(5 * results.high.p_value) [
      The first result is weak: it would not survive a multiple-comparison correction for the five claims that we test.
    ]
  ]
  #if results.alone != none [Over all six problems, #format-contrast(results.alone, [the same search with kriging alone]).]
  #if results.default != none [The #format-contrast(results.default, [surrolab's default optimizer, `kriging`]).]
  #if results.seconds != none [
    The slowest variant spends #num(1000 * results.seconds, digits: 2) ms of CPU on each evaluation.
  ]

  #tab("mixtures_success")[The percentage of runs that end within 1% of the optimum, and the median CPU milliseconds for
    each evaluation.]

  #report-benchmark("mixtures", parts: ("progress", "ranks"))
]
