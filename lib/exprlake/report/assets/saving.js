// Saving tables and figures as files.
exprlake.saving = (() => {
  const { element } = exprlake;
  const SVG = "http://www.w3.org/2000/svg";
  const PNG_SCALE = 3;

  /** The file is named after the page and `name`, so no two downloads of a site share a name. */
  function download(blob, name, extension) {
    const page =
      location.pathname
        .split("/")
        .at(-1)
        .replace(/\.html$/, "") || "index";
    const parts = page === "gene" ? [page, document.querySelector("h1").textContent, name] : [page, name];
    const href = URL.createObjectURL(blob);
    element("a", { href, download: `${parts.join(" ")}.${extension}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function svgElement(tag, attributes = {}, ...children) {
    const node = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  const svgBlob = (svg) => new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });

  async function canvasOf(src, scale = 1) {
    const image = element("img", { src });
    await image.decode();
    const canvas = element("canvas", { width: scale * image.naturalWidth, height: scale * image.naturalHeight });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas;
  }

  async function pngBlob(svg) {
    const src = URL.createObjectURL(svgBlob(svg));
    const canvas = await canvasOf(src, PNG_SCALE);
    URL.revokeObjectURL(src);
    return new Promise((resolve) => canvas.toBlob(resolve));
  }

  /** Plotly draws a heat map as a bitmap, which other programs blur. This puts rectangles in its place. */
  async function vectorise(svg) {
    for (const image of svg.querySelectorAll("image")) {
      const canvas = await canvasOf(image.href.baseVal);
      const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => Number(image.getAttribute(name)));
      const transform = `translate(${x} ${y}) scale(${width / canvas.width} ${height / canvas.height})`;
      const paths = [...outlinesByColour(canvas)].map(([fill, outlines]) =>
        svgElement("path", { fill, d: outlines.join("") }),
      );
      image.replaceWith(svgElement("g", { class: "cells", transform, "shape-rendering": "crispEdges" }, ...paths));
    }
    return svg;
  }

  /** A rectangle for each run of one colour in a row of pixels, as tall as the rows that repeat that row. */
  function outlinesByColour(canvas) {
    const { width, height } = canvas;
    const bytes = canvas.getContext("2d").getImageData(0, 0, width, height).data;
    const pixels = new Uint32Array(bytes.buffer);
    const rowAt = (y) => pixels.subarray(y * width, (y + 1) * width);
    const outlines = new Map();
    for (let top = 0, bottom = 1; top < height; top = bottom++) {
      const row = rowAt(top);
      while (bottom < height && rowAt(bottom).every((pixel, x) => pixel === row[x])) bottom++;
      for (let left = 0, right = 1; left < width; left = right++) {
        while (right < width && row[right] === row[left]) right++;
        const start = 4 * (top * width + left);
        const [red, green, blue, opacity] = bytes.subarray(start, start + 4);
        if (opacity < 128) continue;
        const colour = `rgb(${red},${green},${blue})`;
        if (!outlines.has(colour)) outlines.set(colour, []);
        outlines.get(colour).push(`M${left} ${top}H${right}V${bottom}H${left}z`);
      }
    }
    return outlines;
  }

  /** Buttons that save a figure. `picture` resolves to it as an SVG element, at a size that no window affects. */
  function buttons(name, picture) {
    const button = (extension, toBlob) => {
      const onclick = async () => download(await toBlob(await picture()), name, extension);
      return element("button", { onclick }, extension.toUpperCase());
    };
    return element("div", { className: "save" }, button("svg", svgBlob), button("png", pngBlob));
  }

  return { buttons, download, svgElement, vectorise };
})();
