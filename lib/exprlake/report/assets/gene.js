// One page serves every gene: the name after "#" picks a shard of findings to load.
{
  const { element } = exprlake;
  const main = document.querySelector("main");
  const paragraph = (...children) => element("p", { className: "question" }, ...children);
  const listed = (links) => links.flatMap((link) => [", ", link]).slice(1);

  // The places of the genes that go by a name: its own, or else in any case, or else as an alias.
  function placesOf(name, { genes, aliases }) {
    const same = (other) => other.toUpperCase() === name.toUpperCase();
    const tests = [(place) => genes[place] === name, (place) => same(genes[place]), (place) => aliases[place].some(same)];
    return tests.map((test) => [...genes.keys()].filter(test)).find((places) => places.length) ?? [];
  }

  // One gene's rows of a shard. A module or cluster goes by the title of its page.
  function rowsOf(place, grid, titles) {
    const own = (column) => column.filter((_, row) => grid.places[row] === place);
    const [columns, pages] = [grid.columns.map(own), own(grid.pages)];
    const titled = (keys) => keys.map((key, row) => titles.get(pages[row]) ?? key?.toString() ?? null);
    return { ...grid, pages, columns: columns.map((column, i) => (grid.names[i] === grid.pageColumn ? titled(column) : column)) };
  }

  async function findings(place, { pages, genes, aliases, measuredIn, studies, genesPerShard, sources }) {
    const titles = new Map(pages.map(({ file, name }) => [file, name]));
    const grids = await exprlake.read(`genes-${Math.floor(place / genesPerShard)}.js`);
    const [sections, silent] = [[], []];
    sources.forEach(([title, href, caption], i) => {
      const link = element("a", { href }, title);
      if (!grids[i].places.includes(place)) return silent.push(link);
      const figure = element("figure", { className: "wide" }, element("figcaption", {}, caption));
      exprlake.grid(figure, rowsOf(place, grids[i], titles));
      sections.push(element("section", {}, element("h2", {}, link), figure));
    });
    const names = aliases[place].length ? ` Other names: ${aliases[place].join(", ")}.` : "";
    return [
      element("h1", {}, genes[place]),
      paragraph(`Measured in ${measuredIn[place].toLocaleString("en")} of ${studies.toLocaleString("en")} ${studies === 1 ? "study" : "studies"}.${names}`),
      ...(silent.length ? [paragraph("No result for this gene in: ", ...listed(silent), ".")] : []),
      ...sections,
    ];
  }

  function notOneGene(name, genes) {
    const links = listed(genes.map((gene) => element("a", { href: exprlake.geneLink(gene) }, gene)));
    const answer = genes.length ? ["Several genes have gone by this name: ", ...links, "."] : ["No study in this lake measures a gene of this name."];
    return [element("h1", {}, name || "Gene"), paragraph(...(name ? answer : ["Search for a gene to see what each analysis found about it."]))];
  }

  async function open() {
    const [name, index] = [exprlake.afterHash(), await exprlake.index()];
    const places = placesOf(name, index);
    const content = places.length === 1 ? await findings(places[0], index) : notOneGene(name, places.map((place) => index.genes[place]));
    if (name !== exprlake.afterHash()) return;
    main.replaceChildren(...content);
    document.title = content[0].textContent;
    scrollTo(0, 0);
  }
  addEventListener("hashchange", open);
  open();
}
