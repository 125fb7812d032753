// One search over genes and their aliases, modules, conditions, studies and pages.
{
  const { element } = exprlake;
  const SHOWN = 40;
  const [input, found] = ["search", "found"].map((id) => document.getElementById(id));
  const words = (text) => ` ${text.toLowerCase().replace(/[\s_:;,=()]+/g, " ").trim()} `;
  let loading;

  async function everything() {
    const { pages, genes, aliases } = await exprlake.index();
    const about = (kind, ...rest) => (kind ? [kind, ...rest].filter(Boolean).join(" · ") : "page");
    const items = [
      ...genes.map((name) => ({ name, gene: name, about: "gene" })),
      ...pages.flatMap(({ name, kind, analysis, file, topic, terms }) => [
        { name, topic, href: file, about: about(kind, topic, analysis) },
        ...terms.map(([term, kind]) => ({ name: term, topic, href: `${file}#${encodeURIComponent(term)}`, about: about(kind, topic, analysis) })),
      ]),
      ...genes.flatMap((gene, i) => aliases[i].map((name) => ({ name, gene, about: `another name of ${gene}`, isAlias: true }))),
    ];
    items.forEach((item) => (item.words = words(`${item.name} ${item.topic ?? ""}`)));
    return items;
  }

  // The whole name comes first, then whole words, then the starts of words. Aliases give way to all but worse matches.
  function matches(items, wanted) {
    const parts = wanted.trim().split(" ");
    const fit = ({ words }) => (words === wanted ? 0 : words.includes(wanted) ? 1 : words.includes(wanted.trimEnd()) ? 2 : 3);
    const cost = (item) => (item.isAlias ? (fit(item) ? fit(item) + 1.5 : 0.5) : fit(item));
    return items
      .filter(({ words }) => parts.every((part) => words.includes(part)))
      .map((item) => [1000 * cost(item) + item.name.length, item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  }

  async function search() {
    const items = await (loading ??= everything());
    if (!input.value.trim()) return found.replaceChildren();
    const all = matches(items, words(input.value));
    const link = ({ name, href, gene, about }) => element("a", { href: href ?? exprlake.geneLink(gene) }, name, element("small", {}, about));
    const rest = all.length > SHOWN ? [`${(all.length - SHOWN).toLocaleString("en")} more; add a word`] : all.length ? [] : ["Nothing found"];
    found.replaceChildren(...all.slice(0, SHOWN).map(link), ...rest.map((text) => element("p", {}, text)));
  }

  input.oninput = input.onfocus = search;
  input.parentNode.onkeydown = async (event) => {
    const [step, stops] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], [input, ...found.querySelectorAll("a")]];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && event.target === input) {
      await search();
      found.querySelector("a")?.click();
    }
  };
  addEventListener("click", ({ target }) => target !== input && setTimeout(() => found.replaceChildren()));
}
