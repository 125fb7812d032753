// Charts, drawn by Plotly. A chart is drawn as it scrolls into view, and Plotly loads with the first.
exprlake.chart = (() => {
  const { element, fitting, saving } = exprlake;
  const SAVED_WIDTH = { half: 640, wide: 1100 };
  const loadPlotly = exprlake.once(() => exprlake.loadScript("plotly.min.js"));

  // Under a finger, dragging must scroll the page. The browser's own pinch does the zooming.
  const isTouched = matchMedia("(pointer: coarse)").matches;
  const CONFIG = {
    displaylogo: false,
    displayModeBar: isTouched ? false : "hover",
    modeBarButtonsToRemove: ["toImage", "lasso2d", "select2d", "sendChartToCloud"],
    showTips: false,
  };

  // A remote desktop or a locked-down browser may have no WebGL. Vectors are slower, but they draw anywhere.
  const hasWebGL = exprlake.once(() => Boolean(element("canvas").getContext("webgl")));
  const usesWebGL = (trace) => trace.type === "scattergl";
  const withoutWebGL = (data) => data.map((trace) => (usesWebGL(trace) ? { ...trace, type: "scatter" } : trace));

  /** Where a mark leads: to the page that its label has, or else to the gene, study or sample of that name. */
  async function destination(point, links) {
    const labels = [point.y, point.x, point.text].filter((label) => typeof label === "string").map(fitting.unescaped);
    const page = links.find(([label]) => labels.includes(label));
    if (page) return page[1];
    const [{ genes }, { studies }] = await Promise.all([exprlake.geneIndex(), exprlake.searchIndex()]);
    const names = labels.map((label) => label.split(" (")[0]);
    const gene = names.find((name) => genes.includes(name));
    if (gene) return exprlake.geneLink(gene);
    for (const [study, file, samples] of studies) {
      if (names.includes(study)) return file;
      const sample = labels.find((label) => label.startsWith(`${study} `))?.slice(study.length + 1);
      if (samples.includes(sample)) return exprlake.linkTo(file, sample);
    }
    return null;
  }

  /** The chart as it now stands, as an SVG element with no bitmap in it. */
  async function picture(plot, savedWidth) {
    const data = withoutWebGL(plot.data);
    const figure = { data, layout: { ...plot.layout, updatemenus: [] } };
    const layout = fitting.layoutAt(figure, Math.max(savedWidth, fitting.minWidth(figure)));
    const size = { width: layout.width, height: fitting.heightForLegend({ data, layout }) };
    const text = await Plotly.toImage({ data, layout }, { format: "svg", imageDataOnly: true, ...size });
    return saving.vectorise(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
  }

  /** The layout that was given, with whatever the reader has since changed: zoom, labels and colouring. */
  function currentLayout(plot, given) {
    const layout = { ...given, legend: plot.layout.legend, annotations: plot.layout.annotations };
    layout.updatemenus = plot.layout.updatemenus;
    for (const key of Object.keys(given).filter((key) => /^[xy]axis/.test(key))) {
      layout[key] = { ...plot.layout[key], title: given[key].title };
    }
    return layout;
  }

  /** Puts a chart into `figure`. `name` is for its files, and `links` has pages by label. */
  return function chart(figure, { data, layout: given, links, name }) {
    const plot = element("div", { className: "plot" });
    const frame = element("div", { className: "frame" }, plot);
    const minWidth = fitting.minWidth({ data, layout: given });
    const isSamples = given.meta?.samples;
    if (minWidth > 600) figure.classList.add("wide");

    /** Where the room is too narrow for its labels, the chart is drawn wider and scaled down whole. */
    function fitted(layout) {
      const width = Math.max(frame.clientWidth, minWidth);
      const scale = frame.clientWidth / width;
      const sized = fitting.layoutAt({ data, layout }, width);
      Object.assign(plot.style, { width: `${width}px`, transform: scale < 1 ? `scale(${scale})` : "" });
      frame.style.height = `${Math.ceil(sized.height * scale)}px`;
      if (isTouched) sized.dragmode = false;
      if (isSamples) sized.legend = { ...sized.legend, itemclick: "toggle", itemdoubleclick: "toggleothers" };
      return sized;
    }

    const draw = exprlake.once(async () => {
      await loadPlotly();
      const traces = data.some(usesWebGL) && !hasWebGL() ? withoutWebGL(data) : data;
      await Plotly.newPlot(plot, traces, fitted(structuredClone(given)), CONFIG);
      plot.on("plotly_click", async ({ points }) => {
        const href = await destination(points[0], links);
        if (href) location.href = href;
      });
      plot.on("plotly_relayout", (cause) => {
        if (Object.keys(cause).some((key) => key.endsWith(".dtick"))) return; // our own change
        const changes = fitting.labelChanges(plot, given);
        if (Object.keys(changes).length) Plotly.relayout(plot, changes);
      });
      if (isSamples) frame.after(exprlake.sampleTools(plot, data[0].x));
      figure.dataset.drawn = true;
    });

    async function save() {
      await draw();
      const width = figure.matches(".wide") ? SAVED_WIDTH.wide : SAVED_WIDTH.half;
      return picture({ data: plot.data, layout: currentLayout(plot, given) }, width);
    }

    figure.prepend(frame, saving.buttons(name, save));
    fitted(given);
    exprlake.onWidthChange(frame, () => {
      if (figure.dataset.drawn) Plotly.react(plot, plot.data, fitted(currentLayout(plot, given)), CONFIG);
      else fitted(given);
    });
    const drawIfSeen = (entries) => entries.some((entry) => entry.isIntersecting) && draw();
    new IntersectionObserver(drawIfSeen, { rootMargin: "400px" }).observe(figure);
  };
})();
