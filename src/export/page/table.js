// The table of trials. It holds one page of rows at a time, however many trials there are.

const PAGE_ROWS = 20;

function sparkline(experiment, trial, [low, high], longest) {
  const curve = experiment.curve(trial, experiment.score);
  if (!curve) return "";
  const [svg, line] = ["svg", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  const height = (y) => (high > low ? 19 - (18 * (y / 2 - low / 2)) / (high / 2 - low / 2) : 10);
  line.setAttribute(
    "points",
    curve.xs.map((x, i) => `${(90 * x) / longest},${height(curve.ys[i])}`).join(" "),
  );
  having(line.style, { stroke: `var(--${trial.colour})`, strokeWidth: 1.4 });
  svg.append(line);
  return svg;
}

// Each has a `title`, `show(value, trial)` for its cell, and if it sorts, `of(trial)` for its value.
function columnsOf(experiment) {
  const { trials } = experiment;
  const some = (key) => trials.some((trial) => isNumber(trial[key]));
  const measure = (title, key, show) =>
    some(key) && { title, of: (trial) => trial[key], show, isNumeric: true };
  const range = extent(trials.map((trial) => experiment.curve(trial, experiment.score)?.ys ?? []));
  const longest = extent([trials.map((trial) => trial.iterations)])[1];
  return [
    {
      title: "Trial",
      of: (trial) => trial.number,
      show: (_, trial) => [swatch(trial.colour), trial.id],
    },
    {
      title: "Status",
      of: (trial) => trial.status,
      show: (status) => make(`span.${status}`, status),
    },
    some("score") && {
      ...measure(experiment.scoreName, "score", (score) => showNumber(score, 5)),
      isScore: true,
    },
    some("score") && {
      title: "Curve",
      show: (_, trial) => sparkline(experiment, trial, range, longest),
    },
    ...experiment.parameters.map((parameter) => ({
      title: parameter.name,
      of: (trial) => experiment.value(trial, parameter),
      show: showValue,
      isNumeric: trials.every((trial) => isNumber(experiment.value(trial, parameter) ?? 0)),
    })),
    measure("Iterations", "iterations", showCount),
    measure("Steps", "steps", showCount),
    measure("Time", "seconds", showDuration),
    experiment.flags.length > 0 && {
      title: "Flags",
      of: (trial) => trial.flags.length || null,
      show: (_, trial) => make("span.flagged", flagTitles(trial).map(briefTitle).join(", ")),
    },
  ].filter(Boolean);
}

// A trial with no value is last in both directions.
function sortTrials(trials, column, direction) {
  const isMissing = (trial) => (column.of(trial) ?? null) === null;
  return [...trials].sort(
    (a, b) => isMissing(a) - isMissing(b) || direction * compareValues(column.of(a), column.of(b)),
  );
}

function latestValues(experiment) {
  const [summary, list] = [make("summary"), make("dl")];
  const pair = (name, value) => make("div", make("dt", name), make("dd", value));
  const draw = () => {
    const trial = experiment.chosen ?? experiment.ranked[0];
    const reported = experiment.metrics.filter((metric) =>
      isNumber(experiment.last(trial, metric)),
    );
    const exactly = (value) => (isNumber(value) ? String(value) : showValue(value));
    summary.textContent = `Latest values of ${trial.id}`;
    list.replaceChildren(
      ...experiment.parameters.map((each) =>
        pair(each.path, exactly(experiment.value(trial, each))),
      ),
      ...reported.map((metric) => pair(metric, showNumber(experiment.last(trial, metric), 6))),
    );
  };
  draw();
  experiment.watchers.push(draw);
  return having(make("details", summary, list), { id: "latest" });
}

function trialRow(experiment, columns, trial) {
  const cells = columns.map((column) => {
    const cell = make(
      column.isNumeric ? "td.number" : "td",
      column.show(column.of?.(trial), trial),
    );
    return cell.textContent.length > 24 ? having(cell, { title: cell.textContent }) : cell;
  });
  const onclick = () => experiment.toggle(trial);
  const onkeydown = (event) => event.key === "Enter" && onclick();
  return having(make("tr", cells), { tabIndex: 0, onclick, onkeydown });
}

function trialsSection(experiment) {
  if (experiment.trials.length === 0) return null;
  const columns = columnsOf(experiment);
  const bestFirst = experiment.mode === "min" ? 1 : -1;
  const scoreColumn = columns.find((column) => column.isScore);
  const view = { column: scoreColumn ?? columns[0], direction: scoreColumn ? bestFirst : 1 };
  let [sorted, listed, page] = [scoreColumn ? experiment.ranked : experiment.trials, [], 0];
  const [body, position] = [make("tbody"), make("span.note")];
  const filter = having(make("input"), {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter",
  });
  const earlier = button("Previous", () => turnTo(page - 1));
  const later = button("Next", () => turnTo(page + 1));
  const wordsOf = (trial) =>
    (trial.words ??= [
      trial.id,
      trial.status,
      trial.error,
      experiment.describe(trial),
      flagTitles(trial),
    ]
      .join(" ")
      .toLowerCase());

  function markChosen() {
    [...body.rows].forEach((row, i) =>
      row.classList.toggle(
        "chosen",
        !experiment.isSingle && listed[page * PAGE_ROWS + i] === experiment.chosen,
      ),
    );
  }
  function turnTo(number) {
    page = number;
    const start = page * PAGE_ROWS;
    const shown = listed.slice(start, start + PAGE_ROWS);
    body.replaceChildren(...shown.map((trial) => trialRow(experiment, columns, trial)));
    position.textContent = shown.length
      ? `${showCount(start + 1)} to ${showCount(start + shown.length)} of ${showCount(listed.length)}`
      : "No trial matches";
    earlier.disabled = page === 0;
    later.disabled = start + PAGE_ROWS >= listed.length;
    markChosen();
  }
  function list() {
    const wanted = filter.value.trim().toLowerCase();
    listed = wanted ? sorted.filter((trial) => wordsOf(trial).includes(wanted)) : sorted;
    const order = view.direction > 0 ? "ascending" : "descending";
    heads.forEach((head, i) => (head.ariaSort = columns[i] === view.column ? order : null));
    turnTo(0);
  }
  function sortBy(column) {
    view.direction = column === view.column ? -view.direction : column.isScore ? bestFirst : 1;
    view.column = column;
    sorted = sortTrials(experiment.trials, column, view.direction);
    list();
  }
  const heads = columns.map((column) => {
    const label = column.of
      ? button(column.title, () => sortBy(column), "button.plain")
      : column.title;
    return having(make(column.isNumeric ? "th.number" : "th", label), { scope: "col" });
  });
  filter.oninput = list;
  experiment.watchers.push(() => {
    const number = Math.floor(listed.indexOf(experiment.chosen) / PAGE_ROWS);
    if (number >= 0 && number !== page) turnTo(number);
    else markChosen();
  });
  list();
  const isLong = experiment.trials.length > PAGE_ROWS;
  const hint =
    !experiment.isSingle && make("span.note", "Click a trial to pick it out in every chart.");
  return section(
    "trials",
    experiment.isSingle ? "Trial" : "Trials",
    isLong ? make("div.row", filter, position, earlier, later) : hint,
    make("div.scroll", make("table", make("thead", make("tr", heads)), body)),
    latestValues(experiment),
  );
}
