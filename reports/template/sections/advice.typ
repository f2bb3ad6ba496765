#import "../lib.typ": *
#import "../race.typ": report-benchmark

#let section = facts.advice
#let settings = config.advice
#let quality = section.trust
#let is-modeled = quality.grade != "poor"
#let target = emph(section.target)
#let list-names(items) = listing(items.map(emph))
#let format-r2(value) = box[_R_#super[2] = #num(calc.round(value, digits: 2), digits: 2)]
#let fixed-clause = if section.held.len() > 0 [, with #listing(section.held.pairs().map(((name, value)) => [#emph(name) fixed at #value]))]
#let fitted = section.surrogates.filter(it => it.reason == "")
#let failed = section.surrogates.filter(it => it.reason != "").map(it => it.surrogate)

#let accuracy = [
  On held-out rows, kriging predicts #target with #format-r2(quality.r2) and an RMSE of #num(quality.rmse).
  #if section.held.len() > 0 [Of the variance that #list-names(section.held.keys()) alone
    #if section.held.len() == 1 [leaves] else [leave] unexplained,
    it explains #if quality.skill < 0.005 [nothing] else { percent(quality.skill) }.]
]
#let surrogate-finding = {
  if fitted.len() > 0 {
    let best = fitted.first()
    [*Surrogates.* #emph(best.surrogate) predicts best, with #format-r2(best.r2) (@advice_surrogates). ]
    if best.r2 > calc.max(quality.r2 + 0.1, quality.needed) [It captures structure that the kriging model behind the simulations misses. ]
  }
  if failed.len() > 0 [#list-names(failed) could not be fitted.]
}
#let excluded-rows = if section.unmeasured.len() > 0 {
  let listed = section.unmeasured.slice(0, calc.min(section.unmeasured.len(), 10)).map(str)
  ([*Excluded* for having no result: #if listed.len() == 1 [row] else [rows]
    #listing(if section.unmeasured.len() > 10 { (..listed, [#num(section.unmeasured.len() - 10) more]) } else { listed }).],)
} else { () }

#let describe-poor-model() = (
  [*No recommendation: the table cannot be modeled.* #accuracy With #num(quality.designs) distinct designs, a model must
    explain at least #percent(quality.needed). Test problems, effects and optima from this model could be noise, so
    none were computed.],
  [*What may help* is more experiments, an input that is missing, a logarithmic scale for an input or the target, or the
    correction of a mistyped result. `surrolab suggest` proposes the next experiments.],
)

#let describe-recommendation() = {
  let choice = section.choice
  let scope = [to #settings.direction #target in #count(settings.race.budget, "experiment")#fixed-clause]
  if choice.optimizer == none [
    *No optimizer stands out* #scope: on #count(settings.simulations, "problem") simulated from the table, none was shown
    to outperform another. More `repetitions` or `simulations`, or another `budget`, may separate them.
  ] else [
    *Use the optimizer #emph(choice.optimizer)* #scope. On #count(settings.simulations, "problem") simulated from the table it
    outperformed #list-names(choice.beaten).
    #if choice.level.len() > 0 [It was not clearly better than #list-names(choice.level), which may serve as well.]
  ]
  [ The median run reached
    #listing(choice.reached.pairs().map(((name, value)) => [#num(value) with #emph(name)])).]
  let affected = facts.races.advice.incidents.map(it => it.algorithm).dedup()
  if affected.len() > 0 [ Some runs of #list-names(affected) did not finish normally.]
}

#let describe-reliability() = [
  *Reliability:* the model is #if quality.grade == "good" [good.] else [only fair, so this is tentative.] #accuracy
  Its 95% intervals cover #percent(quality.coverage) of those rows.
  #if quality.far >= 0.05 [But #percent(quality.far) of the space is far from every experiment, and there the simulations
    extrapolate. So] else [Still,] rely on the order of the optimizers more than on the values that they reach. The simulations
  come from kriging, which favors optimizers that use it. They have no measurement noise, and the optimizers start without
  the table.
]

#let describe-optimum() = {
  let optimum = section.optimum
  let incumbent = if optimum.best != none [The best result within the bounds so far is #num(optimum.best.value), in row #optimum.best.row.]
  if optimum.value == none [
    *No design to try* #if optimum.status == "infeasible" [lies] else [was found in time] near the data within the bounds and
    constraints. A larger `distance` may give one. #incumbent
  ] else [
    #if optimum.tried [*The most promising design* is that of row #optimum.near.row (@advice_optimum).] else [*A design to try*
      is in @advice_optimum.] Boosted trees predict #num(optimum.value) for it,
    #if optimum.status == "optimal" [their proven optimum near the data] else [and the time limit was reached with a bound of
      #num(optimum.bound) near the data]#if optimum.opinions.len() > 0 [; #listing(optimum.opinions.pairs().map(((name, it)) => [#emph(name)
        predicts #num(it.value)#if it.margin != none [ ± #num(it.margin, digits: 2)]]))].
    A model's prediction at its own optimum tends to be optimistic.
    #if optimum.r2 < quality.needed [*These trees predict the table poorly* (#format-r2(optimum.r2)).]
    #incumbent
  ]
}

