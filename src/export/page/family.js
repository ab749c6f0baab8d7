// PBT: whose state each trial took, and the values that trained it.

// A Map from each trial to its stages, {trial, from, to, parameters, founder}. One that began with
// a donor's state has that donor's stage as its `parent`, and `forked`, the donor's iteration.
function stagesOf(experiment) {
  const stages = new Map();
  for (const trial of experiment.trials) {
    const first = {
      trial,
      from: 0,
      to: trial.iterations,
      parameters: trial.parameters,
      founder: trial,
    };
    stages.set(trial, [first]);
  }
  for (const event of experiment.lineage) {
    const [trial, donor] = [event.trial, event.donor].map((id) => experiment.byId.get(id));
    if (!trial || !donor) continue;
    const [from, forked] = [event.after_iteration, event.donor_iteration];
    const parent =
      stages.get(donor).findLast((stage) => stage.from < forked) ?? stages.get(donor)[0];
    having(stages.get(trial).at(-1), { to: from, parameters: event.before, isDropped: true });
    const to = Math.max(from, trial.iterations);
    stages
      .get(trial)
      .push({ trial, from, to, parameters: event.after, founder: parent.founder, parent, forked });
  }
  colourFamilies(stages);
  return stages;
}

// A stage has its founder's colour. If there are too few for all, the largest families have them.
function colourFamilies(stages) {
  const families = [...groupBy(stages.values(), (own) => own.at(-1).founder)];
  families.sort((a, b) => b[1].length - a[1].length);
  const colours = new Map(families.slice(0, PALETTE).map(([founder], i) => [founder, `c${i}`]));
  for (const stage of [...stages.values()].flat())
    stage.colour =
      stages.size > PALETTE ? (colours.get(stage.founder) ?? "crowd") : stage.founder.colour;
}

// The stages that trained a trial's present state, each cut where the next took over.
function ancestry(stages, trial) {
  const line = [stages.get(trial).at(-1)];
  while (line[0].parent) line.unshift({ ...line[0].parent, to: line[0].forked });
  return line;
}

function stageTarget(experiment, stage, y) {
  const { trial, from, to, parent } = stage;
  const xs = Array.from({ length: 9 }, (_, i) => from + ((to - from) * (i + 0.5)) / 9);
  const tell = () => [
    to > from
      ? `${trial.id}, iterations ${from + 1} to ${to}`
      : `${trial.id}, after iteration ${to}`,
    parent && `from ${parent.trial.id} after its iteration ${stage.forked}`,
    ...experiment.describe(stage).slice(0, 8),
  ];
  return { trial, xs, ys: xs.map(() => y), colour: stage.colour, tell };
}

function treeChart(experiment, stages, x, followed) {
  const all = [...stages.values()].flat();
  const isCrowded = stages.size > 60;
  const bend = x.range[1] / 45; // how far a clone's line takes to reach its own row
  const paintStage = (pen, stage, look) => {
    const { trial, parent, from, to } = stage;
    const start = parent ? Math.min(from + bend, Math.max(to, from + bend / 4)) : from;
    const top = pen.y(trial.number);
    if (parent) {
      const [left, right, source] = [pen.x(stage.forked), pen.x(start), pen.y(parent.trial.number)];
      const context = pen.begin({ ...look, ...look.link });
      context.moveTo(left, source);
      context.bezierCurveTo((left + right) / 2, source, left, top, right, top);
      context.stroke();
    }
    pen.line({ xs: [start, Math.max(start, to)], ys: [trial.number, trial.number] }, look);
  };
  return {
    x: { ...x, title: "iterations" },
    y: { names: experiment.trials.map((trial) => trial.id), descends: true },
    targets: all.map((stage) => stageTarget(experiment, stage, stage.trial.number)),
    paint(pen) {
      for (const stage of all) {
        const look = { colour: stage.colour, width: isCrowded ? 1 : 2.2, alpha: 0.6 };
        paintStage(pen, stage, { ...look, link: { width: 1, alpha: isCrowded ? 0.12 : 0.5 } });
        if (stage.isDropped)
          pen.dot(stage.to, stage.trial.number, { ...look, alpha: 1, radius: isCrowded ? 1.2 : 3 });
      }
    },
    accent(pen) {
      for (const stage of ancestry(stages, followed()))
        paintStage(pen, stage, { colour: "ink", width: 3.2, link: { width: 2 } });
    },
  };
}

function scheduleFigure(experiment, stages, x, followed, parameter) {
  const valueOf = (stage) => experiment.value(stage, parameter);
  const all = [...stages.values()].flat().filter((stage) => valueOf(stage) !== undefined);
  const y = parameterAxis(experiment, parameter, all.map(valueOf));
  const steps = (line) => {
    const known = line.filter((stage) => valueOf(stage) !== undefined);
    const ys = known.flatMap((stage) => Array(2).fill(y.place(valueOf(stage))));
    return { xs: known.flatMap((stage) => [stage.from, stage.to]), ys };
  };
  const plot = new Plot(experiment, 150, `The schedule of ${parameter.name}`, {
    x,
    y,
    targets: all.map((stage) => stageTarget(experiment, stage, y.place(valueOf(stage)))),
    paint(pen) {
      const alpha = stages.size > 60 ? 0.2 : 0.5;
      for (const stage of all)
        pen.line(steps([stage]), { colour: stage.colour, width: 1.6, alpha });
    },
    accent: (pen) => pen.line(steps(ancestry(stages, followed())), { colour: "ink", width: 2.4 }),
  });
  return make("figure", make("figcaption", parameter.name), plot.element);
}

function familySection(experiment) {
  if (!experiment.lineage || experiment.trials.length === 0) return null;
  const stages = stagesOf(experiment);
  const ends = [...stages.values()].map((own) => own.at(-1).to);
  const x = { range: [0, Math.max(1, extent([ends])[1])], margin: 0.004, isWhole: true };
  const followed = () => experiment.chosen ?? experiment.ranked[0];
  const height = Math.min(50 + 22 * stages.size, 480);
  const tree = new Plot(
    experiment,
    height,
    "The family tree",
    treeChart(experiment, stages, x, followed),
  );
  const story = having(make("span"), { id: "ancestry" });
  const tellStory = () => {
    const ids = ancestry(stages, followed()).map((stage) => stage.trial.id);
    const path = ids.length > 10 ? [ids[0], "…", ...ids.slice(-8)] : ids;
    story.textContent = `The ancestry of ${followed().id}${ids.length > 1 ? `: ${path.join(" → ")}` : ", which was never replaced"}`;
  };
  tellStory();
  experiment.watchers.push(tellStory);
  const legend =
    "A colour is a family of states with one founder. A dot is where a state was dropped.";
  return section(
    "family",
    "Family tree and schedules",
    make("span.note", showPlural(experiment.lineage.length, "replacement")),
    make(
      "div.stack.tight",
      tree.element,
      make("div.row.legend", legendKey("ink", story), make("span.note", legend)),
    ),
    someOf(panels(experiment.varied.length), experiment.varied, 12, (each) =>
      scheduleFigure(experiment, stages, x, followed, each),
    ),
  );
}
