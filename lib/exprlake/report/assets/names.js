// From a gene's name, as people write it, to the lake's genes.
exprlake.names = (() => {
  // What clinicians call the common markers and drug targets. Gene tables lack these names, or give them to several genes.
  const CLINICAL_NAMES = {
    ACTA2: ["SMA", "alpha-SMA"],
    AR: ["androgen receptor"],
    CCND1: ["cyclin D1"],
    CCNE1: ["cyclin E1"],
    CD274: ["PD-L1"],
    CDH1: ["E-cadherin"],
    CDH2: ["N-cadherin"],
    CDKN1A: ["p21"],
    CDKN1B: ["p27"],
    CDKN2A: ["p16"],
    CEACAM5: ["CEA"],
    CTNNB1: ["beta-catenin"],
    EGFR: ["HER1"],
    ERBB2: ["HER2", "neu", "HER2/neu"],
    ERBB3: ["HER3"],
    ESR1: ["ER", "ER-alpha", "estrogen receptor", "oestrogen receptor"],
    ESR2: ["ER-beta"],
    FOLH1: ["PSMA"],
    KLK3: ["PSA"],
    KRT5: ["CK5"],
    KRT7: ["CK7"],
    KRT20: ["CK20"],
    MKI67: ["Ki-67"],
    MS4A1: ["CD20"],
    MUC16: ["CA-125"],
    MYCN: ["N-myc"],
    "NKX2-1": ["TTF-1"],
    PDCD1: ["PD-1"],
    PGR: ["PR", "progesterone receptor"],
    PTGS2: ["COX-2"],
    PTPRC: ["CD45"],
    RB1: ["Rb"],
    TACSTD2: ["Trop-2"],
    TP53: ["p53"],
    TP63: ["p63"],
    VEGFA: ["VEGF"],
    VIM: ["vimentin"],
  };
  const GREEK = { α: "alpha", β: "beta", γ: "gamma", δ: "delta", ε: "epsilon", κ: "kappa" };
  const VERSIONED_ID = /^(ens[a-z]*g\d+)\.\d+(_\d+)?$/i;

  /** A name without its case, spaces and punctuation, so that "ERBB-2" is "erbb2". */
  function bare(name) {
    const spelt = name.toLowerCase().replace(/[αβγδεκ]/g, (letter) => GREEK[letter]);
    return spelt.replace(/[^\p{L}\p{N}]/gu, "");
  }

  const split = (joined) => (joined ? joined.split("\t") : []);
  const remembered = new WeakMap();

  /** Every name of every gene: `{ name, key, place, kind }`, where `place` is the gene's in the index. */
  function allNames(index) {
    if (remembered.has(index)) return remembered.get(index);
    const names = [];
    const add = (name, place, kind) => names.push({ name, key: bare(name), place, kind });
    index.genes.forEach((gene, place) => {
      add(gene, place, "symbol");
      if (Object.hasOwn(CLINICAL_NAMES, gene)) CLINICAL_NAMES[gene].forEach((name) => add(name, place, "clinical"));
      split(index.aliases[place]).forEach((name) => add(name, place, "alias"));
      split(index.ids[place]).forEach((name) => add(name, place, "id"));
    });
    remembered.set(index, names);
    return names;
  }

  /** The genes that go by a name: `best` are those that it most likely means, and `others` the rest. */
  function resolve(text, index) {
    const exact = index.genes.indexOf(text);
    if (exact >= 0) return { best: [exact], others: [] };
    const names = allNames(index);
    for (const spelling of spellings(text.trim())) {
      const key = bare(spelling);
      const matches = key ? names.filter((name) => name.key === key) : [];
      if (!matches.length) continue;
      const placesWhere = (test) => [...new Set(matches.filter(test).map(({ place }) => place))];
      // "TTF-1" is the marker and "TTF1" the symbol, so the spelling as typed goes first.
      const asTyped = ({ name }) => name.toLowerCase() === spelling.toLowerCase();
      const tiers = [
        (match) => match.kind === "symbol" && asTyped(match),
        (match) => match.kind === "clinical" && asTyped(match),
        (match) => match.kind === "symbol",
        (match) => match.kind === "clinical",
        asTyped,
        () => true,
      ];
      const best = tiers.map(placesWhere).find((places) => places.length);
      return { best, others: placesWhere(({ place }) => !best.includes(place)) };
    }
    return { best: [], others: [] };
  }

  /** Ways to read a name, likeliest first: "c-Kit" may be KIT, and "TP53|7157" either half. */
  function spellings(text) {
    const whole = text.replace(VERSIONED_ID, "$1").replace(/^(gene ?id|entrez|ncbi)[: ]+/i, "");
    const halves = whole.split(/[/|]/).map((half) => half.trim().replace(VERSIONED_ID, "$1"));
    const proto = whole.match(/^c[- ]?(myc|myb|kit|met|jun|fos|src|abl|rel|ret|cbl|maf)$|^c-(.+)/i);
    return [whole, ...(halves.length > 1 ? halves : []), ...(proto ? [proto[1] ?? proto[2]] : [])];
  }

  return { allNames, bare, resolve, split };
})();
