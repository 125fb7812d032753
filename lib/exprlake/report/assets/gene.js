// One page serves every gene: the name after "#" picks a shard of findings to load.
{
  const { address, element, geneLink, names, thousands } = exprlake;
  const MISSING = -32768;
  const main = document.querySelector("main");
  let shown = { name: null, grids: [] };

  const remark = (...children) => element("p", { className: "question" }, ...children);
  const listed = (nodes) => nodes.flatMap((node) => [", ", node]).slice(1);
  const analysisLink = ({ title, file }) => element("a", { href: file }, title);
  const geneLinks = (places, { genes }) =>
    listed(places.map((i) => element("a", { href: geneLink(genes[i]) }, genes[i])));

  /** One gene's part of a block's shard, or null if it has none. `place` is the gene's within the shard. */
  function ownPart(about, shard, place) {
    if (about.kind === "forest") {
      const number = (name, i) => (shard[name][i][place] === MISSING ? null : shard[name][i][place] / 100);
      const marks = about.marks.map((mark, i) => {
        return { ...mark, estimate: number("estimate", i), lower: number("lower", i), upper: number("upper", i) };
      });
      const measured = marks.filter((mark) => mark.estimate !== null);
      return measured.length ? measured : null;
    }
    const first = shard.places.indexOf(place);
    if (first < 0) return null;
    if (about.kind === "sentence") return shard.sentences[first];
    const stop = shard.places.lastIndexOf(place) + 1;
    return { ...shard, columns: shard.columns.map((column) => column.slice(first, stop)) };
  }

  function heading(place, index) {
    const studies = `${thousands(index.studies)} ${index.studies === 1 ? "study" : "studies"}`;
    const sentences = [`Measured in ${thousands(index.measuredIn[place])} of ${studies}.`];
    const otherNames = [...names.split(index.aliases[place]), ...names.split(index.ids[place])];
    if (otherNames.length) sentences.push(`Other names: ${otherNames.join(", ")}.`);
    return [element("h1", {}, index.genes[place]), remark(sentences.join(" "))];
  }

  /** One warning for each reason why analyses are out of date. */
  function warnings(analyses) {
    const reasons = new Set(analyses.map(({ staleness }) => staleness).filter(Boolean));
    return [...reasons].map((reason) => {
      const stale = analyses.filter(({ staleness }) => staleness === reason);
      const advice = `Run ${stale.length > 1 ? "them" : "it"} again${stale[0].isDrawn ? "" : " to see this gene's"}.`;
      const links = listed(stale.map(analysisLink));
      return element(
        "div",
        { className: "stale" },
        "The results of ",
        ...links,
        ` are out of date: ${reason}. ${advice}`,
      );
    });
  }

  /** A link to the analysis that a finding comes from, which says if it is out of date. */
  function source(analysis) {
    if (!analysis) return [];
    return [analysisLink(analysis), ...(analysis.staleness ? [" ", element("mark", {}, "out of date")] : [])];
  }

  /** Fills the page, and resolves to its tables. */
  function showGene(place, others, index, shards) {
    const gene = index.genes[place];
    const findings = index.blocks
      .map((about, i) => ({
        about,
        analysis: index.analyses[about.analysis],
        part: ownPart(about, shards[i], place % index.genesPerShard),
        name: `${index.analyses[about.analysis]?.file.replace(/\.html$/, "") ?? "levels"}-${i + 1}`,
      }))
      .filter(({ part }) => part !== null);
    const ofKind = (kind) => findings.filter(({ about }) => about.kind === kind);

    main.replaceChildren(...heading(place, index), ...warnings(index.analyses));
    if (others.length) main.append(remark(`"${address.name()}" is also a name of `, ...geneLinks(others, index), "."));
    const sentences = ofKind("sentence").map(({ part, analysis }) => {
      return element("p", {}, part, " ", element("small", {}, ...source(analysis)));
    });
    if (sentences.length) main.append(element("div", { className: "summary" }, ...sentences));

    // The levels, which come from no analysis, stand beside the first analysis's forest.
    const forests = ofKind("forest").filter(({ analysis }) => analysis);
    forests.splice(1, 0, ...ofKind("forest").filter(({ analysis }) => !analysis));
    const gallery = element("section", { className: "forests" });
    if (forests.length) main.append(gallery);
    for (const { about, analysis, part, name } of forests) {
      const figure = element("figure", {}, element("figcaption", {}, about.caption, " ", ...source(analysis)));
      figure.classList.toggle("levels", !analysis);
      gallery.append(figure);
      exprlake.forest(figure, part, about, `${gene}: ${about.title}`, name);
    }

    const sections = new Map();
    const grids = ofKind("table").flatMap(({ about, analysis, part, name }) => {
      if (!sections.has(analysis)) {
        sections.set(analysis, element("section", {}, element("h2", {}, ...source(analysis))));
        main.append(sections.get(analysis));
      }
      const figure = element("figure", { className: "grid wide" }, element("figcaption", {}, about.caption));
      sections.get(analysis).append(figure);
      if (part.columns[0]?.length > 1) return [exprlake.tables.grid(figure, { ...part, name })];
      exprlake.tables.record(figure, part);
      return [];
    });

    const silent = index.analyses.filter((each) => each.isDrawn && !findings.some(({ analysis }) => analysis === each));
    if (silent.length) main.append(remark("No result for this gene in: ", ...listed(silent.map(analysisLink)), "."));
    return Promise.all(grids);
  }

  function showChoice(name, places, index) {
    let answer = ["Search for a gene to see what each analysis found about it."];
    if (places.length) answer = ["Several genes have gone by this name: ", ...geneLinks(places, index), "."];
    else if (name) answer = ["No study in this lake measures a gene of this name."];
    main.replaceChildren(element("h1", {}, name || "Gene"), remark(...answer));
    return [];
  }

  async function open() {
    const name = address.name();
    if (name === shown.name) return shown.grids.forEach((grid) => grid.restore());
    const index = await exprlake.geneIndex();
    const { best, others } = names.resolve(name, index);
    const shards = best.length === 1 && (await exprlake.read(`genes-${Math.floor(best[0] / index.genesPerShard)}.js`));
    if (name !== address.name()) return; // the reader has moved on

    shown.grids.forEach((grid) => grid.destroy());
    shown = { name, grids: [] };
    scrollTo(0, 0);
    shown.grids = await (shards
      ? showGene(best[0], others, index, shards)
      : showChoice(name, [...best, ...others], index));
    document.title = main.querySelector("h1").textContent;
    document.body.dataset.ready = true;
  }

  addEventListener("hashchange", open);
  open();
}
