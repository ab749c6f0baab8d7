// Learning curves: one large chart of any metric, and small ones of those that are worth a glance.

const GLANCES = [
  ["entropy", "Entropy"],
  ["mean_kl_loss", "KL divergence"],
  ["vf_explained_var", "Explained variance"],
  ["vf_loss", "Value loss"],
  ["qf_mean", "Mean Q-value"],
  ["qf_loss", "Critic loss"],
  ["epsilon", "Epsilon"],
  ["alpha_value", "Temperature"],
  ["episode_len_mean", "Episode length"],
  ["env_steps_per_s", "Steps a second"],
  ["clip_fraction", "Clip fraction"],
];
const MOST_GLANCES = 6;

function clocksOf(experiment) {
  const clocks = [
    { metric: STEPS, label: "Steps", title: "environment steps", isWhole: true },
    { metric: null, label: "Iterations", title: "iterations", isWhole: true },
    { metric: SECONDS, label: "Time", title: "seconds of training" },
  ];
  clocks[0].tell = (x) => `at ${showPlural(x, "step")}`;
  clocks[1].tell = (x) => `at iteration ${showCount(x)}`;
  clocks[2].tell = (x) => `after ${showDuration(x)}`;
  return clocks.filter(({ metric }) => !metric || experiment.metrics.includes(metric));
}

// [metric, title]: users' own metrics first, then what an algorithm reports.
function glancesOf(experiment, main) {
  const isLopes = (metric) =>
    /^(time_t|num_env_steps_|env_steps_per_s$)/.test(metric) ||
    (experiment.settings.run && /^(env_runners|learners|evaluation)\//.test(metric));
  const own = experiment.metrics
    .filter((metric) => !isLopes(metric))
    .map((metric) => [metric, metric]);
  const known = GLANCES.flatMap(([name, title]) => {
    const metric = experiment.metrics.find(
      (each) => `/${each}`.endsWith(`/${name}`) && isLopes(each),
    );
    if (!metric || !experiment.varies(metric)) return [];
    const policy = !experiment.isSingle && experiment.policies.length > 1 && policyOf(metric);
    return [[metric, policy ? `${title} of ${policy}` : title]];
  });
  const others = own.filter(([metric]) => metric !== main && (!main || experiment.varies(metric)));
  return [...others.slice(0, known.length ? 3 : MOST_GLANCES), ...known].slice(0, MOST_GLANCES);
}

function legendOf(experiment, lines) {
  if (experiment.isSingle)
    return lines.length > 1 || lines[0]?.lows
      ? lines.map((line) => legendKey(line.colour, line.label))
      : [];
  const drawn = new Set(lines.map((line) => line.colour));
  const coloured = experiment.groups.filter(
    ({ colour }) => colour !== "crowd" && drawn.has(colour),
  );
  const valuesOf = ([trial]) => experiment.describe(trial, experiment.varied).join(", ");
  const isBrief =
    !experiment.lineage && coloured.every(({ trials }) => valuesOf(trials).length <= 44);
  const keys = coloured.map(({ trials, colour }) => {
    const values = valuesOf(trials);
    if (trials.length > 1)
      return legendKey(
        colour,
        shorten(values, 80),
        make("span.note", showPlural(trials.length, "seed")),
      );
    const name = button(trials[0].id, () => experiment.toggle(trials[0]), "button.plain");
    return legendKey(colour, name, isBrief && make("span.note", values));
  });
  const rest = experiment.trials.length - sum(coloured.map((group) => group.trials.length));
  if (drawn.has("crowd")) keys.push(legendKey("crowd", showPlural(rest, "other")));
  if (experiment.chosen) keys.push(legendKey("ink", `${experiment.chosen.id}, chosen`));
  return keys;
}

function curvesNote(experiment) {
  const has = (status) => experiment.trials.some((trial) => trial.status === status);
  return [
    experiment.groups.some((group) => group.trials.length > 1) &&
      "A band runs from the lowest seed to the highest. Their mean is dashed once a seed has ended.",
    has("stopped") && "A dot marks where the scheduler stopped a trial.",
    has("failed") && "A cross marks a failure.",
  ]
    .filter(Boolean)
    .join(" ");
}

// Also gives the experiment `showMetric(metric)`.
function curvesSection(experiment) {
  const { metrics } = experiment;
  if (metrics.length === 0)
    return section(
      "curves",
      "Learning curves",
      null,
      make("p.note", "No trial has reported a result yet."),
    );
  const clocks = clocksOf(experiment);
  const first = metrics.includes(experiment.score)
    ? experiment.score
    : glancesOf(experiment)[0]?.[0];
  const along = experiment.lineage ? clocks.find((clock) => !clock.metric) : clocks[0];
  const view = { metric: first ?? metrics[0], along };
  const main = new Plot(experiment, 320, "Learning curves");
  const legend = make("div.row.legend");
  const options = [...metrics]
    .sort()
    .map((metric) => having(make("option", metric), { value: metric }));
  const picker = having(make("select", options), { ariaLabel: "Metric" });
  const logButton = button("Log", () => drawMain(!main.chart.y.log));
  const drawLegend = () => legend.replaceChildren(...legendOf(experiment, main.chart.targets));

  function drawMain(log) {
    view.log = log;
    main.show(linesChart(experiment, view.metric, view.along, { log, isLarge: true }));
    picker.value = view.metric;
    having(logButton, { ariaPressed: main.chart.y.log, disabled: main.chart.y.range[0] <= 0 });
    drawLegend();
  }
  experiment.showMetric = (metric) => {
    view.metric = metric;
    drawMain();
  };
  picker.onchange = () => experiment.showMetric(picker.value);
  experiment.watchers.push(drawLegend);

  const glances = glancesOf(experiment, view.metric).map(([metric, title]) => {
    const plot = new Plot(experiment, 140, title);
    const enlarge = having(
      button(title, () => experiment.showMetric(metric), "button.plain"),
      { title: metric },
    );
    const keys = make("span.row.note");
    const draw = () => {
      plot.show(linesChart(experiment, metric, view.along, {}));
      const lines = experiment.isSingle && plot.chart.targets.length > 1 ? plot.chart.targets : [];
      keys.replaceChildren(
        ...lines
          .slice(0, 4)
          .map((line) => legendKey(line.colour, shorten(line.label.replace(/^policy /, ""), 12))),
      );
    };
    return {
      draw,
      figure: make("figure", make("figcaption.row.spread", enlarge, keys), plot.element),
    };
  });
  const drawAll = () => {
    drawMain(view.log);
    for (const glance of glances) glance.draw();
  };
  const clockButtons = choices(
    clocks.map((clock) => clock.label),
    clocks.indexOf(view.along),
    (i) => {
      view.along = clocks[i];
      drawAll();
    },
  );
  drawAll();
  const note = curvesNote(experiment);
  return section(
    "curves",
    "Learning curves",
    make("div.row", picker, clockButtons, logButton),
    make("div.stack.tight", main.element, legend, note && make("p.note", note)),
    glances.length > 0 &&
      someOf(panels(glances.length), glances, MOST_GLANCES, (glance) => glance.figure),
  );
}
