#import "lib.typ": *
#let provenance = study.provenance
#let credits = (
  concrete: [Yeh 1998],
  orexin: [van Tilborg et al. 2022; ChEMBL],
  six6_tf8: [Barrera et al. 2016],
  intron_30C: [Soo et al. 2021],
  mlakar_tables: [Mlakar et al. 2014],
)

#let list-digests(digests) = grid(columns: (1fr, auto), column-gutter: 1em, row-gutter: 0.5em, ..digests.pairs().map(((name, digest)) => ([#name#if name in credits [ (#credits.at(name))]], raw(digest))).flatten())
#let opened-files = provenance.files.pairs().filter(((name, _)) => name not in study.code_digests and name not in study.checksums)
#let code = study.code_digests + opened-files.filter(((name, _)) => name.ends-with(".py")).to-dict()
#let data = study.checksums + opened-files.filter(((name, _)) => not name.ends-with(".py")).to-dict()

= Provenance

Every number above is read from a file under #raw("results/" + config.study). The code is surrolab #provenance.version
#if provenance.commit != none [at commit #provenance.commit] on Python #provenance.python. The paper was compiled on #provenance.processor
with #count(provenance.cores, "core") and #provenance.memory_gb GB (#provenance.system). Each job is single-threaded.

#set text(8pt)
#set par(justify: false)

*Packages that ran.* #provenance.packages.pairs().map(pair => box(pair.join(" "))).join(", ").

#if code.len() > 0 [
  *Code*, with the SHA-256 of its syntax tree.
  #list-digests(code)
]

#if data.len() > 0 [
  *Data*, with their SHA-256.
  #list-digests(data)
]

*Config.*
#grid(columns: 2, gutter: 0.7em, ..study.config_text.pairs().map(((key, value)) => (key, raw(value))).flatten())
