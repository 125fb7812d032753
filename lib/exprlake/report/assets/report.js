// What the other scripts share. Data only ever enter the page as text nodes.
const exprlake = {
  element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  },
  load: (src) => new Promise((done) => document.head.append(exprlake.element("script", { src, onload: ({ target }) => done(target) }))),
  read: async (src) => exprlake.unpack((await exprlake.load(src)).packed),
  // Pages, genes and aliases. It is large, so it loads when first needed.
  index: () => (exprlake.indexed ??= exprlake.read("search.js")),
  geneLink: (gene) => `gene.html#${encodeURIComponent(gene)}`,
  afterHash: () => decodeURIComponent(location.hash.slice(1)),

  // The reverse of packing.py.
  async unpack(text) {
    const compressed = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const bytes = await new Response(new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
    const textEnd = new Uint8Array(bytes).indexOf(10);
    function fromUpperHalves(buffer) {
      const words = new Uint32Array(buffer.byteLength / 2);
      new Uint32Array(buffer).forEach((half, i) => (words[2 * i + 1] = half));
      return new Float64Array(words.buffer);
    }
    function array({ $bytes: [start, stop], real, shape: [rows, width] }) {
      const own = bytes.slice(textEnd + 1 + start, textEnd + 1 + stop);
      const values = real ? fromUpperHalves(own) : new Int8Array(own);
      return width === undefined ? values : Array.from({ length: rows }, (_, row) => values.subarray(row * width, (row + 1) * width));
    }
    function withArrays(value) {
      if (value === null || typeof value !== "object") return value;
      if (Array.isArray(value)) return value.map(withArrays);
      return value.$bytes ? array(value) : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withArrays(item)]));
    }
    return withArrays(JSON.parse(new TextDecoder().decode(bytes.slice(0, textEnd))));
  },
};
