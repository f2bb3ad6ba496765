// The page layout of every paper, and the names that a user's manuscript imports.
#import "lib.typ": config, count, facts, fig, is-export, listing, num, percent, tab
#import "race.typ": (
  benchmark-figure, describe-benchmark-finding, describe-benchmark-method, describe-benchmark-size,
  list-benchmark-incidents, user-benchmarks,
)

#let provenance = include "provenance.typ"

// A query cannot read the styles that these functions set, so the LaTeX export gets their commands instead.
#let style-math(function, command) = body => if is-export { metadata((command: command, body: body)) } else { function(body) }
#let bold = style-math(math.bold, "boldsymbol")
#let cal = style-math(math.cal, "mathcal")
#let bb = style-math(math.bb, "mathbb")
#let upright = style-math(math.upright, "mathrm")

// Convert content to plain data. Unlike a query, this distinguishes a numbered list's items from a bullet list's.
#let serialize(value) = if type(value) == content {
  (func: if value.func() == enum.item { "numbered-item" } else { repr(value.func()) }) + serialize(value.fields())
} else if type(value) == dictionary {
  value.pairs().map(((key, item)) => (key, serialize(item))).to-dict()
} else if type(value) == array { value.map(serialize) } else { value }

// Each author is a name, or a dictionary with `name` and optionally `affiliation` and `email`.
#let manuscript(title: config.title, authors: (), abstract: none, body) = {
  let authors = (authors,).flatten().map(author => if type(author) == dictionary { author } else { (name: author) })
  if is-export {
    return [#metadata(serialize((title: title, authors: authors, abstract: abstract, body: body)))<latex-export>]
  }
  set document(title: title, date: none)
  set page(paper: "a4", margin: (x: 2cm, y: 2.2cm), numbering: "1")
  set text(10pt, lang: "en", region: "gb")
  set par(justify: true)
  set heading(numbering: "1.1")
  set math.equation(numbering: "(1)")
  show heading: set block(above: 1.5em, below: 0.8em)
  // Allow line breaks inside long paths and names.
  show regex("\\S{40,}"): word => word.text.clusters().chunks(8).map(part => box(part.join())).join()
  show figure: set block(spacing: 1.5em)
  show figure.where(kind: table): set figure.caption(position: top)
  show figure.caption: caption => block(sticky: caption.kind == table, align(left, text(9pt, caption)))

  align(center, {
    set par(justify: false)
    text(17pt, weight: "bold", hyphenate: false, title)
    let format-author(author) = (author.name, ..("affiliation", "email").filter(key => key in author).map(key => text(9pt, author.at(key)))).join(linebreak())
    if authors != () { grid(columns: (1fr,) * calc.min(authors.len(), 3), gutter: 1em, ..authors.map(format-author)) }
  })
  if abstract != none { pad(x: 1.5cm, y: 0.5em, text(9.5pt)[*Abstract.* #abstract]) }
  body
}
