#import "../lib.typ": *
#import "../race.typ": report-benchmark, describe-benchmark-finding, user-benchmarks

#let has-several = user-benchmarks.len() > 1
#let findings = user-benchmarks.map(name => [#if has-several [*#name.* ]#describe-benchmark-finding(name)])

#let body = for name in user-benchmarks [
  = Benchmark #if has-several { emph(name) }

  #report-benchmark(
    name,
    parts: ("ecdf", "scaling", "aocc", "ert", "progress", "final", "medians", "effects", "ranks", "differences", "budget_ranks", "cpu_time"),
  )
]
