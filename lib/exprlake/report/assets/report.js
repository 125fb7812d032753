// What the other scripts share. They are classic scripts, because a page opened from a folder cannot load modules.
// Data only ever enter the page as text nodes.
const exprlake = (() => {
  const FONT = "Helvetica, Arial, sans-serif";

  function element(tag, properties = {}, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children);
    return node;
  }

  /** A function that runs `compute` on its first call, and remembers the answer. */
  function once(compute) {
    let answer;
    return () => (answer ??= compute());
  }

  const pen = document.createElement("canvas").getContext("2d");

  /** The width of a line of text in pixels. */
  function textWidth(text, size, weight = 400) {
    pen.font = `${weight} ${size}px ${FONT}`;
    return pen.measureText(text).width;
  }

  /** The text as lines that are no wider than `width`, unless a single word is. */
  function wrapped(text, size, width) {
    const lines = [];
    for (const word of text.split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && textWidth(longer, size) <= width) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    return lines;
  }

  /** Calls `redraw` whenever the node's width has changed. */
  function onWidthChange(node, redraw) {
    let width = node.clientWidth;
    new ResizeObserver(() => {
      if (node.clientWidth === width || !node.clientWidth) return;
      width = node.clientWidth;
      requestAnimationFrame(redraw);
    }).observe(node);
  }

  // After "#", an address has a name, such as a gene's, and then the state of tables: #TOP2A&effects:sort=-estimate.
  const address = {
    name() {
      const first = location.hash.slice(1).split("&")[0];
      // Unlike decodeURIComponent, this takes a stray "%" as it is.
      return first.includes("=") ? "" : new URLSearchParams(`name=${first.replaceAll("+", "%2B")}`).get("name");
    },
    state() {
      const pairs = location.hash.slice(1).split("&");
      return new URLSearchParams(pairs.filter((pair) => pair.includes("=")).join("&"));
    },
    /** Changes the address without adding a step to the history. */
    replace(name, state) {
      const parts = [encodeURIComponent(name), state.toString().replaceAll("%3A", ":")].filter(Boolean);
      const hash = parts.length ? `#${parts.join("&")}` : "";
      if (hash !== location.hash) history.replaceState(history.state, "", location.href.split("#")[0] + hash);
    },
  };

  function loadScript(src) {
    return new Promise((resolve, reject) => {
      const script = element("script", { src });
      script.onload = () => resolve(script);
      script.onerror = () => reject(new Error(`The report's file ${src} is missing.`));
      document.head.append(script);
    });
  }

  /** The data in a script that `packed_script` wrote. */
  async function read(src) {
    const script = await loadScript(src);
    script.remove();
    return unpack(script.packed);
  }

  /** The reverse of packing.py. */
  async function unpack(base64) {
    const letters = atob(base64);
    const compressed = new Uint8Array(letters.length);
    for (let i = 0; i < letters.length; i++) compressed[i] = letters.charCodeAt(i);
    const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const textEnd = bytes.indexOf("\n".charCodeAt(0));
    const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, textEnd)));
    return withArrays(data, bytes.subarray(textEnd + 1));
  }

  /** Replaces each reference to `bytes` by its array. */
  function withArrays(value, bytes) {
    if (value === null || typeof value !== "object") return value;
    if (value.$bytes) return typedArray(value, bytes.subarray(...value.$bytes));
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      if (typeof value[key] === "object") value[key] = withArrays(value[key], bytes);
    }
    return value;
  }

  // For each kind of number: its array, and how many of its bytes are stored, which are the upper ones.
  const STORAGE = { real: [Float64Array, 4], int16: [Int16Array, 2], int8: [Int8Array, 1] };

  function typedArray({ kind, shape }, planes) {
    const [Type, stored] = STORAGE[kind];
    const size = Type.BYTES_PER_ELEMENT;
    const values = new Type(planes.length / stored);
    const bytes = new Uint8Array(values.buffer);
    for (let plane = 0; plane < stored; plane++) {
      const offset = size - stored + plane;
      for (let i = 0; i < values.length; i++) bytes[i * size + offset] = planes[plane * values.length + i];
    }
    if (shape.length === 1) return values;
    const [rows, width] = shape;
    return Array.from({ length: rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
  }

  const menu = document.getElementById("menu");
  menu.onclick = () => menu.setAttribute("aria-expanded", menu.getAttribute("aria-expanded") === "false");

  return {
    FONT,
    address,
    element,
    loadScript,
    once,
    onWidthChange,
    read,
    textWidth,
    unpack,
    wrapped,
    // Both indexes are large, so they load when first needed.
    geneIndex: once(() => read("gene-index.js")),
    searchIndex: once(() => read("search-index.js")),
    linkTo: (file, name) => `${file}#${encodeURIComponent(name)}`,
    geneLink: (gene) => exprlake.linkTo("gene.html", gene),
    thousands: (count) => count.toLocaleString("en"),
  };
})();
