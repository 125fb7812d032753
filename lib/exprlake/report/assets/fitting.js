// Fitting a Plotly figure to a width, so that no label overlaps another or is cut off.
exprlake.fitting = (() => {
  const { textWidth, wrapped } = exprlake;
  const MIN_WIDTH = 400;
  const MIN_LABEL_PITCH = 11;
  const WIDTH_PER_NAME = 90;
  const TITLE = { size: 15, lineHeight: 20 };
  const LEGEND_ROW = 20;

  /** A label as the reader sees it. Plotly's are HTML, escaped by style.py. */
  function unescaped(label) {
    const text = String(label).replaceAll("<br>", " ");
    return text.replace(/&(lt|gt|amp|#36);/g, (_, name) => ({ lt: "<", gt: ">", amp: "&", "#36": "$" })[name]);
  }

  const axesOf = (layout, letter) => Object.keys(layout).filter((key) => key.startsWith(`${letter}axis`));

  /** The labels that an axis is sure to draw. */
  function labelsOf(key, { data, layout }) {
    const axis = layout[key];
    if (axis.visible === false || axis.showticklabels === false) return [];
    if (axis.ticktext) return Array.from(axis.ticktext);
    if (axis.type !== "category") return [];
    const letter = key[0];
    const traces = data.filter((trace) => (trace[`${letter}axis`] ?? letter) === key.replace("axis", ""));
    return [...new Set(traces.flatMap((trace) => Array.from(trace[letter] ?? [])))].filter((label) => label !== null);
  }

  const widest = (labels, size) => labels.reduce((most, label) => Math.max(most, textWidth(unescaped(label), size)), 0);

  /** The width taken by what stands left and right of the plotting area. */
  function sideMargins(figure) {
    const { data, layout } = figure;
    const labelWidths = axesOf(layout, "y").map((key) =>
      widest(labelsOf(key, figure), layout[key].tickfont?.size ?? 12),
    );
    let width = Math.max(60, ...labelWidths.map((labels) => labels + 25)) + 20;
    if (data.some((trace) => trace.colorbar)) width += 90;
    if (layout.legend?.orientation === "v")
      width +=
        60 +
        widest(
          data.map((trace) => trace.name ?? ""),
          11,
        );
    return width;
  }

  /** The narrowest width at which all labels can be read. */
  function minWidth(figure) {
    let area = 230;
    for (const key of axesOf(figure.layout, "x")) {
      const [from, to] = figure.layout[key].domain ?? [0, 1];
      const pitch = Math.abs(figure.layout[key].tickangle) === 60 ? 14 : MIN_LABEL_PITCH + 1;
      area = Math.max(area, (labelsOf(key, figure).length * pitch) / (to - from));
    }
    // A network's names spread over its area, and not along an axis.
    const named = figure.data.filter((trace) => trace.mode?.includes("text"));
    area = Math.max(area, ...named.map((trace) => WIDTH_PER_NAME * Math.sqrt(trace.x.length)));
    return Math.ceil(Math.max(MIN_WIDTH, area + sideMargins(figure)));
  }

  /** The least height at which the labels of rows stay apart. */
  function minHeight(figure) {
    const { layout } = figure;
    let area = 0;
    for (const key of axesOf(layout, "y")) {
      const [from, to] = layout[key].domain ?? [0, 1];
      area = Math.max(area, (labelsOf(key, figure).length * (MIN_LABEL_PITCH + 1)) / (to - from));
    }
    const turned = axesOf(layout, "x").filter((key) => layout[key].tickangle && layout[key].automargin !== false);
    const below = Math.max(40, ...turned.map((key) => widest(labelsOf(key, figure), layout[key].tickfont?.size ?? 12)));
    return area && Math.ceil(area + below + 90);
  }

  /** The layout at this width, with long titles broken into lines. */
  function layoutAt(figure, width) {
    const layout = { ...figure.layout, width };
    const broken = (text, size, room) => text.split("<br>").flatMap((line) => wrapped(line, size, room));

    const lines = broken(layout.title.text, TITLE.size, 0.98 * width - 10);
    const added = TITLE.lineHeight * (lines.length - 1);
    // Plotly moves a title of several lines up by its first line.
    layout.title = { ...layout.title, text: lines.join("<br>"), ...(added ? { pad: { t: 29 } } : {}) };
    layout.margin = { ...layout.margin, t: (layout.margin?.t ?? layout.template.layout.margin.t) + added };
    layout.height = Math.max(layout.height, minHeight(figure)) + added;

    // Plotly's own slant is to the right, where it drops a last label that would leave the figure.
    for (const key of axesOf(layout, "x")) layout[key] = { autotickangles: [0, -45, -90], ...layout[key] };

    const rooms = { x: Math.max(200, width - sideMargins(figure) + 20), y: layout.height - 130 };
    for (const [letter, room] of Object.entries(rooms)) {
      for (const key of axesOf(layout, letter).filter((key) => layout[key].title?.text)) {
        const text = broken(layout[key].title.text, 13, room).join("<br>");
        layout[key] = { ...layout[key], title: { ...layout[key].title, text } };
      }
    }
    return layout;
  }

  /** A picture cannot scroll its legend, so it must be tall enough for all of it. */
  function heightForLegend({ data, layout }) {
    const entries = layout.legend?.orientation === "v" ? data.filter((trace) => trace.showlegend).length : 0;
    return Math.max(layout.height, entries ? 170 + LEGEND_ROW * entries : 0);
  }

  /** Changes to a drawn plot that label the rows and columns of its heat maps if, as now zoomed, there is room. */
  function labelChanges(plot, given) {
    const changes = {};
    const area = plot.querySelector(".nsewdrag").getBBox();
    for (const [key, length] of Object.entries({ xaxis: area.width, yaxis: area.height })) {
      const axis = plot.layout[key];
      const wasTooCrowded = given[key].type === "category" && given[key].dtick > 1;
      if (!wasTooCrowded) continue;
      const count = Math.abs(axis.range[1] - axis.range[0]);
      // Labels take room from the other axis, so there must be some to spare.
      const hasRoom = length / count >= (axis.showticklabels ? 1 : 1.6) * MIN_LABEL_PITCH;
      if (hasRoom === axis.showticklabels) continue;
      changes[`${key}.showticklabels`] = hasRoom;
      changes[`${key}.dtick`] = hasRoom ? 1 : Math.ceil(count);
    }
    return changes;
  }

  return { heightForLegend, labelChanges, layoutAt, minWidth, unescaped };
})();
