// What needs a look: flags, and trials that failed.

function flagTitles(trial) {
  return [...new Set(trial.flags.map((flag) => flag.title))];
}

function briefTitle(title) {
  return title.match(/entropy|KL|critic/i)[0].replace("C", "c");
}

function evidenceOf({ trial, kind, metric, iteration, value, limit }) {
  const policy = policyOf(metric);
  const who = policy === "default_policy" ? trial : `${trial}, policy ${policy}`;
  const [when, shown, bound] = [showCount(iteration), showNumber(value, 3), showNumber(limit, 3)];
  if (kind === "collapsed_entropy") return `${who}: below ${bound} since iteration ${when}.`;
  if (kind === "kl_spike")
    return `${who}: ${shown} at iteration ${when}, against a limit of ${bound}.`;
  return `${who}: explained variance never stayed above ${bound}.`;
}

function flagCard(experiment, flags) {
  const evidence = make("p.note", evidenceOf(flags[0]));
  const isOnePolicy = flags.every((flag) => flag.metric === flags[0].metric);
  const show = (flag) => {
    evidence.textContent = evidenceOf(flag);
    experiment.showMetric(flag.metric);
    experiment.choose(experiment.byId.get(flag.trial));
    document.getElementById("curves").scrollIntoView({ block: "nearest" });
  };
  const chip = (flag) => {
    const label = isOnePolicy
      ? flag.trial
      : `${flag.trial} ${shorten(policyOf(flag.metric) ?? "", 20)}`;
    return having(
      button(label, () => show(flag)),
      { title: evidenceOf(flag) },
    );
  };
  const count = new Set(flags.map((flag) => flag.trial)).size;
  const note = !experiment.isSingle && make("span.note", ` in ${showPlural(count, "trial")}`);
  return make(
    "div.finding.stack.tight",
    make("h3", flags[0].title, note),
    make("p", flags[0].advice),
    evidence,
    someOf(make("div.row.tight"), flags, 4, chip),
  );
}

function flagsSection(experiment) {
  if (experiment.flags.length === 0) return null;
  const rank = (flag) => experiment.byId.get(flag.trial).rank;
  const kinds = groupBy(
    [...experiment.flags].sort((a, b) => rank(a) - rank(b)),
    (flag) => flag.kind,
  );
  const cards = [...kinds.values()].map((flags) => flagCard(experiment, flags));
  const hint = make("span.note", "Click a trial to see its curve.");
  return section("flags", "Worth a look", hint, make("div.panels", cards));
}

// Trials with the same error share a card. One that failed and was then retried is listed too.
function failuresSection(experiment) {
  const troubled = experiment.trials.filter((trial) => trial.status === "failed" || trial.error);
  if (troubled.length === 0) return null;
  const hasFailed = (trial) => trial.status === "failed";
  const groups = [...groupBy(troubled, (trial) => `${hasFailed(trial)} ${trial.error}`).values()];
  groups.sort((a, b) => hasFailed(b[0]) - hasFailed(a[0]) || b.length - a.length);
  const card = (trials) => {
    const [first] = trials;
    const title = `${trials.length > 1 ? showPlural(trials.length, "trial") : first.id} failed`;
    const facts = [
      showPlural(first.iterations, "iteration"),
      ...experiment.describe(first).slice(0, 8),
    ];
    const chip = (trial) =>
      having(
        button(trial.id, () => experiment.toggle(trial)),
        { title: experiment.describe(trial).join(", ") },
      );
    return make(
      "div.finding.failure.stack.tight",
      make("h3", hasFailed(first) ? title : `${title}, and started again`),
      trials.length > 1
        ? someOf(make("div.row.tight"), trials, 12, chip)
        : make("p.note", facts.join(", ")),
      make("pre", first.error ?? "No message was recorded."),
    );
  };
  return section("failures", "Failures", null, someOf(make("div.stack"), groups, 6, card));
}
