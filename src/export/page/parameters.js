// Each tuned parameter against the score.

// From 0, with equal values sharing the mean of their places.
function ranksOf(values) {
  const places = groupBy([...values].sort((a, b) => a - b).entries(), ([, value]) => value);
  return values.map((value) => places.get(value)[0][0] + (places.get(value).length - 1) / 2);
}

// Spearman's. NaN if either list is constant.
function rankCorrelation(xs, ys) {
  const [a, b] = [xs, ys].map((values) =>
    ranksOf(values).map((rank) => rank - (xs.length - 1) / 2),
  );
  const dot = (first, second) => sum(first.map((value, i) => value * second[i]));
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

function scatterFigure(experiment, parameter, scored) {
  const trials = scored.filter((trial) => experiment.value(trial, parameter) !== undefined);
  const values = trials.map((trial) => experiment.value(trial, parameter));
  const scores = trials.map((trial) => trial.score);
  const x = parameterAxis(experiment, parameter, values);
  const isCrowded = trials.length > 150;
  const targets = trials.map((trial, i) => {
    const nudge = x.names ? (((trial.number * 0.618) % 1) - 0.5) * (isCrowded ? 0.6 : 0.24) : 0;
    const score = `${experiment.scoreName} ${showNumber(trial.score, 5)}`;
    const tell = () => [
      `${trial.id}, ${trial.status}`,
      score,
      ...experiment.describe(trial).slice(0, 8),
    ];
    return {
      trial,
      xs: [x.place(values[i]) + nudge],
      ys: [trial.score],
      colour: trial.colour,
      tell,
    };
  });
  const plot = new Plot(experiment, 200, `${parameter.name} against the score`, {
    x,
    y: { range: extent([scores]) },
    targets,
    paint(pen) {
      for (const { trial, xs, ys, colour } of [...targets].reverse()) {
        const look =
          isCrowded && colour === "crowd" ? { radius: 2, alpha: 0.5 } : { radius: 4, alpha: 0.9 };
        if (trial.status === "failed") pen.cross(xs[0], ys[0]);
        else
          pen.dot(xs[0], ys[0], {
            ...look,
            colour,
            width: 1.3,
            hollow: trial.status !== "finished",
          });
      }
    },
    accent(pen) {
      const chosen = targets.find((target) => target.trial === experiment.chosen);
      if (chosen)
        pen.dot(chosen.xs[0], chosen.ys[0], { colour: "ink", radius: 7, width: 2, hollow: true });
    },
  });
  const correlation =
    values.length >= 8 && values.every(isNumber) ? rankCorrelation(values, scores) : NaN;
  const note =
    isNumber(correlation) && make("span.note", `rank correlation ${correlation.toFixed(2)}`);
  return make(
    "figure",
    make("figcaption.row.spread", make("span", parameter.name), note),
    plot.element,
  );
}

function parametersSection(experiment) {
  const scored = experiment.ranked.filter((trial) => isNumber(trial.score));
  if (scored.length < 2 || experiment.varied.length === 0) return null;
  const notes = [
    `The latest ${experiment.scoreName} of each trial.`,
    scored.some(({ status }) => status !== "finished" && status !== "failed") &&
      "A hollow one has not finished.",
    experiment.lineage && "The values are those that PBT gave it last.",
  ];
  return section(
    "parameters",
    "Parameter against score",
    make("span.note", notes.filter(Boolean).join(" ")),
    someOf(panels(experiment.varied.length), experiment.varied, 12, (each) =>
      scatterFigure(experiment, each, scored),
    ),
  );
}
