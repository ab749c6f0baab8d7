// Axes: their ranges, their ticks, and where a value lies on one.

// [least, greatest] over several lists.
function extent(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists)
    for (const value of list) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  return low <= high ? [low, high] : [0, 1];
}

function linearTicks(low, high, count, isWhole) {
  const rough = high / count - low / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max([1, 2, 5, 10].find((m) => 1.4 * m * power >= rough) * power, +isWhole);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 3 * count);
  return Array.from({ length }, (_, i) => (first + i) * step);
}

function logTicks(low, high, count) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const decades = Math.log10(high) - Math.log10(low);
  if (decades < 0.7) return linearTicks(low, high, count, false);
  const multiples = 3 * decades <= count + 1 ? [1, 2, 5] : decades < 2.2 ? [1, 3] : [1];
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil(decades / (count + 1)))
    ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// An axis has a `range`, and perhaps `log`, `isWhole` and a `margin` as a share of the range. Or it
// has `names`, which lie at 0, 1 and so on. Gives a function from a value to a pixel, with `ticks`,
// which are about `spacing` pixels apart, or `nameRoom(names)` at the least.
function makeScale(axis, from, to, spacing, nameRoom = () => 16) {
  const warp = axis.log ? Math.log : (value) => value;
  const unwarp = axis.log ? Math.exp : (value) => value;
  let [low, high] = (axis.names ? [-0.5, axis.names.length - 0.5] : axis.range).map(warp);
  const isFlat = high - low <= 1e-13 * Math.abs(high);
  const share = axis.names ? 0 : (axis.margin ?? 0.06);
  const margin = isFlat ? Math.abs(high) / 10 || 1 : share * high - share * low;
  [low, high] = [low - margin, high + margin];
  const scale = (value) => from + ((to - from) * (warp(value) - low)) / (high - low);
  const count = Math.max(2, Math.abs(to - from) / spacing);
  if (axis.names) {
    const every = Math.ceil(
      (axis.names.length * nameRoom(axis.names)) / Math.max(1, Math.abs(to - from)),
    );
    scale.ticks = axis.names.map((name, i) => [i, name]).filter(([i]) => i % every === 0);
    return scale;
  }
  const ticks = (axis.log ? logTicks : linearTicks)(
    unwarp(low),
    unwarp(high),
    count,
    !!axis.isWhole,
  );
  const isLarge = ticks.some((tick) => Math.abs(tick) >= 1e4);
  scale.ticks = ticks.map((tick) => [tick, showShort(tick, 12, isLarge ? 0 : Infinity)]);
  return scale;
}

// An axis for a parameter's values, and `place`, which puts a value on it.
function parameterAxis(experiment, parameter, values) {
  const distinct = new Map(values.map((value) => [JSON.stringify(value), value]));
  const mutated = experiment.settings.scheduler?.hyperparam_mutations;
  const space =
    valueAt(mutated, parameter.keys.slice(1)) ?? valueAt(experiment.settings, parameter.keys) ?? {};
  const isListed = Array.isArray(space) || space.grid_search || space.choice;
  if (values.every(isNumber) && (!isListed || distinct.size > 8)) {
    const range = extent([values]);
    const isWide = range[1] / range[0] >= 20 && !space.uniform && !space.randint && !space.quniform;
    const log = range[0] > 0 && (isWide || !!space.loguniform);
    return { range, log, isWhole: values.every(Number.isInteger), place: (value) => value };
  }
  const sorted = [...distinct].sort((a, b) => compareValues(a[1], b[1]));
  const places = new Map(sorted.map(([key], i) => [key, i]));
  const names = sorted.map(([, value]) => showValue(value));
  return { names, place: (value) => places.get(JSON.stringify(value)) };
}
