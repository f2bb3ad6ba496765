#import "lib.typ": *

#set document(title: config.title, date: none)
#set page(paper: "a4", margin: (x: 2cm, y: 2.2cm), numbering: "1")
#set text(10pt, lang: "en", region: "gb")
#set par(justify: true)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.5em, below: 0.8em)
// A path or a name too long for its line may break anywhere.
#show regex("\\S{40,}"): word => word.text.clusters().chunks(8).map(part => box(part.join())).join()
#show figure: set block(spacing: 1.5em)
#show figure.where(kind: table): set figure.caption(position: top)
#show figure.caption: caption => block(sticky: caption.kind == table, align(left, text(9pt, caption)))

#let sections = config.sections.map(name => {
  import "sections/" + name + ".typ" as section
  section
})
#let verdicts(verdict) = study.claims.filter(claim => claim.verdict == verdict).len()

#align(center)[
  #text(17pt, weight: "bold", hyphenate: false, config.title)

  Study #emph(config.study), made by surrolab #study.provenance.version
]

#heading(numbering: none)[Findings]

#if study.claims.len() > 0 [
  Of #count(study.claims.len(), "published claim"), this run reproduces #verdicts("reproduced"), does not reproduce
  #verdicts("not reproduced") and cannot test #verdicts("not testable") (@claims). Code gives each verdict from the
  results, and each section says at what scale it was run.
]

#list(..sections.map(section => section.findings).flatten())

#if study.claims.len() > 0 { include "claims.typ" }

#for section in sections { section.body }

#include "provenance.typ"
