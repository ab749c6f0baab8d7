// Puts the page together. A section that has nothing to show is null.

function showReport(experiment) {
  const sections = [
    flagsSection,
    curvesSection,
    familySection,
    trialsSection,
    parametersSection,
    timeSection,
    failuresSection,
    settingsSection,
  ]
    .map((build) => build(experiment))
    .filter(Boolean);
  const links = sections.map(({ id }) =>
    having(make("a", id[0].toUpperCase() + id.slice(1)), { href: `#${id}` }),
  );
  const heading = make(
    "div",
    make("h1", titleOf(experiment)),
    make("p.note", subtitleOf(experiment)),
  );
  document.title = `${titleOf(experiment)} · lope report`;
  document.body.append(
    make("header.row.spread", heading, make("nav.row", links)),
    make("main", tilesOf(experiment), sections),
    make("footer", `Written by lope ${experiment.version}`),
  );
}

showReport(new Experiment(JSON.parse(document.getElementById("data").textContent)));
