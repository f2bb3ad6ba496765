#import "../lib.typ": *
#import "../race.typ": report-benchmark

#let results = facts.uncertainty
#let (validation, comparisons) = config.uncertainty
#let options = config.uncertainty.race.optimizers.filter(it => type(it) == dictionary).map(it => it.at("options", default: (:)))
#let get-max-option(key) = calc.max(1, ..options.map(it => it.at(key, default: 1)))

#let error-summary = [Over all models, #percent(results.pareto_incorrect) of the comparisons by predicted means were incorrect, and
  #percent(results.incorrect) of those under uncertainty.]
#let width-summary = [The Gaussian process had narrower intervals than the forest in #results.gp_narrower of #count(results.pairs, "setting").]
#let cost-summary = if "gp_demo" in results [On every problem, GP-DEMO reached at least
  #percent(results.gp_demo.hypervolume, digits: 3) of DEMO's median hypervolume with at most
  #percent(results.gp_demo.evaluations) of its exact evaluations.]

#let findings = ([*Uncertainty.* #error-summary #width-summary #cost-summary],)

#let body = [
  = Surrogates and comparisons under uncertainty

  Mlakar, Tušar and Filipič (2014) ask whether a Gaussian process or a random forest is the better surrogate for an
  optimizer that evaluates a design only when the surrogate's prediction intervals leave a dominance comparison undetermined.

  == Accuracy and coverage

  Each surrogate is cross-validated in #validation.folds folds, with replicates of a design in the same fold: on
  #count(results.concrete.rows, "row") of the concrete table, and on #num(validation.points) space-filling designs for each of
  the #results.objectives objectives of Branin, Hartmann 3, Poloni, SRN and OSY (@uncertainty_accuracy,
  @uncertainty_surrogates). A prediction interval is the mean ± 2 standard deviations, and should cover 95% of the values. On
  concrete the lowest RMSE, #num(results.concrete.rmse) MPa, was that of #raw(results.concrete.best).
  #if results.coverage.len() > 0 [The intervals there covered
    #listing(results.coverage.pairs().map(((name, coverage)) => [#percent(coverage) (#raw(name))])).]

  #fig("uncertainty_accuracy")[Cross-validated scores. Errors and widths are relative to the standard deviation (SD) of
    the values, and are clipped below at 10#super[−7]. The dashed line is the nominal coverage. A surrogate without
    intervals has neither width nor coverage.]
  #tab("uncertainty_surrogates")[Cross-validated scores on concrete, and their medians over the problems.]

  == Comparisons

  A solution is a box of intervals. One probably dominates another when every point of its box does; when the relation is
  undetermined, a _reduction_ evaluates a solution exactly. NSGA-II runs on exact values for
  #count(comparisons.generations, "generation"), and its #num(results.comparisons) comparisons are repeated on surrogates
  trained on _n_ random designs. We made #count(comparisons.repetitions, "run") with forests of
  #count(comparisons.trees, "tree")\; the paper has 30 runs and 10,000 trees. Its tables follow in its order, with the published
  values in parentheses, and are drawn in @uncertainty_comparisons. Coverage is our addition.

  #error-summary #width-summary Narrow intervals are safe only if they contain the true values: at worst the Gaussian process covered
  #percent(results.least_coverage.gp) of the values that NSGA-II compared, and the forest #percent(results.least_coverage.forest).
  #if results.unsound != "" [Some published cells of the Gaussian process are internally inconsistent (#results.unsound). Boxes of their published
    width, centered on the true values, need under a fifth of their published reductions. The likely cause is variances
    that rounding made negative: a NaN width leaves every comparison undetermined, and is omitted from the mean width.]

  #fig("uncertainty_comparisons")[Our means, with the range of the runs as a band, beside the published means.]
  #for (i, model) in ("Gaussian process", "Forest").enumerate() {
    for (j, problem) in ("Poloni", "OSY", "SRN").enumerate() {
      let number = str(3 * i + j + 1)
      tab("uncertainty_table" + number)[#model on #problem: our means, and those of the paper's Table #number in parentheses.]
    }
  }

  == GP-DEMO

  DEMO evaluates every candidate. GP-DEMO predicts its candidates and evaluates those that it cannot compare, and
  generational evolution control (GEC) alternates between evaluated and predicted generations. Only evaluated designs
  are scored, and the final front's evaluations count. The ranks below compare only the fronts; @uncertainty_cost gives
  the evaluation counts. #cost-summary
  #if get-max-option("batch") > 1 [Candidates are generated up to #get-max-option("batch") at a time, where the published algorithms generate one.]
  #if get-max-option("refit") > 1 [GP-DEMO's surrogates are refitted up to #get-max-option("refit") generations apart.]

  #report-benchmark("uncertainty", parts: ("progress", "final", "ranks"))
  #tab("uncertainty_cost")[Exact evaluations and hypervolume of each optimizer: medians over the runs.]
]
