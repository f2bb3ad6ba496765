// Helpers for all sections. Results are loaded as data from study.json, so user-supplied names are never parsed as markup.

#let study = json("study.json")
#let config = study.config
#let facts = study.facts
#let is-export = "export" in sys.inputs // the LaTeX export reads the content, and lays out nothing

// Round to `digits` decimals as Python's format does, with exact ties to even, so that the text agrees with the tables.
#let round-half-even(value, digits) = {
  let scaled = decimal(value) * calc.pow(decimal(10), digits)
  let rounded = if calc.abs(calc.fract(scaled)) == decimal("0.5") { 2 * calc.round(scaled / 2) } else { calc.round(scaled) }
  float(rounded) / calc.pow(10.0, digits)
}

// Format `value` to `digits` significant digits, with thousands separators. `none` becomes a dash.
#let num(value, digits: 3) = {
  if value == none { return [–] }
  if value == 0 { return [0] }
  let exponent = int(calc.floor(calc.log(calc.abs(value))))
  if exponent < -3 or exponent > 8 {
    return box[#str(round-half-even(value / calc.pow(10.0, exponent), digits - 1)) × 10#super(str(exponent))]
  }
  let (integer-part, ..decimals) = str(round-half-even(calc.abs(value), calc.max(digits - 1 - exponent, 0))).split(".")
  let grouped = integer-part.rev().clusters().chunks(3).map(group => group.join()).join(",").rev()
  box((if value < 0 { "−" } else { "" }) + (grouped, ..decimals).join("."))
}

#let percent(fraction, digits: 2) = if fraction == none [–] else [#num(100 * fraction, digits: digits)%]
#let count(n, noun) = [#num(n) #noun#if n != 1 [s]]
#let listing(items) = if items.len() == 0 [none] else { items.join(", ", last: " and ") }

// Include the figure `name`.pdf with the label `name`, scaled down to fit the page.
#let fig(name, caption) = [#figure(
    if is-export { metadata((figure: name)) } else { layout(area => {
      let size = measure(image(name + ".pdf"))
      image(name + ".pdf", width: size.width * calc.min(1, area.width / size.width, 21.5cm / size.height))
    }) },
    caption: caption,
    kind: image,
  )#label(name)]

// Build a table with booktabs rules. It may break across pages between rows.
#let build-table(header, rows, ..options) = table(
  columns: header.len(),
  stroke: none,
  inset: (x: 0.45em, y: 0.33em),
  ..options,
  table.header(table.hline(stroke: 0.8pt), ..header.map(strong), table.hline(stroke: 0.4pt)),
  ..rows.flatten().map(cell => table.cell(breakable: false, cell)),
  table.hline(stroke: 0.8pt),
)

// Include the table `name`.csv with the label `name`. Columns that do not fit continue in another part.
// `bold` lists the (row, column) positions of the body's bold cells.
#let tab(name, caption, bold: ()) = {
  if is-export { return [#figure(metadata((table: name)), caption: caption)#label(name)] }
  // Remove the apostrophe that escapes spreadsheet formulas.
  let (header, ..rows) = csv(name + ".csv").map(row => row.map(cell => cell.replace(regex("^'([-=+@])"), m => m.captures.first())))
  let count-text-cells(i) = rows.filter(row => row.at(i).contains(regex("^\\p{L}"))).len()
  let get-alignment(i) = if i == 0 or 2 * count-text-cells(i) > rows.len() { left } else { right }
  let build-part(columns) = build-table(
    columns.map(i => header.at(i)),
    rows.enumerate().map(((j, row)) => columns.map(i => if (j, i) in bold { strong(row.at(i)) } else { row.at(i) })),
    align: columns.map(i => get-alignment(i) + bottom),
  )
  let body = layout(area => {
    set text(8pt)
    set par(justify: false)
    // The minimum width of each column, given that headers and long cells may wrap.
    let min-widths = range(header.len()).map(i => {
      let cells = (..header.at(i).split(), ..rows.map(row => row.at(i)))
      calc.min(calc.max(..cells.map(cell => measure(text(8pt, strong(cell))).width)), area.width * 0.4) + 7.5pt
    })
    let parts = ((0,),)
    for i in range(1, header.len()) {
      if (..parts.last(), i).map(j => min-widths.at(j)).sum() > area.width { parts.push((0, i)) } else { parts.last().push(i) }
    }
    for columns in parts { block(build-part(columns), breakable: rows.len() > 24) }
  })
  show figure: set block(breakable: rows.len() > 24 or header.len() > 8)
  [#figure(body, caption: caption, kind: table)#label(name)]
}
