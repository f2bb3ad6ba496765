// Your manuscript, in Typst (https://typst.app/docs). `surrolab run` typesets it as reports/mystudy/paper.pdf and exports
// it to reports/mystudy/latex/. Every number, figure and table comes from the results; an edit reruns only the typesetting.
#import "/surrolab/manuscript.typ": *

#let race = user-benchmarks.first()
#let results = facts.races.at(race) // reports/mystudy/numbers.tex lists its keys
#let ours = results.control

#show: manuscript.with(
  title: config.title,
  authors: ((name: "Your name", affiliation: "Your institute", email: "you@example.org"),),
  abstract: [We compare #describe-benchmark-size(race). #describe-benchmark-finding(race)],
)
#show figure.where(kind: image): set figure(placement: auto)

= Introduction

State the problem and your contribution here. We seek
$ bold(x)^* = op("arg min", limits: #true)_(bold(x) in cal(X)) f(bold(x)), quad cal(X) subset RR^d, $ <problem>
and measure the cost of solving @problem by the number of evaluations of $f$.

= Method

Describe #emph(ours) here.

= Experiments

#describe-benchmark-method(race) The ranking follows @eftimov2017, the effect sizes @vargha2000, and the anytime measures
@hansen2021.

#list-benchmark-incidents(race)

== Anytime performance

Within the budget, #emph(ours) reached #percent(results.anytime.targets_reached.at(ours)) of the targets
(#ref(label("race_" + race + "_ecdf"))), and its mean area over the convergence curve was
#num(results.anytime.aocc.at(ours)).

// Each takes `caption: [...]` to replace the default. The others are "final", "ranks" and "budget_ranks".
#benchmark-figure(race, "ecdf")
#benchmark-figure(race, "scaling") // empty unless a function was run in several dimensions
#benchmark-figure(race, "aocc")
#benchmark-figure(race, "progress")
#benchmark-figure(race, "ert")

== Final results

#emph(ours) had a mean rank of #num(results.mean_ranks.at(ours)) among #count(results.optimizers.len(), "optimizer").
#results.conclusion #results.notes.join(" ")

#benchmark-figure(race, "differences")
#benchmark-figure(race, "medians")
#benchmark-figure(race, "effects")
#benchmark-figure(race, "cpu_time")

= Conclusion

Draw your conclusions here.

#bibliography("references.bib", title: [References])

#provenance
