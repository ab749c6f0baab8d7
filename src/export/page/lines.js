// One metric as a chart: a line for each trial, or a mean and a band for those that share a group.

const BAND_POINTS = 240;

// The mean and the range of whichever curves reach each x.
function bandOf(curves) {
  let xs = [...new Set(curves.flatMap((curve) => curve.xs))].sort((a, b) => a - b);
  const every = Math.ceil(xs.length / BAND_POINTS);
  xs = xs.filter((_, i) => i % every === 0 || i === xs.length - 1);
  const band = { xs: [], ys: [], lows: [], highs: [], counts: [] };
  for (const x of xs) {
    const present = curves.filter((curve) => curve.xs[0] <= x && x <= curve.xs.at(-1));
    const values = present.map((curve) => interpolate(curve, x));
    const [low, high] = extent([values]);
    band.xs.push(x);
    band.ys.push(sum(values) / values.length);
    band.lows.push(low);
    band.highs.push(high);
    band.counts.push(values.length);
  }
  // Points that the grid passes over still widen the band, so that it hides no spike.
  for (const curve of every > 1 ? curves : [])
    curve.xs.forEach((x, i) => {
      const at = indexAt(band.xs, x);
      band.lows[at] = Math.min(band.lows[at], curve.ys[i]);
      band.highs[at] = Math.max(band.highs[at], curve.ys[i]);
    });
  return band;
}

function groupLines(experiment, metric, along) {
  return experiment.groups.flatMap(({ trials, colour }) => {
    const members = trials
      .map((trial) => ({ trial, ...experiment.curve(trial, metric, along.metric) }))
      .filter((member) => member.xs);
    if (members.length === 0) return [];
    const { trial } = members[0];
    if (trials.length === 1) {
      const name = () => `${trial.id}, ${trial.status}`;
      return [{ ...members[0], colour, name, details: () => experiment.describe(trial) }];
    }
    const band = bandOf(members);
    const name = (i) => `Mean of ${band.counts[i]} of ${showPlural(trials.length, "seed")}`;
    const details = (i) => [
      `from ${showNumber(band.lows[i])} to ${showNumber(band.highs[i])}`,
      ...experiment.describe(trial, experiment.varied),
    ];
    return [{ ...band, members, colour, name, details }];
  });
}

// Each of several policies has the same colour in every chart.
function companionColour({ policies }, metric, label) {
  if (label === "evaluation") return "c1";
  if (!label.startsWith("policy ") || (policies.length === 1 && metric.startsWith("learners/")))
    return "c0";
  const place = policies.indexOf(label.slice("policy ".length));
  return place < 0 ? "crowd" : `c${2 + (place % (PALETTE - 2))}`;
}

// A lone trial has room for what goes with the metric: its other policies, or its evaluations.
function companionLines(experiment, metric, along) {
  const [trial] = experiment.trials;
  const statistic = metric.match(/^learners\/.+(\/[^/]+)$/)?.[1];
  const isReturn = metric === "env_runners/episode_return_mean";
  const names = new Map();
  for (const other of statistic ? experiment.metrics : [])
    if (other.startsWith("learners/") && other.endsWith(statistic))
      names.set(other, `policy ${other.slice("learners/".length, -statistic.length)}`);
  if (!statistic) names.set(metric, metric.startsWith("env_runners/") ? "training" : trial.id);
  if (experiment.metrics.includes(`evaluation/${metric}`))
    names.set(`evaluation/${metric}`, "evaluation");
  for (const other of isReturn ? experiment.metrics : []) {
    const policy = other.match(/^env_runners\/module_episode_returns_mean\/(.+)/)?.[1];
    if (policy) names.set(other, `policy ${policy}`);
  }
  const lines = [...names].map(([path, label]) => ({
    ...experiment.curve(trial, path, along.metric),
    label,
    colour: companionColour(experiment, path, label),
    name: () => label,
    details: () => [],
  }));
  const [low, high] = ["min", "max"].map(
    (end) => isReturn && experiment.curve(trial, `env_runners/episode_return_${end}`, along.metric),
  );
  if (low && high) {
    const [lows, highs] = [low, high].map((end) => lines[0].xs.map((x) => interpolate(end, x)));
    const details = (i) => [`episodes from ${showNumber(lows[i])} to ${showNumber(highs[i])}`];
    having(lines[0], { lows, highs, details, label: "training, with its worst and best episodes" });
  }
  return lines.filter((line) => line.xs);
}

