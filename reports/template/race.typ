// The text, figures and table that all benchmarks share.
#import "lib.typ": *

#let user-benchmarks = config.at("races", default: (main: none)).keys()

#let describe-benchmark-size(name) = {
  let benchmark = facts.races.at(name)
  let (min, max) = benchmark.repetitions
  let budget = if type(benchmark.budget) == int { count(benchmark.budget, "evaluation") } else [#count(int(benchmark.budget.split("*").first().trim()), "evaluation") per variable]
  [#count(benchmark.optimizers.len(), "optimizer") on #count(benchmark.problems.len(), "problem"), with
    #if min != max [#num(min) to] #count(max, "run") each and a budget of #budget]
}

#let list-benchmark-incidents(name) = {
  let incidents = facts.races.at(name).incidents
  if incidents.len() > 0 [
    Some runs did not finish normally. A run that ended early is scored on the points it had found, and ranks last
    without a feasible one.
    #list(..incidents.map(it => [*#it.algorithm*, #count(it.runs, "run"): #it.status (#it.reason).]))
  ]
}

#let describe-benchmark-finding(name) = {
  let benchmark = facts.races.at(name)
  let (control, problems) = (benchmark.control, benchmark.problems.len())
  let affected = benchmark.incidents.map(it => it.algorithm).dedup()
  let pairwise-counts = benchmark.duels.pairs()
  let describe-outcomes(outcome) = {
    let counts = pairwise-counts.map(((_, pair)) => pair.at(outcome)).filter(n => n > 0).dedup().sorted().rev()
    let list-optimizers(n) = listing(pairwise-counts.filter(((_, pair)) => pair.at(outcome) == n).map(array.first).map(emph))
    counts.map(n => [#list-optimizers(n)#if problems > 1 [ on #n]]).join("; than ")
  }
  let tied = pairwise-counts.filter(((_, pair)) => pair.won + pair.lost == 0).map(array.first)
  if tied.len() == pairwise-counts.len() [
    On no problem was any optimizer shown to differ from #emph(control)#if control in benchmark.leaders [, which
    #if benchmark.leaders.len() > 1 [shares] else [has] the best mean rank].
    #benchmark.notes.find(note => note.starts-with("Too few runs"))
  ] else [
    #listing(benchmark.leaders.map(emph)) #if benchmark.leaders.len() > 1 [share] else [has] the best
    #if problems > 1 [mean rank (#num(benchmark.mean_ranks.at(benchmark.leaders.first()))) over #count(problems, "problem").] else [rank on #benchmark.problems.first().]
    #if describe-outcomes("won") != none [#if problems > 1 [Counting problems, ]#emph(control) was significantly better than #describe-outcomes("won").]
    #if describe-outcomes("lost") != none [#if describe-outcomes("won") == none { emph(control) } else [It] was significantly worse than #describe-outcomes("lost").]
    #if tied.len() > 0 [It never differed significantly from #listing(tied.map(emph)).]
  ]
  if affected.len() > 0 [ Some runs of #listing(affected.map(emph)) did not finish normally.]
}

#let describe-benchmark-method(name) = {
  let benchmark = facts.races.at(name)
  let measure-description = (
    "regret": [the regret, which is the gap between the best value found and the known optimum],
    "best value": [the best value found],
    "missing hypervolume": [the missing fraction of the best known front's hypervolume, with the reference
      point 10% beyond that front's nadir],
    "loss": [the loss (regret, missing hypervolume or best value in minimization form, whichever the problem has)],
  ).at(benchmark.measure)
  let test = (ks: "Kolmogorov–Smirnov", ad: "Anderson–Darling").at(config.ranking.test)
  [The benchmark has #describe-benchmark-size(name). Deep Statistical Comparison
    (#test, α = #config.ranking.alpha) ranks the optimizers by #measure-description.#if benchmark.precision > 0 [
      Results within #num(benchmark.precision) tie.]]
}

// Include one figure or table of the benchmark `name`, with the label race_NAME_PART.
#let benchmark-figure(name, part, caption: auto) = {
  let benchmark = facts.races.at(name)
  let anytime = benchmark.at("anytime", default: (captions: (:), bold: (:), has_scaling: false))
  let captions = benchmark.captions + anytime.captions + (
    medians: [Median (interquartile range) of the final #benchmark.measure\; #if benchmark.maximize [larger] else [smaller] is
      better, and the best is bold. The marks mean significantly better (+), significantly worse (−) or no significant
      difference (≈), against the control, #emph(benchmark.control).],
    differences: [Mean ranks over the problems.],
  )
  assert(part in captions, message: "part: expected one of " + captions.keys().join(", ") + ", got " + part)
  let arguments = ("race_" + name + "_" + part, if caption == auto { captions.at(part) } else { caption })
  let bold = benchmark.bold + anytime.bold
  if part in bold { tab(..arguments, bold: bold.at(part)) } else if part != "scaling" or anytime.has_scaling { fig(..arguments) }
}

// `parts` selects the figures and tables to include; all are written as files.
#let report-benchmark(name, parts: ("progress", "medians", "ranks")) = [
  #describe-benchmark-method(name)
  #facts.races.at(name).conclusion #facts.races.at(name).notes.join(" ")

  #list-benchmark-incidents(name)
  #for part in parts { benchmark-figure(name, part) }
]
