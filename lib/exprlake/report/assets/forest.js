// The gene page's forest plots. They are plain SVG, because Plotly takes longer to load than that page may.
exprlake.forest = (() => {
  const { element, saving, textWidth, wrapped } = exprlake;
  const { svgElement } = saving;
  const SAVED_WIDTH = 640;
  const FONT_SIZE = 11.5;
  const ROW_HEIGHT = 16;
  const AXIS_HEIGHT = 20;
  const COLOURS = {
    up: "#D55E00",
    down: "#0072B2",
    neither: "#8A939D",
    ink: "#1F2933",
    soft: "#5F6B78",
    line: "#E1E6EB",
  };
  const SERIES_COLOURS = [COLOURS.up, COLOURS.down, "#009E73", "#CC79A7"];
  const LARGEST = 327.67;

  /** Numbers arrive rounded to hundredths and capped, which must not pass for a ratio of zero or for an exact value. */
  function numberText(value, { ratios }) {
    if (ratios && value < 0.005) return "<0.01";
    if (Math.abs(value) >= LARGEST) return value > 0 ? ">327" : "<−327";
    return value.toFixed(2).replace("-", "−");
  }

  function intervalText({ estimate, lower, upper }, about) {
    const limits =
      lower === null || upper === null ? "" : ` (${numberText(lower, about)} to ${numberText(upper, about)})`;
    return numberText(estimate, about) + limits;
  }

  /** A gene may be measured in one study of a group, and then the group's pooled mark only repeats that study's. */
  function withoutRepeats(marks) {
    return marks.filter((mark) => {
      if (!mark.pooled || mark.group === null) return true;
      const parts = marks.filter((other) => other.group === mark.group && !other.pooled);
      return parts.length !== 1 || parts[0].estimate !== mark.estimate;
    });
  }

  /** Headings, and rows that each hold the marks of one label. */
  function rowsOf(marks) {
    const rows = [];
    let previous;
    for (const mark of marks) {
      const isNewGroup = mark.group !== (previous?.group ?? null);
      if (isNewGroup) rows.push({ heading: mark.group ?? "" });
      if (isNewGroup || mark.label !== previous?.label || mark.pooled !== previous.pooled)
        rows.push({ ...mark, marks: [] });
      rows.at(-1).marks.push(mark);
      previous = mark;
    }
    return rows;
  }

  /** The axis holds every estimate. An interval that would dwarf the others runs off its end, as an arrow. */
  function axisOf(marks, about, left, right) {
    const onAxis = about.ratios ? (value) => Math.log2(Math.max(value, 0.005)) : (value) => value;
    const present = (values) => values.filter((value) => value !== null).map(onAxis);
    const estimates = present([about.reference, ...marks.map((mark) => mark.estimate)]);
    const limits = present(marks.flatMap((mark) => [mark.lower, mark.upper]));
    const reach = Math.max(1, 0.5 * (Math.max(...estimates) - Math.min(...estimates)));
    let low = Math.max(Math.min(...estimates, ...limits), Math.min(...estimates) - reach);
    let high = Math.min(Math.max(...estimates, ...limits), Math.max(...estimates) + reach);
    const margin = Math.max(0.04 * (high - low), 0.05);
    low -= margin;
    high += margin;
    const pixel = (value) => left + ((onAxis(value) - low) / (high - low)) * (right - left);
    const candidates = about.ratios ? ratioTicks() : evenTicks(low, high, (right - left) / 42);

    const ticks = [];
    for (const value of candidates) {
      const isInside = pixel(value) >= left && pixel(value) <= right;
      if (isInside && ticks.every((other) => Math.abs(pixel(other) - pixel(value)) >= 26)) ticks.push(value);
    }
    return { pixel, ticks, left, right };
  }

  /** The roundest first, since later ones give way where there is no room. */
  const ratioTicks = () => [1, 2, 0.5, 4, 0.25, 10, 0.1, 100, 0.01, 1.5, 0.7, 3, 1.2, 0.8, 1.1, 0.9];

  function evenTicks(low, high, most) {
    const power = 10 ** Math.floor(Math.log10((high - low) / most));
    const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size <= most);
    const first = Math.ceil(low / step);
    return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) =>
      Number(((first + i) * step).toFixed(6)),
    );
  }

  function colourOf(mark, about, series) {
    if (series.length) return SERIES_COLOURS[series.indexOf(mark.series) % SERIES_COLOURS.length];
    if (about.reference === null || mark.lower === null || mark.upper === null) return COLOURS.neither;
    if (mark.lower > about.reference) return COLOURS.up;
    return mark.upper < about.reference ? COLOURS.down : COLOURS.neither;
  }

  /** A square on a line, or for a pooled estimate a diamond. */
  function markShapes(mark, axis, y, colour) {
    const middle = axis.pixel(mark.estimate);
    const lower = axis.pixel(mark.lower ?? mark.estimate);
    const upper = axis.pixel(mark.upper ?? mark.estimate);
    const from = Math.max(lower, axis.left);
    const to = Math.min(upper, axis.right);
    const shapes = [];
    if (mark.pooled) {
      const d = `M${from} ${y}L${middle} ${y - 5.5}L${to} ${y}L${middle} ${y + 5.5}z`;
      shapes.push(svgElement("path", { d, fill: colour, stroke: colour }));
    } else {
      shapes.push(svgElement("path", { d: `M${from} ${y}H${to}`, stroke: colour, "stroke-width": 1.5 }));
      shapes.push(svgElement("rect", { x: middle - 3, y: y - 3, width: 6, height: 6, fill: colour }));
    }
    if (lower < from) shapes.push(svgElement("path", { d: `M${from} ${y}l6 -3v6z`, fill: colour }));
    if (upper > to) shapes.push(svgElement("path", { d: `M${to} ${y}l-6 -3v6z`, fill: colour }));
    return shapes;
  }

  function shortened(label, width, weight) {
    let text = label;
    while (text.length > 2 && textWidth(text, FONT_SIZE, weight) > width) text = `${text.slice(0, -2)}…`;
    return text;
  }

  /** The plot as an SVG element. One that is to be saved has no links, which would lead nowhere. */
  function draw(marks, about, title, width, hasLinks) {
    const rows = rowsOf(withoutRepeats(marks));
    const series = [...new Set(about.marks.map((mark) => mark.series))].filter((name) => name !== null).sort();
    const widest = (texts) => Math.max(0, ...texts.map((text) => textWidth(text, FONT_SIZE, 700)));
    const labelWidth = Math.min(0.36 * width, widest(rows.map((row) => row.label ?? "")) + 12);
    const hasNumbers = !series.length && width >= 430;
    const numbersWidth = hasNumbers ? widest(marks.map((mark) => intervalText(mark, about))) + 6 : 12;
    const axis = axisOf(marks, about, labelWidth + 6, width - numbersWidth);

    const text = (content, x, y, attributes = {}) => svgElement("text", { x, y, ...attributes }, content);
    const front = [];
    let y = 0;
    for (const line of wrapped(title, 15, width - 4)) {
      y += 20;
      front.push(text(line, 2, y - 4, { "font-size": 15 }));
    }
    if (series.length) {
      y += 20;
      let x = 2;
      for (const name of series) {
        front.push(
          svgElement("rect", { x, y: y - 12, width: 9, height: 9, fill: colourOf({ series: name }, about, series) }),
        );
        front.push(text(name, x + 13, y - 3.5));
        x += textWidth(name, FONT_SIZE) + 28;
      }
    }

    y += AXIS_HEIGHT + 4;
    const top = y;
    for (const row of rows) {
      if ("heading" in row) {
        front.push(svgElement("path", { d: `M0 ${y + 3}H${width}`, stroke: COLOURS.line }));
        front.push(text(shortened(row.heading, width, 700), 2, y + 16, { "font-weight": 700 }));
        y += row.heading ? ROW_HEIGHT + 4 : 7;
        continue;
      }
      const hover = row.marks.map((mark) => {
        const name = [mark.label, mark.series].filter(Boolean).join(", ");
        return `${name}: ${intervalText(mark, about)}${mark.detail ? `; ${mark.detail}` : ""}`;
      });
      const style = row.pooled ? { "font-weight": 700 } : {};
      const label = text(shortened(row.label, labelWidth - 10, style["font-weight"]), 10, y + 12, style);
      const group = svgElement(
        "g",
        { class: "row" },
        svgElement("title", {}, hover.join("\n")),
        svgElement("rect", { x: 0, y, width, height: ROW_HEIGHT, fill: COLOURS.ink, opacity: 0 }),
        hasLinks && row.href ? svgElement("a", { href: row.href }, label) : label,
      );
      row.marks.forEach((mark, i) => {
        const middle = y + ROW_HEIGHT / 2 + 5 * (i - (row.marks.length - 1) / 2);
        group.append(...markShapes(mark, axis, middle, colourOf(mark, about, series)));
      });
      if (hasNumbers)
        group.append(text(intervalText(row, about), width - 2, y + 12, { "text-anchor": "end", ...style }));
      front.push(group);
      y += ROW_HEIGHT;
    }

    const bottom = y + 4;
    const behind = [];
    for (const tick of axis.ticks) {
      const x = axis.pixel(tick);
      const stroke = tick === about.reference ? COLOURS.soft : COLOURS.line;
      behind.push(svgElement("path", { d: `M${x} ${top}V${bottom}`, stroke }));
      const style = { "text-anchor": "middle", fill: COLOURS.soft };
      const label = String(tick).replace("-", "−");
      behind.push(text(label, x, top - 5, style), text(label, x, bottom + 14, style));
    }
    y = bottom + AXIS_HEIGHT;
    const centre = (axis.left + axis.right) / 2;
    for (const line of wrapped(about.axis, 12.5, 2 * Math.min(centre, width - centre))) {
      y += 15;
      front.push(text(line, centre, y - 3, { "text-anchor": "middle", "font-size": 12.5 }));
    }

    const height = y + 6;
    const font = { "font-family": exprlake.FONT, "font-size": FONT_SIZE, fill: COLOURS.ink };
    const paper = svgElement("rect", { width, height, fill: "white" });
    return svgElement("svg", { width, height, viewBox: `0 0 ${width} ${height}`, ...font }, paper, ...behind, ...front);
  }

  /** The marks as a table, for grid.js. */
  function tableOf(marks, name) {
    const names = ["group", "label", "series", "estimate", "lower", "upper", "detail"];
    const links = marks.filter((mark) => mark.href).map((mark) => [mark.label, mark.href]);
    return {
      name,
      names,
      columns: names.map((column) => marks.map((mark) => mark[column])),
      meanings: [],
      links: names.map((column) => (column === "label" ? links : [])),
    };
  }

  /**
   * Draws one gene's forest into `figure`, which must be in the document.
   * `about` is from genes.py, and each of `marks` is one of its marks with an `estimate`, a `lower` and an `upper`.
   */
  return function forest(figure, marks, about, title, name) {
    const frame = element("div", { className: "forest" });
    const numbers = element("details", {}, element("summary", {}, "The numbers"));
    numbers.addEventListener("toggle", () => exprlake.tables.grid(numbers, tableOf(marks, name)), { once: true });
    figure.prepend(
      frame,
      saving.buttons(name, () => draw(marks, about, title, SAVED_WIDTH, false)),
    );
    figure.append(numbers);
    const redraw = () => frame.replaceChildren(draw(marks, about, title, frame.clientWidth, true));
    redraw();
    exprlake.onWidthChange(frame, redraw);
  };
})();
