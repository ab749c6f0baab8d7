// Where the time went: over all the trials, and in each of the longest.

const ACTIVITIES = [
  ["Sampling", "c0"],
  ["Learning", "c2"],
  ["Evaluating", "c1"],
  ["Saving", "c4"],
  ["Starting", "c6"],
  ["Other", "crowd"],
];

// Seconds for each activity. The last is whatever part of its iterations no timer covers. A trial's
// `seconds` will not do for that, since they include those of a checkpoint that it started from.
function activitiesOf({ timers }) {
  const { sampling, learning, evaluating, saving, starting, iterating } = timers;
  const other = Math.max(0, iterating - sampling - learning - evaluating);
  return [sampling, learning, evaluating, saving, starting, other];
}

// Each part is [name, colour, seconds].
function timeBar(name, parts) {
  const total = sum(parts.map((part) => part[2]));
  const pieces = parts.map(([label, colour, seconds]) => {
    const piece = having(tinted(make("span"), colour), {
      title: `${label}: ${showDuration(seconds)}`,
    });
    piece.style.flexGrow = (1000 * seconds) / total;
    return seconds > total / 2000 && piece;
  });
  return make(name, pieces);
}

function timeSection(experiment) {
  const trials = experiment.trials.filter((trial) => trial.seconds > 0);
  if (trials.length === 0) return null;
  // Users' own code has no timers, so its time is divided by how its trials ended.
  const hasTimers = trials.some((trial) => trial.timers?.sampling > 0);
  const kinds = hasTimers
    ? ACTIVITIES
    : STATUSES.map(([status, colour]) => [`In ${status} trials`, colour]);
  const secondsOf = (trial) =>
    hasTimers
      ? activitiesOf(trial)
      : STATUSES.map(([status]) => (trial.status === status ? trial.seconds : 0));
  const partsOf = (some) => {
    const rows = some.map(secondsOf);
    return kinds
      .map((kind, i) => [...kind, sum(rows.map((row) => row[i]))])
      .filter((part) => part[2] > 0);
  };
  const parts = partsOf(trials);
  const total = sum(parts.map((part) => part[2]));
  const keys = parts.map(([label, colour, seconds]) => {
    const share = seconds < total / 100 ? "under 1%" : `${Math.round((100 * seconds) / total)}%`;
    return legendKey(colour, label, make("span.note", `${showDuration(seconds)}, ${share}`));
  });
  const longest = trials
    .map((trial) => [trial, sum(secondsOf(trial))])
    .sort((a, b) => b[1] - a[1])
    .slice(0, 8);
  const bars = longest.map(([trial, seconds]) => {
    const bar = timeBar("div.bar", partsOf([trial]));
    bar.style.width = `${(100 * seconds) / longest[0][1]}%`;
    const name = button(trial.id, () => experiment.toggle(trial), "button.plain");
    return [name, bar, make("span.note.number", showDuration(seconds))];
  });
  return section(
    "time",
    "Where the time went",
    make(
      "span.note",
      showDuration(total) +
        (trials.length > 1 ? `, summed over ${showCount(trials.length)} trials` : ""),
    ),
    timeBar("div.bar.whole", parts),
    make("div.row.legend", keys),
    hasTimers &&
      experiment.lineage &&
      make("p.note", "Saving leaves out each checkpoint at which a trial paused."),
    trials.length > 1 &&
      make(
        "div.stack.tight",
        make("h3", trials.length > bars.length ? "The longest trials" : "By trial"),
        make("div.bars", bars),
      ),
  );
}
