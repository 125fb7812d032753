// Tables that sort, filter and download, and that draw one page of rows however many there are.
exprlake.grid = (figure, { pageColumn, pages, ...given }) => {
  const { element } = exprlake;
  const [PAGE, LONG] = [15, 28];
  const GENES = /^(gene(s|_a|_b)?|partner|factor|members|leading)$/;
  const DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

  const values = given.columns.map((column) => Array.from(column, (value) => (Number.isNaN(value) ? null : value)));
  const hasValues = (_, i) => values[i].some((value) => value !== null);
  const [names, columns, meanings] = [given.names, values, given.meanings].map((list) => list.filter(hasValues));
  const kinds = columns.map((column) => {
    const kind = typeof column.find((value) => value !== null);
    return kind !== "number" ? kind : column.every((value) => value === null || Number.isInteger(value)) ? "whole" : "real";
  });
  const classes = kinds.map((kind) => (kind === "whole" || kind === "real" ? "number" : ""));
  const all = Array.from(columns[0] ?? [], (_, row) => row);
  let [rows, first, sorted, descending, haystack] = [all, 0, -1, false, null];

  const whole = (x) => x.toLocaleString("en");
  const real = (x) => (x === 0 ? "0" : Math.abs(x) < 1e-3 || Math.abs(x) >= 1e7 ? x.toExponential(1) : DIGITS.format(x));
  const formats = { whole, real, boolean: (x) => (x ? "yes" : "no"), string: String };
  const geneLinks = (text) => text.split(/(, | \/\/\/ )/).map((part, i) => (i % 2 ? part : element("a", { href: exprlake.geneLink(part) }, part)));

  function cell(row, i) {
    const text = columns[i][row] === null ? "" : formats[names[i] === pageColumn ? "string" : kinds[i]](columns[i][row]);
    const href = names[i] === pageColumn && pages[row];
    const content = href ? [element("a", { href }, text)] : kinds[i] === "string" && GENES.test(names[i]) ? geneLinks(text) : [text];
    const long = () => element("div", { className: "long", onclick: ({ target }) => target.classList.toggle("open") }, ...content);
    return element("td", { className: classes[i] }, ...(text.length > (text.includes(" ") ? LONG : 2 * LONG) ? [long()] : content));
  }
  function draw() {
    body.replaceChildren(...rows.slice(first, first + PAGE).map((row) => element("tr", {}, ...names.map((_, i) => cell(row, i)))));
    place.textContent = rows.length ? `${whole(first + 1)}–${whole(Math.min(first + PAGE, rows.length))} of ${whole(rows.length)}` : "No rows";
    back.disabled = first === 0;
    next.disabled = first + PAGE >= rows.length;
    headings.forEach((heading, i) => (heading.ariaSort = i !== sorted ? "none" : descending ? "descending" : "ascending"));
  }
  function matching(words) {
    const texts = columns.filter((_, i) => kinds[i] === "string" || names[i] === pageColumn);
    haystack ??= all.map((row) => texts.map((column) => column[row]).join("\t").toLowerCase());
    return all.filter((row) => words.every((word) => haystack[row].includes(word)));
  }
  function list(chosen) {
    const [by, sign] = [columns[sorted], descending ? -1 : 1];
    rows = by ? [...chosen].sort((a, b) => (by[a] === null) - (by[b] === null) || sign * ((by[a] > by[b]) - (by[a] < by[b]))) : chosen;
    first = 0;
    draw();
  }
  // Only the rows with a cell of just this text. Returns whether there are any.
  function show(text) {
    const chosen = all.filter((row) => columns.some((column) => column[row] === text));
    if (!chosen.length) return false;
    [filter.value, filter.hidden] = [text, false];
    list(chosen);
    figure.scrollIntoView();
    return true;
  }
  function download() {
    // After an apostrophe, a spreadsheet shows a cell that looks like a formula instead of running it.
    const quoted = (text) => `"${text.replace(/^(?=\s*[=+\-@]\s*\S)/, "'").replaceAll('"', '""')}"`;
    const field = (x, i) => (x === null ? "" : typeof x === "string" ? quoted(x) : kinds[i] === "real" ? +x.toPrecision(5) : x);
    const lines = [names, ...rows.map((row) => columns.map((column) => column[row]))].map((line) => line.map(field).join(","));
    const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" }));
    const titles = [document.querySelector("h1"), figure.closest("section").querySelector("h2")].map((title) => title.textContent);
    element("a", { href, download: `${titles.join(" - ")}.csv` }).click();
  }

  const button = (label, onclick) => element("button", { onclick }, label);
  const sortBy = (i) => () => { [descending, sorted] = [sorted === i && !descending, i]; list(rows); };
  const headings = names.map((name, i) => element("th", { className: classes[i], title: meanings[i] ?? "" }, button(name.replaceAll("_", " "), sortBy(i))));
  const oninput = () => list(matching(filter.value.toLowerCase().split(" ")));
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter rows", oninput });
  const [body, place] = [element("tbody"), element("span")];
  const [back, next] = [["‹", -PAGE], ["›", PAGE]].map(([label, step]) => button(label, () => { first += step; draw(); }));
  for (const tool of [filter, place, back, next]) tool.hidden = all.length <= PAGE;
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  figure.append(element("div", { className: "scroll" }, table), element("div", { className: "tools" }, filter, place, back, next, button("Download CSV", download)));
  draw();
  return { show };
};