function paintEnd(pen, { trial, xs, ys }, look) {
  if (trial?.status === "failed") pen.cross(xs.at(-1), ys.at(-1));
  if (trial?.status === "stopped") pen.dot(xs.at(-1), ys.at(-1), { ...look, radius: 2.5 });
}

// A mean is dashed once one of its seeds has ended, since it is then of the survivors.
function paintLine(pen, line, look) {
  const whole = line.counts?.lastIndexOf(line.members.length) ?? -1;
  const part = (...ends) => ({ xs: line.xs.slice(...ends), ys: line.ys.slice(...ends) });
  if (whole >= 0 && whole < line.xs.length - 1) {
    pen.line(part(0, whole + 1), look);
    pen.line(part(whole), { ...look, dashed: true });
  } else pen.line(line, look);
  for (const member of line.members ?? [line]) paintEnd(pen, member, look);
}

// `log` may be undefined, to take a logarithmic scale only for values that span many decades.
function linesChart(experiment, metric, along, { log, isLarge }) {
  const lines = (experiment.isSingle ? companionLines : groupLines)(experiment, metric, along);
  const range = extent(lines.flatMap((line) => [line.ys, line.lows ?? [], line.highs ?? []]));
  const decades = Math.log10(range[1] / range[0]);
  const suitsLog =
    decades > 3.3 && decades < 12 && metric !== experiment.score && !metric.endsWith("entropy");
  const reach = extent(lines.map((line) => line.xs));
  const faint = Math.min(0.55, Math.max(0.1, 3.5 / Math.sqrt(lines.length)));
  const fromWorst = [...lines].reverse();
  for (const line of lines)
    line.tell = (i) => [
      line.name(i),
      `${showNumber(line.ys[i], 5)} ${along.tell(line.xs[i])}`,
      ...line.details(i).slice(0, 8),
    ];
  const x = { ...along, range: [Math.min(0, reach[0]), reach[1]], margin: 0.004 };
  return {
    x: { ...x, title: isLarge && along.title },
    y: {
      range,
      log: range[0] > 0 && (log ?? suitsLog),
    },
    targets: lines,
    paint(pen) {
      for (const line of fromWorst)
        if (line.lows)
          pen.band(line, {
            colour: line.colour,
            alpha: line.colour === "crowd" ? faint / 8 : 0.14,
          });
      for (const line of fromWorst) {
        const look = line.colour === "crowd" ? { alpha: faint } : { width: isLarge ? 2 : 1.4 };
        paintLine(pen, line, { colour: line.colour, ...look });
      }
    },
    accent(pen) {
      const trial = experiment.chosen;
      const curve = trial && experiment.curve(trial, metric, along.metric);
      if (!curve) return;
      if (!experiment.isSingle) {
        pen.line(curve, { colour: "card", width: 5.5, alpha: 0.85 });
        pen.line(curve, { colour: "ink", width: 2.2 });
      }
      paintEnd(pen, { trial, ...curve }, { colour: "ink" });
      const clock = along.metric && experiment.curve(trial, along.metric);
      for (const flag of trial.flags.filter((each) => each.metric === metric)) {
        const at = clock ? interpolate(clock, flag.iteration) : flag.iteration;
        pen.dot(at, flag.value, { colour: "warn", radius: 6, width: 2, hollow: true });
      }
    },
  };
}
