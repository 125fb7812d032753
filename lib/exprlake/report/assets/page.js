// Fills a page's figures from its data. A name after "#" is a section, or picks the rows that have it.
{
  const { address, element } = exprlake;

  function addContents() {
    const sections = [...document.querySelectorAll("section")];
    if (sections.length <= 2) return;
    const jumps = sections.map((section) => {
      return element("button", { onclick: () => section.scrollIntoView() }, section.querySelector("h2").textContent);
    });
    sections[0].before(element("div", { className: "contents" }, ...jumps));
  }

  function showNamed(grids) {
    const name = address.name();
    if (!name) return;
    const section = [...document.querySelectorAll("section")].find(({ id }) => id === name);
    if (section) section.scrollIntoView();
    // The table's filter takes the name's place in the address.
    else if (grids.some((grid) => grid.show(name))) address.replace("", address.state());
  }

  // The browser would restore the scroll position before tables have their height.
  function keepScrollPosition() {
    history.scrollRestoration = "manual";
    if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
    const remember = () => history.replaceState({ scrollY }, "");
    addEventListener("scrollend", remember);
    addEventListener("click", remember, { capture: true });
  }

  async function fill() {
    const blocks = await exprlake.unpack(document.getElementById("packed_data").textContent);
    const drawing = [];
    document.querySelectorAll("figure").forEach((figure, i) => {
      if (figure.matches(".chart")) exprlake.chart(figure, blocks[i]);
      else drawing.push(exprlake.tables.grid(figure, blocks[i]));
    });
    const grids = await Promise.all(drawing);
    showNamed(grids);
    keepScrollPosition();
    addEventListener("hashchange", () => {
      grids.forEach((grid) => grid.restore());
      showNamed(grids);
    });
    document.body.dataset.ready = true;
  }

  addContents();
  fill();
}
