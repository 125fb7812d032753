// A chart is drawn as it scrolls into view, and Plotly loads with the first.
exprlake.chart = (figure, { data, layout, links }) => {
  const { element } = exprlake;
  const CONFIG = { responsive: true, displaylogo: false, modeBarButtonsToRemove: ["toImage", "lasso2d", "select2d", "sendChartToCloud"] };
  const LEGEND_ROW = 21;
  const unescaped = (label) => new DOMParser().parseFromString(String(label), "text/html").body.textContent;
  const plot = element("div", { className: "plot", style: `height: ${layout.height}px` });
  let drawn;

  // A mark leads to the page that its label has, or else to the gene of that name.
  async function follow({ points: [point] }) {
    const labels = [point.y, point.x, point.text].filter((label) => typeof label === "string").map(unescaped);
    const page = links.find(([label]) => labels.includes(label));
    if (page) return void (location.href = page[1]);
    const { genes } = await exprlake.index();
    const gene = labels.map((label) => label.split(" (")[0]).find((name) => genes.includes(name));
    if (gene) location.href = exprlake.geneLink(gene);
  }
  async function draw() {
    await (exprlake.plotly ??= exprlake.load("plotly.min.js"));
    await Plotly.newPlot(plot, data, layout, CONFIG);
    plot.on("plotly_click", follow);
  }
  async function save(format) {
    await (drawn ??= draw());
    // A picture has no use for a menu, and cannot scroll its legend.
    const entries = plot.layout.legend?.orientation === "v" ? plot.data.filter((trace) => trace.showlegend).length : 0;
    const size = { width: plot.clientWidth, height: Math.max(plot.clientHeight, 170 + LEGEND_ROW * entries), scale: format === "png" ? 3 : 1 };
    const still = { data: plot.data, layout: { ...plot.layout, updatemenus: [] } };
    Plotly.downloadImage(still, { format, filename: unescaped(layout.title.text), ...size });
  }

  const buttons = ["svg", "png"].map((format) => element("button", { onclick: () => save(format) }, format.toUpperCase()));
  figure.prepend(element("div", { className: "scroll" }, plot), element("div", { className: "save" }, ...buttons));
  new IntersectionObserver((seen) => seen.some((entry) => entry.isIntersecting) && (drawn ??= draw()), { rootMargin: "400px" }).observe(figure);
};