#let findings = (
  ..if is-modeled { (describe-recommendation(), describe-reliability(), describe-optimum()) } else { describe-poor-model() },
  surrogate-finding,
  ..excluded-rows,
)

#let body = [
  = Surrogates of the table

  The table #raw(settings.table) has results for #count(section.rows, "row"), with #num(quality.designs) distinct designs. The
  objective is to #settings.direction #target over #count(section.free, "free input")#fixed-clause.
  #if section.limits.len() > 0 [Designs satisfy #listing(section.limits.map(raw)).]
  Each surrogate is cross-validated on the same five folds, and the replicates of a design share a fold.

  #tab("advice_surrogates")[Errors on held-out rows. Coverage is the fraction of them within two predicted standard
    deviations, and should be near 0.95.]
  #if fitted.len() > 0 { fig("advice_predictions")[The best surrogates on held-out rows. Exact predictions lie on the line.] }

  #if is-modeled [
    #if section.effects.len() > 0 [
      = The effect of each input

      #let (name, effect-size) = section.effects.pairs().first()
      Over its range, #emph(name) changes the prediction most, by about #num(effect-size, digits: 2) (@advice_effects). Where the
      surrogates disagree, or inputs are correlated in the table, the data do not determine an effect.

      #fig("advice_effects")[Partial dependence: the mean prediction over rows of the table as one input varies, ignoring the
        constraints#fixed-clause. The largest effects come first, at most twelve; ticks mark the observed values.]
    ]

    = The optimum near the data

    #let optimum = section.optimum
    An ensemble of #count(optimum.trees, "boosted tree"), with a cross-validated #format-r2(optimum.r2), is optimized exactly. Trees
    extrapolate poorly, so a design must be within #percent(settings.distance) of each input's range from
    some row. The proof holds for the trees, and only an experiment can confirm it for #target.

    #tab("advice_optimum")[
      #if optimum.near != none [The optimum, and row #optimum.near.row, which it is near and which gave #num(optimum.near.value).]
      #if optimum.best != none [#if optimum.best == optimum.near [It also] else [Row #optimum.best.row] has the best result within the bounds.]
      #if optimum.near == none [No optimum was found.]
    ]

    = Benchmark on simulated problems

    Each test problem is a draw from the kriging posterior: a function that is consistent with the table, and as rugged as
    the model estimates the true one to be. The recommended optimizer has the best mean rank. It _outperforms_ another when it
    is significantly better on half of the problems and worse on none, or over all problems together.

    #report-benchmark("advice", parts: ("progress", "medians", "ranks"))
  ]
]
