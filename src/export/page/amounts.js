// Numbers and values as people like to read them. One that is missing is a dash.

function isNumber(value) {
  return Number.isFinite(value);
}

function showCount(count) {
  return isNumber(count) ? String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",") : "–";
}

function showPlural(count, noun) {
  return `${showCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function showNumber(value, digits = 4) {
  if (!isNumber(value)) return "–";
  const size = Math.abs(value);
  if (size >= 10 ** digits && size < 1e15) return showCount(value);
  const rounded = Number(value.toPrecision(digits));
  const isExtreme = size !== 0 && (size < 1e-4 || size >= 1e15);
  return isExtreme ? rounded.toExponential() : String(rounded);
}

// "250k", "1.5M", for a size of at least `from`.
function showShort(value, digits = 3, from = 1e4) {
  const size = Math.abs(value);
  for (const [unit, letter] of [
    [1e12, "T"],
    [1e9, "G"],
    [1e6, "M"],
    [1e3, "k"],
  ])
    if (size >= Math.max(unit, from) && size < 1e15)
      return showNumber(value / unit, digits) + letter;
  return showNumber(value, Math.max(digits, 4));
}

function showDuration(seconds) {
  if (!isNumber(seconds)) return "–";
  if (seconds < 0.9995) return `${showNumber(1000 * seconds, seconds < 0.1 ? 2 : 3)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const inHours = seconds >= 3599.5;
  const parts = Math.round(inHours ? seconds / 60 : seconds);
  const [large, small] = inHours ? ["h", "min"] : ["min", "s"];
  return `${Math.floor(parts / 60)} ${large} ${String(parts % 60).padStart(2, "0")} ${small}`;
}

// A parameter's value, of any kind.
function showValue(value) {
  if (value === undefined) return "–";
  if (Array.isArray(value)) return `[${value.map(showValue).join(", ")}]`;
  if (Number.isInteger(value)) return String(value);
  if (isNumber(value)) return showNumber(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

function shorten(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

// Numbers, then lists element by element, then the rest as text.
function compareValues(a, b) {
  const order = (value) => (isNumber(value) ? 0 : Array.isArray(value) ? 1 : 2);
  if (order(a) !== order(b)) return order(a) - order(b);
  if (isNumber(a)) return a - b;
  if (!Array.isArray(a)) return showValue(a) < showValue(b) ? -1 : +(showValue(a) > showValue(b));
  for (let i = 0; i < Math.min(a.length, b.length); i++) {
    const difference = compareValues(a[i], b[i]);
    if (difference) return difference;
  }
  return a.length - b.length;
}

function sum(values) {
  return values.reduce((total, value) => total + (value ?? 0), 0);
}

// A Map from each key to its items, in order of first appearance.
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
