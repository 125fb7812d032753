// Makes a scatter plot of samples respond. All its points are one trace, and each entry of its legend is another.
exprlake.sampleTools = (plot, allX) => {
  const { element, fitting } = exprlake;
  const MAX_POINTED_OUT = 12;
  const cloud = () => plot.data[0];

  /** Hides the points whose entry in the legend is switched off. */
  function followLegend() {
    const isShown = plot.data.slice(1).map((entry) => entry.visible !== "legendonly");
    const codes = cloud().marker.color;
    const x = Array.from(allX, (value, i) => (isShown[codes[i]] ? value : null));
    if (x.every((value, i) => (value === null) === (cloud().x[i] === null))) return;
    // The axes stay as they are, so that the points left keep their places.
    const { xaxis, yaxis } = plot.layout;
    Plotly.update(plot, { x: [x] }, { "xaxis.range": [...xaxis.range], "yaxis.range": [...yaxis.range] }, [0]);
  }
  plot.on("plotly_restyle", followLegend);
  plot.on("plotly_update", followLegend);

  const answer = element("span");
  const input = element("input", { type: "search", placeholder: "Find a sample", ariaLabel: "Find a sample" });
  input.oninput = () => {
    const wanted = input.value.trim().toLowerCase();
    const { text, y } = cloud();
    const matches = wanted
      ? [...text.keys()].filter((i) => fitting.unescaped(text[i]).toLowerCase().includes(wanted))
      : [];
    const named = matches.length <= MAX_POINTED_OUT ? matches : [];
    const annotations = named.map((i) => ({ x: allX[i], y: y[i], text: text[i], arrowhead: 2, bgcolor: "white" }));
    Plotly.update(plot, { selectedpoints: [matches.length ? matches : null] }, { annotations }, [0]);
    answer.textContent = wanted ? `${exprlake.thousands(matches.length)} found` : "";
  };
  return element("div", { className: "tools" }, input, answer);
};
