// Fills a page's figures from its data. A name after "#" picks the rows that have it.
{
  const { element } = exprlake;
  const headings = Array.from(document.querySelectorAll("h2"));
  const jumps = headings.map((heading) => element("button", { onclick: () => heading.scrollIntoView() }, heading.textContent));
  if (jumps.length > 2) document.querySelector("section").before(element("div", { className: "contents" }, ...jumps));

  exprlake.unpack(document.getElementById("data").textContent).then((blocks) => {
    const grids = [];
    document.querySelectorAll("figure").forEach((figure, i) => {
      if (figure.matches(".chart")) exprlake.chart(figure, blocks[i]);
      else grids.push(exprlake.grid(figure, blocks[i]));
    });
    const showNamed = () => location.hash && grids.some((grid) => grid.show(exprlake.afterHash()));
    addEventListener("hashchange", showNamed);
    showNamed();
  });
}
