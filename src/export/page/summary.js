// The top and the bottom of the page: what the experiment is, and how it stands.

const STATUSES = [
  ["finished", "good"],
  ["stopped", "crowd"],
  ["running", "c0"],
  ["paused", "c5"],
  ["pending", "rule"],
  ["interrupted", "warn"],
  ["failed", "bad"],
];

function titleOf({ settings }) {
  const isTuned = (value) => typeof value !== "string";
  if (settings.run)
    return `${settings.run} on ${isTuned(settings.env) ? "several environments" : settings.env}`;
  const words =
    settings.command?.join(" ") ?? String(settings.trainable).replace(/^<python (.*)>$/, "$1");
  return shorten(words.replace(/\s+/g, " "), 70);
}

function subtitleOf(experiment) {
  const { name, scheduler, search } = experiment.settings;
  const methods = new Map([
    ["asha", "ASHA"],
    ["median", "median stopping"],
    ["pbt", "PBT"],
    ["tpe", "TPE"],
  ]);
  const when = new Date(1000 * experiment.written);
  const isLive = experiment.trials.some((trial) => trial.status === "running");
  return [
    name ?? experiment.folder,
    methods.get(search?.type),
    methods.get(scheduler?.type),
    `${isLive ? "still running at" : "as of"} ${when.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function tile(label, figure, note) {
  return make("div.tile", make("div.note", label), make("strong", figure), make("div.note", note));
}

function tilesOf(experiment) {
  const { trials, best, isSingle } = experiment;
  const total = (key) => sum(trials.map((trial) => trial[key]));
  const planned = Math.max(experiment.planned, trials.length);
  const counts = STATUSES.map(([status]) => {
    const undrawn = status === "pending" ? planned - trials.length : 0;
    const count = undrawn + trials.filter((trial) => trial.status === status).length;
    return count && `${showCount(count)} ${status}`;
  });
  const flagged = trials.filter((trial) => trial.flags.length).length;
  const isJudged = experiment.metrics.some((metric) =>
    /^learners\/.*\/(entropy|vf_explained_var)$/.test(metric),
  );
  const verdict = flagged ? "flagged" : isJudged ? "nothing flagged" : "";
  const [steps, seconds] = [total("steps"), total("seconds")];
  const scoreLabel = isSingle ? "Latest score" : `Best score${best ? `, ${best.id}` : ""}`;
  return make(
    "div.tiles",
    best && tile(scoreLabel, showNumber(best.score, 5), experiment.scoreName),
    planned > 1
      ? tile("Trials", showCount(planned), counts.filter(Boolean).join(", "))
      : tile(
          "Status",
          make(`span.${trials[0]?.status ?? "pending"}`, trials[0]?.status ?? "pending"),
          verdict,
        ),
    steps > 0
      ? tile("Steps", showShort(steps), showPlural(total("iterations"), "iteration"))
      : tile("Iterations", showCount(total("iterations"))),
    tile(
      "Training time",
      showDuration(seconds),
      steps > 0 && seconds > 0 && `${showShort(steps / seconds)} steps a second`,
    ),
  );
}

function settingsSection({ settings, changes }) {
  const changed = changes.map(({ key, from, to, after_iteration: iteration }) =>
    make(
      "p",
      `On resume, ${key} went from ${from} to ${to}${iteration ? `, after iteration ${iteration}` : ""}.`,
    ),
  );
  const whole = make(
    "details",
    make("summary", "experiment.json"),
    make("pre", JSON.stringify(settings, null, 2)),
  );
  return section("settings", "Settings", null, changed, whole);
}
