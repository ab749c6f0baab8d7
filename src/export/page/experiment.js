// The block of data that src/export/report.c writes, and which trial the reader has chosen.

const PALETTE = 10;
const COLOURED_IN_A_CROWD = 5;
const STEPS = "num_env_steps_sampled_lifetime";
const SECONDS = "time_total_s";

function valueAt(tree, keys) {
  return keys.reduce(
    (node, key) => (node && Object.hasOwn(node, key) ? node[key] : undefined),
    tree,
  );
}

function policyOf(metric) {
  return metric.match(/^learners\/(.+)\//s)?.[1];
}

// The last index whose value is at most `x`, or 0.
function indexAt(xs, x) {
  let [low, high] = [0, xs.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (xs[middle] <= x) low = middle;
    else high = middle - 1;
  }
  return low;
}

function interpolate({ xs, ys }, x) {
  const i = indexAt(xs, x);
  if (x <= xs[i] || i + 1 === xs.length) return ys[i];
  return ys[i] + ((ys[i + 1] - ys[i]) * (x - xs[i])) / (xs[i + 1] - xs[i]);
}

class Experiment {
  constructor(data) {
    Object.assign(this, data.about);
    this.settings = data.experiment;
    this.lineage = data.lineage;
    this.flags = data.flags;
    this.score = data.score;
    this.places = new Map(data.metrics.map((name, place) => [name, place]));
    this.trials = data.trials.map(([trial, curves], number) => ({
      ...trial,
      curves,
      number,
      flags: [],
    }));
    this.metrics = data.metrics.filter((_, place) =>
      this.trials.some(({ curves }) => curves[place]),
    );
    this.policies = [...new Set(this.metrics.map(policyOf))].filter(Boolean);
    this.byId = new Map(this.trials.map((trial) => [trial.id, trial]));
    for (const flag of this.flags) this.byId.get(flag.trial).flags.push(flag);
    this.isSingle = this.trials.length === 1;
    this.ranked = [...this.trials].sort((a, b) => this.compare(a, b));
    this.ranked.forEach((trial, rank) => (trial.rank = rank));
    this.best = isNumber(this.trials[this.best]?.score) ? this.trials[this.best] : null;
    this.varied = this.parameters.filter(({ keys }) => !/^(config\.)?seed$/.test(keys.join(".")));
    this.groups = this.groupTrials();
    this.chosen = this.isSingle ? this.trials[0] : null;
    this.watchers = [];
  }

  // The better first, as the tuner ranks them: a trial with no score is low, and a failed one lower.
  compare(a, b) {
    const fault = (trial) => 2 * (trial.status === "failed") + !isNumber(trial.score);
    return fault(a) - fault(b) || (this.mode === "min" ? a.score - b.score : b.score - a.score);
  }

  // Trials that differ only in their seed, the best group first. PBT's are not independent.
  groupTrials() {
    const keyOf = (trial) =>
      this.lineage ? trial.id : JSON.stringify(this.varied.map((each) => this.value(trial, each)));
    const groups = [...groupBy(this.trials, keyOf).values()].map((trials) => {
      const scored = trials.filter(({ score, status }) => isNumber(score) && status !== "failed");
      const score = sum(scored.map((trial) => trial.score)) / scored.length;
      return { trials, score: scored.length ? score : null };
    });
    groups.sort((a, b) => this.compare(a, b));
    const coloured = groups.length > PALETTE ? COLOURED_IN_A_CROWD : PALETTE;
    groups.forEach((group, i) => {
      group.colour = i < coloured ? `c${i}` : "crowd";
      for (const trial of group.trials) trial.colour = group.colour;
    });
    return groups;
  }

  value(trial, parameter) {
    return valueAt(trial.parameters, parameter.keys);
  }

  // ["lr 0.001", "gamma 0.9"].
  describe(trial, parameters = this.parameters) {
    return parameters.map((each) =>
      shorten(`${each.name} ${showValue(this.value(trial, each))}`, 60),
    );
  }

  // {xs, ys} against the metric `along`, or else the iteration. Null if the trial lacks either.
  curve(trial, metric, along = null) {
    const pairs = trial.curves[this.places.get(metric)];
    const clock = along && pairs && this.curve(trial, along);
    if (!pairs || (along && !clock)) return null;
    const [xs, ys] = [[], []];
    for (let i = 0, iteration = 0; i < pairs.length; i += 2) {
      iteration += pairs[i];
      xs.push(clock ? interpolate(clock, iteration) : iteration);
      ys.push(pairs[i + 1]);
    }
    return { xs, ys };
  }

  last(trial, metric) {
    return trial.curves[this.places.get(metric)]?.at(-1);
  }

  varies(metric) {
    const place = this.places.get(metric);
    const curves = this.trials.map((trial) => trial.curves[place]).filter(Boolean);
    return curves.some((pairs) => pairs.some((value, i) => i % 2 && value !== curves[0][1]));
  }

  get scoreName() {
    return this.score?.replace("env_runners/", "") ?? this.settings.metric ?? "score";
  }

  choose(trial) {
    this.chosen = this.isSingle ? this.trials[0] : trial;
    for (const watcher of this.watchers) watcher();
  }

  toggle(trial) {
    this.choose(trial === this.chosen ? null : trial);
  }
}
