// What is typed under a column's heading, as a test of the column's values.
exprlake.filters = (() => {
  const NUMBER = String.raw`[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?`;
  const RANGE = new RegExp(String.raw`^(${NUMBER})(?:\.\.|to|-|–)(${NUMBER})$`);
  const COMPARISON = new RegExp(`^(<=|>=|!=|<|>|=)?(${NUMBER})`);
  const COMPARE = {
    "<": (value, limit) => value < limit,
    "<=": (value, limit) => value <= limit,
    ">": (value, limit) => value > limit,
    ">=": (value, limit) => value >= limit,
    "=": (value, limit) => value === limit,
    "!=": (value, limit) => value !== limit,
  };

  /** "<0.01", ">=2 <5", "1 to 5", "<-1 or >1", or a number as `format` shows it. */
  function numberTest(text, format) {
    const plain = text.toLowerCase().replaceAll("≤", "<=").replaceAll("≥", ">=").replaceAll("−", "-");
    const compact = plain.replace(/(?<!\b0),(?=\d{3}\b)|\s|and/g, "").replaceAll(",", ".");
    const alternatives = compact.split("or").map((part) => conditions(part, format));
    return (value) => alternatives.some((tests) => tests.length && tests.every((test) => test(value)));
  }

  /** The tests that must all pass. None if the text cannot be read. */
  function conditions(text, format) {
    const range = text.match(RANGE);
    if (range) return [(value) => value >= Number(range[1]) && value <= Number(range[2])];
    const tests = [];
    let rest = text;
    while (rest) {
      const match = rest.match(COMPARISON);
      if (!match) return [];
      const [matched, operator, digits] = match;
      const limit = Number(digits);
      // Numbers travel with six digits, so 0.05 may arrive a hair above it.
      const rounded = (value) =>
        Math.abs(value - limit) < 5e-7 * Math.abs(limit) && !Number.isInteger(value) ? limit : value;
      if (operator) tests.push((value) => COMPARE[operator](rounded(value), limit));
      else tests.push((value) => format(value) === format(limit) && (format(limit) !== "0" || value === limit));
      rest = rest.slice(matched.length);
    }
    return tests;
  }

  /** Whole words in any case and order, where "*" stands for any letters; or after "=", the whole cell. */
  function textTest(text) {
    if (text.startsWith("=")) {
      const whole = text.slice(1).toLowerCase();
      return (value) => value.toLowerCase() === whole;
    }
    const alternatives = text.trim().split(/\s+or\s+/);
    const patterns = alternatives.map((part) => part.match(/non\s+\S+|\S+/gi).map(wordPattern));
    return (value) => patterns.some((all) => all.every((pattern) => pattern.test(value)));
  }

  function wordPattern(word) {
    const letter = String.raw`[\p{L}\p{N}]`;
    const escaped = word.replace(/[.+?^${}()|[\]\\]/g, "\\$&");
    const body = escaped.replace(/\s+/g, "[-_ ]").replace(/\*+/g, String.raw`[^\s,;]*`);
    // "cancer" is not a word of "non-cancer".
    return new RegExp(`(?<!${letter})(?<!(?<!${letter})non[-_ ])${body}(?!${letter})`, "iu");
  }

  /** A test for a column of this kind. Empty cells pass none. */
  function testFor(kind, text, format) {
    if (!text.trim()) return () => true;
    let test;
    if (kind === "boolean") test = (value) => format(value) === text;
    else if (kind === "text") test = textTest(text);
    else test = numberTest(text, format);
    return (value) => value !== null && test(value);
  }

  return { testFor };
})();
