#import "lib.typ": *

#let verdict-colors = ("reproduced": rgb("#00684a"), "not reproduced": rgb("#a84300"), "not testable": luma(90))
#let build-row(claim) = (
  claim.claim,
  claim.published,
  claim.measured,
  claim.criterion,
  [#text(verdict-colors.at(claim.verdict), strong(claim.verdict))#if claim.reason != "" [ \ #claim.reason]],
)

#show figure: set block(breakable: true)
#figure(
  {
    set text(7.5pt)
    set par(justify: false, leading: 0.45em)
    table(
      columns: (1.25fr, 0.8fr, 1.15fr, 1.15fr, 1.25fr),
      align: left + top,
      stroke: (_, y) => if y > 0 { (top: 0.3pt + luma(190)) },
      inset: (x: 0.45em, y: 0.45em),
      table.header(
        table.hline(stroke: 0.8pt),
        ..([Claim], [Published], [Measured], [Criterion], [Verdict]).map(strong),
        table.hline(stroke: 0.4pt),
      ),
      ..for paper in study.claims.map(claim => claim.paper).dedup() {
        (table.header(level: 2, table.cell(colspan: 5, fill: luma(240), emph(paper))),)
        study.claims.filter(claim => claim.paper == paper).map(build-row).flatten().map(table.cell.with(breakable: false))
      },
      table.hline(stroke: 0.8pt),
    )
  },
  caption: [The published claims, with the measurements and verdicts of this run.],
  kind: table,
) <claims>
