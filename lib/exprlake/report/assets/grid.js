// Tables, drawn by Tabulator. Their filters, order and page are kept in the address.
exprlake.tables = (() => {
  const { address, element, textWidth, thousands } = exprlake;
  const PAGE_SIZE = 15;
  const MIN_ROWS_TO_FILTER = 9;
  const FONT_SIZE = 13;
  const CELL_PADDING = 16;
  const MAX_COLUMN_WIDTH = 700;
  const MAX_UNBROKEN_WIDTH = 170;
  const MIN_WRAPPED_WIDTH = 150;
  const MIN_FILTER_WIDTH = { whole: 40, real: 40, text: 48, boolean: 60 };
  const MIN_ZOOM = 0.84;
  const GENE_COLUMNS = /^(gene(s|_a|_b)?|top_genes|partner|factor|members|leading|higher|lower|highest|lowest)$/;
  const THREE_DIGITS = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

  function realText(value) {
    if (value === 0) return "0";
    const size = Math.abs(value);
    return size < 1e-3 || size >= 1e7 ? value.toExponential(1) : THREE_DIGITS.format(value);
  }
  const FORMATS = { whole: thousands, real: realText, boolean: (value) => (value ? "yes" : "no"), text: String };
  const NUMBER_HINT = "For example <0.01, 2 to 5, or <-1 or >1";
  const TEXT_HINT = "Whole words. COL* finds words that begin so, and =lung the whole cell.";

  /** The columns that have any values, each with all that is needed to draw it. */
  function describe({ names, columns, meanings, links, pageColumn }) {
    return names.flatMap((name, i) => {
      let values = Array.from(columns[i], (value) => (Number.isNaN(value) ? null : value));
      if (values.every((value) => value === null)) return [];
      const kind = name === pageColumn ? "text" : kindOf(values);
      if (kind === "text") values = values.map((value) => (value === null ? null : String(value)));
      const column = { name, field: `c${i}`, values, kind, format: FORMATS[kind] };
      return [{ ...column, meaning: meanings[i] ?? "", links: new Map(links[i]) }];
    });
  }

  function kindOf(values) {
    const type = typeof values.find((value) => value !== null);
    if (type === "boolean") return "boolean";
    if (type !== "number") return "text";
    return values.every((value) => value === null || Number.isInteger(value)) ? "whole" : "real";
  }

  function cellContent(column, value) {
    if (value === null) return element("div");
    const text = column.format(value);
    // A long name such as HALLMARK_G2M_CHECKPOINT may break after an underscore.
    let content = text.split(/(?<=_)/).flatMap((part, i) => (i ? [element("wbr"), part] : [part]));
    if (column.links.has(text)) {
      content = [element("a", { href: column.links.get(text) }, ...content)];
    } else if (column.kind === "text" && GENE_COLUMNS.test(column.name)) {
      const parts = text.split(/(, | \/\/\/ )/);
      const link = (part) => element("a", { href: exprlake.geneLink(part.split(" (")[0]) }, part);
      // Separators, and remarks such as "and 4 more", stay as they are.
      content = parts.map((part) => (/^\S+( \(.*\))?$/.test(part) ? link(part) : part));
    }
    const cell = element("div", { className: "clamped", title: text.length > 50 ? text : "" }, ...content);
    cell.addEventListener("click", () => cell.classList.toggle("clamped"));
    return cell;
  }

  /** The width at which the longest cell of any page fits on a line, and the least width that is still readable. */
  function widthsOf(column, hasFilter) {
    const headingWords = column.name.split(/[_ ]/);
    const heading = Math.max(...headingWords.map((word) => textWidth(word, FONT_SIZE, 700))) + 2;
    const floor = Math.max(heading, hasFilter ? MIN_FILTER_WIDTH[column.kind] : 0);
    let longest = column.values.some((value) => value < 0) ? "-0.00888" : "0.00888";
    if (column.kind === "real") {
      if (column.values.some((value) => value && Math.abs(value) < 1e-99)) longest = "8.8e-888";
    } else {
      const present = column.values.filter((value) => value !== null);
      longest = column.format(present.reduce((a, b) => (String(b).length > String(a).length ? b : a)));
    }
    // The longest text need not be the widest.
    const line = (column.kind === "text" ? 1.12 : 1) * textWidth(longest, FONT_SIZE) + 2;
    const padded = (width) => Math.ceil(Math.max(floor, width)) + CELL_PADDING;
    const least = line > MAX_UNBROKEN_WIDTH ? MIN_WRAPPED_WIDTH : line;
    return { natural: padded(Math.min(line, MAX_COLUMN_WIDTH)), least: padded(least) };
  }

  const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

  /** Empty cells come last in either direction. So, by any number, do rows that have no p-value. */
  function sorterOf(column, evidence) {
    const compare = column.kind === "text" ? inNaturalOrder : (a, b) => (a > b) - (a < b);
    const usesEvidence = evidence && column.kind !== "text";
    const lateness = (value, row) =>
      2 * (value === null) + (usesEvidence && row.getData()[evidence.field] === null ? 1 : 0);
    return (a, b, aRow, bRow, _column, direction) => {
      const difference = lateness(a, aRow) - lateness(b, bRow);
      if (difference) return direction === "asc" ? difference : -difference;
      return a === null ? 0 : compare(a, b);
    };
  }

  function filterOf(column) {
    let last = {};
    function headerFilterFunc(text, value) {
      if (text !== last.text) last = { text, test: exprlake.filters.testFor(column.kind, text, column.format) };
      return last.test(value);
    }
    function headerFilter(cell, _onRendered, success) {
      let control;
      if (column.kind === "boolean") {
        const options = ["", "yes", "no"].map((value) => element("option", { value }, value || "any"));
        control = element("select", {}, ...options);
      } else {
        const isText = column.kind === "text";
        control = element("input", { type: "search", title: isText ? TEXT_HINT : NUMBER_HINT });
      }
      control.ariaLabel = `Filter ${column.name}`;
      control.value = cell.getValue() ?? "";
      control.oninput = () => success(control.value);
      return control;
    }
    const headerFilterPlaceholder = column.kind === "text" ? "words" : "< >";
    return { headerFilter, headerFilterFunc, headerFilterPlaceholder, headerFilterLiveFilter: false };
  }

  function definitionOf(column, evidence, hasFilter) {
    const isNumber = column.kind === "whole" || column.kind === "real";
    const { natural, least } = column.widths;
    return {
      field: column.field,
      // Tabulator would read a title or a tooltip as HTML.
      titleFormatter: () => element("span", { title: column.meaning }, column.name.replaceAll("_", " ")),
      formatter: (cell) => cellContent(column, cell.getValue()),
      sorter: sorterOf(column, evidence),
      cssClass: isNumber ? "number" : "text",
      minWidth: least,
      ...(natural > least ? { maxWidth: natural } : { width: least }),
      ...(hasFilter ? filterOf(column) : {}),
    };
  }

  function csvOf(columns, rows) {
    // After an apostrophe, a spreadsheet shows a cell that looks like a formula instead of running it.
    const quoted = (text) => `"${text.replace(/^(?=\s*[=+\-@]\s*\S)/, "'").replaceAll('"', '""')}"`;
    function field(value, { kind }) {
      if (value === null) return "";
      if (kind === "text") return quoted(value);
      return kind === "real" ? Number(value.toPrecision(5)) : value;
    }
    const lines = rows.map((row) => columns.map((column) => field(row[column.field], column)).join(","));
    const heading = columns.map(({ name }) => quoted(name)).join(",");
    return new Blob(["\ufeff", [heading, ...lines].join("\n"), "\n"], { type: "text/csv" });
  }

  /** Keeps a table's state in the address, as `name.column=filter`, `name:sort=-column` and `name:page=2`. */
  function addressKeeper(table, name, columns) {
    const named = (wanted) => columns.find((column) => column.name === wanted);
    const nameOf = (field) => columns.find((column) => column.field === field).name;
    const isOwn = (key) => key.startsWith(`${name}.`) || key.startsWith(`${name}:`);
    const ownPart = (state) => JSON.stringify([...state].filter(([key]) => isOwn(key)).sort());
    let isRestoring = false;

    function stateOfTable() {
      const state = new URLSearchParams([...address.state()].filter(([key]) => !isOwn(key)));
      for (const { field, value } of table.getHeaderFilters()) state.set(`${name}.${nameOf(field)}`, value);
      for (const { field, dir } of table.getSorters())
        state.set(`${name}:sort`, (dir === "desc" ? "-" : "") + nameOf(field));
      if (table.getPage() > 1) state.set(`${name}:page`, table.getPage());
      return state;
    }

    function save() {
      if (!isRestoring && table.element.isConnected) address.replace(address.name(), stateOfTable());
    }

    function restore() {
      const state = address.state();
      if (ownPart(state) === ownPart(stateOfTable())) return;
      isRestoring = true;
      table.clearHeaderFilter();
      for (const column of columns) {
        const text = state.get(`${name}.${column.name}`);
        if (text && table.getColumn(column.field).getDefinition().headerFilter)
          table.setHeaderFilterValue(column.field, text);
      }
      const sort = state.get(`${name}:sort`) ?? "";
      const sorted = named(sort.replace(/^-/, ""));
      table.setSort(sorted ? [{ column: sorted.field, dir: sort.startsWith("-") ? "desc" : "asc" }] : []);
      const page = parseInt(state.get(`${name}:page`)) || 1;
      if (table.getPage()) table.setPage(Math.max(1, Math.min(page, table.getPageMax())));
      isRestoring = false;
    }

    restore();
    table.on("renderComplete", save);
    return restore;
  }

  /** A table of one row, as names and values that wrap to any width. */
  function record(figure, data) {
    const fields = describe(data).map((column) => {
      const name = element("dt", { title: column.meaning }, column.name.replaceAll("_", " "));
      return element("div", {}, name, element("dd", {}, cellContent(column, column.values[0])));
    });
    figure.append(element("dl", { className: "record" }, ...fields));
  }

  /**
   * Draws a table into `figure`. `data` is from grids.py, with a `name` that no other table of the page has.
   * Resolves to `restore`, which applies the address, and `show`, which narrows the table to the rows with a given cell.
   */
  async function grid(figure, data) {
    const columns = describe(data);
    const count = columns[0]?.values.length ?? 0;
    const rows = Array.from({ length: count }, (_, i) => {
      const row = {};
      for (const { field, values } of columns) row[field] = values[i];
      return row;
    });
    const hasFilters = count >= MIN_ROWS_TO_FILTER;
    const evidence = columns.find(({ name }) => name === "q_value") ?? columns.find(({ name }) => name === "p_value");
    for (const column of columns) column.widths = widthsOf(column, hasFilters);
    const definitions = columns.map((column) => definitionOf(column, evidence, hasFilters));

    const holder = element("div");
    const totalWidth = (which) => columns.reduce((sum, { widths }) => sum + widths[which], 0);
    holder.style.maxWidth = `${totalWidth("natural") + 2}px`;
    // A table that is only a little too wide is set smaller, rather than losing its last column from view.
    const room = (figure.clientWidth - 4) / totalWidth("least");
    const zoom = room >= MIN_ZOOM && room < 1 ? room : 1;
    holder.style.zoom = zoom;
    const pager = element("span", { className: "pager" });
    const counter = element("span", { className: "counter" });
    const download = element("button", {}, "Download CSV");
    const hint = element("button", { className: "hint" }, "More columns →");
    hint.onclick = () => {
      const pane = holder.querySelector(".tabulator-tableholder");
      const isAtEnd = pane.scrollLeft + pane.clientWidth >= pane.scrollWidth - 2;
      pane.scrollTo({ left: isAtEnd ? 0 : pane.scrollLeft + 0.8 * pane.clientWidth, behavior: "smooth" });
    };
    figure.append(holder, element("div", { className: "tools" }, pager, counter, download, hint));

    const table = new Tabulator(holder, {
      data: rows,
      columns: definitions,
      columnDefaults: { resizable: false, headerWordWrap: true, headerSortTristate: true },
      layout: "fitColumns",
      renderVertical: "basic",
      columnHeaderSortMulti: false,
      columnHeaderVertAlign: "bottom",
      headerSortElement: (_column, direction) => ({ asc: "↑", desc: "↓" })[direction] ?? "",
      pagination: count > PAGE_SIZE,
      paginationSize: PAGE_SIZE,
      paginationElement: pager,
      paginationButtonCount: 3,
      locale: "en",
      langs: { en: { pagination: { first: "«", prev: "‹", next: "›", last: "»" } } },
      placeholder: "No row passes. Filters match whole words; add * to match a word's start.",
    });
    table.on("renderComplete", () => {
      const passing = table.getDataCount("active");
      counter.textContent = `${passing < count ? `${thousands(passing)} of ` : ""}${thousands(count)} rows`;
      counter.hidden = !hasFilters;
      hint.hidden = zoom * totalWidth("least") <= figure.clientWidth;
    });
    download.onclick = () => exprlake.saving.download(csvOf(columns, table.getData("active")), data.name, "csv");
    await new Promise((resolve) => table.on("tableBuilt", resolve));
    const restore = addressKeeper(table, data.name, columns);

    function show(text) {
      const column = columns.find(({ kind, values }) => kind === "text" && values.includes(text));
      if (!column) return false;
      if (hasFilters) table.setHeaderFilterValue(column.field, `=${text}`);
      figure.scrollIntoView();
      return true;
    }
    return { restore, show, destroy: () => table.destroy() };
  }

  return { grid, record };
})();
