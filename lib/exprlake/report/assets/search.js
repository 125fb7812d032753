// One search over genes by any of their names, studies, samples, modules, conditions and pages.
{
  const { element, geneLink, linkTo, names } = exprlake;
  const PAGE_SIZE = 40;
  const SYNONYMS = [
    [/ (tumou?r|cancer|carcinoma|neoplasm|malignanc(y|ie))s?(?= )/g, " cancer"],
    [/ (healthy|normals)(?= )/g, " normal"],
    [/ non cancer(?= )/g, " noncancer"],
    [/ renal(?= )/g, " kidney"],
    [/ (hepatic|hepatocellular)(?= )/g, " liver"],
    [/ gastric(?= )/g, " stomach"],
    [/ ovarian(?= )/g, " ovary"],
    [/ pancreatic(?= )/g, " pancreas"],
    [/ (colorectal|colorectum)(?= )/g, " colon"],
    [/ oe/g, " e"],
    [/aem/g, "em"],
    [/lling(?= )/g, "ling"],
  ];
  // How well something fits the query. Lower is better.
  const FIT = { gene: 0, whole: 1, otherGene: 2, words: 3, prefix: 4, topic: 5, aliasPrefix: 6, part: 7 };

  const input = document.getElementById("search");
  const list = document.getElementById("found");

  /** Lower-case words between spaces, in one spelling. */
  function words(text) {
    const spaced = ` ${text
      .toLowerCase()
      .replace(/[^\p{L}\p{N}]+/gu, " ")
      .trim()} `;
    return SYNONYMS.reduce((soFar, [pattern, word]) => soFar.replace(pattern, word), spaced);
  }

  /** Pages, and the terms that lead into them. */
  const pageItems = exprlake.once(async () => {
    const items = [];
    for (const page of (await exprlake.searchIndex()).pages) {
      const topic = words(page.topic);
      const add = (name, kind, href) => {
        const about = [kind || "page", page.topic, page.analysis].filter(Boolean).join(" · ");
        // Among equal fits pages come before terms, or a study would drown in its conditions.
        items.push({ name, kind, href, about, words: words(name), topic, isTerm: href !== page.file });
      };
      add(page.name, page.kind, page.file);
      page.terms.forEach(([term, kind]) => add(term, kind, linkTo(page.file, term)));
    }
    return items;
  });

  function pageFit(item, query, parts) {
    if (item.words === query) return FIT.whole;
    if (item.kind === "study" && parts.every((part) => item.topic.includes(` ${part} `))) return FIT.whole;
    if (item.words.includes(query)) return FIT.words;
    if (item.words.includes(query.trimEnd())) return FIT.prefix;
    const all = item.words + item.topic;
    if (parts.every((part) => all.includes(` ${part}`))) return FIT.topic;
    return parts.every((part) => part.length > 2 && all.includes(part)) ? FIT.part : null;
  }

  function matchingPages(text, items) {
    const query = words(text);
    const parts = query.trim().split(" ");
    if (!query.trim()) return [];
    return items.flatMap((item) => {
      const fit = pageFit(item, query, parts);
      return fit === null ? [] : [{ ...item, fit }];
    });
  }

  function matchingGenes(text, index) {
    const byPlace = new Map();
    function offer(place, fit, about) {
      if (byPlace.get(place)?.fit <= fit) return;
      const name = index.genes[place];
      byPlace.set(place, { name, href: geneLink(name), about, fit });
    }
    const { best, others } = names.resolve(text, index);
    const about = (place) =>
      names.bare(index.genes[place]) === names.bare(text) ? "gene" : `gene, also known as ${text}`;
    best.forEach((place) => offer(place, FIT.gene, about(place)));
    others.forEach((place) => offer(place, FIT.otherGene, about(place)));

    const wanted = names.bare(text);
    for (const { name, key, place, kind } of wanted ? names.allNames(index) : []) {
      if (kind === "id" || !key.includes(wanted)) continue;
      const isSymbol = kind === "symbol";
      if (key.startsWith(wanted)) {
        offer(place, isSymbol ? FIT.prefix : FIT.aliasPrefix, isSymbol ? "gene" : `gene, also known as ${name}`);
      } else if (isSymbol && wanted.length > 2) {
        offer(place, FIT.part, "gene");
      }
    }
    return [...byPlace.values()];
  }

  function matchingSamples(text, studies) {
    const wanted = text.toLowerCase();
    const matches = [];
    for (const [study, file, samples] of studies) {
      for (const name of samples) {
        const lower = name.toLowerCase();
        const isWhole = lower === wanted;
        if (!isWhole && !(wanted.length > 4 && lower.startsWith(wanted))) continue;
        matches.push({
          name,
          href: linkTo(file, name),
          about: `sample · ${study}`,
          fit: isWhole ? FIT.whole : FIT.part,
        });
      }
    }
    return matches;
  }

  async function search() {
    const [genes, items, { studies }] = await Promise.all([exprlake.geneIndex(), pageItems(), exprlake.searchIndex()]);
    const text = input.value.trim();
    if (!text) {
      list.replaceChildren();
      return [];
    }
    const matches = [...matchingGenes(text, genes), ...matchingPages(text, items), ...matchingSamples(text, studies)];
    matches.sort((a, b) => a.fit - b.fit || !!a.isTerm - !!b.isTerm || a.name.length - b.name.length);
    list.replaceChildren(...(matches.length ? [] : [element("p", {}, "Nothing found")]));
    show(matches);
    return matches;
  }

  /** Adds the first matches to the list, and a button that adds more. */
  function show(matches) {
    for (const { name, href, about } of matches.slice(0, PAGE_SIZE)) {
      list.append(element("a", { href }, name, element("small", {}, about)));
    }
    const rest = matches.slice(PAGE_SIZE);
    if (!rest.length) return;
    const more = element("button", {}, `Show more of the other ${exprlake.thousands(rest.length)}`);
    more.onclick = (event) => {
      event.stopPropagation();
      more.remove();
      show(rest);
    };
    list.append(more);
  }

  /** A name that several genes share leads to a choice between them, and never to one of them by chance. */
  async function openBest() {
    const [first, second] = await search();
    if (!first) return;
    list.replaceChildren();
    location.href = second?.fit === FIT.gene ? geneLink(input.value.trim()) : first.href;
  }

  input.oninput = search;
  input.onfocus = search;
  input.parentNode.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      const stops = [input, ...list.querySelectorAll("a, button")];
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Escape") {
      list.replaceChildren();
    } else if (event.key === "Enter" && event.target === input) {
      openBest();
    }
  };
  addEventListener("click", ({ target }) => {
    // A link must outlive its own click.
    if (target !== input) setTimeout(() => list.replaceChildren());
  });
}
