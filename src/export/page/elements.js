// Making elements. A string only ever becomes a text node, so users' words stay text.

// `name` is a tag with classes, such as "div.row.spread". Children that are falsy are left out.
function make(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

function having(element, properties) {
  return Object.assign(element, properties);
}

function button(label, onclick, name = "button") {
  return having(make(name, label), { type: "button", onclick });
}

function section(id, title, controls, ...children) {
  const head = make("div.row.spread", make("h2", title), controls);
  return having(make("section.stack", head, ...children), { id });
}

// A colour is the name of a variable in the style sheet, such as "c0" or "ink".
function tinted(element, colour) {
  element.style.background = `var(--${colour})`;
  return element;
}

function swatch(colour) {
  return tinted(make("span.swatch"), colour);
}

function legendKey(colour, ...label) {
  return make("span.key", swatch(colour), ...label);
}

// Buttons of which one is pressed.
function choices(labels, first, onChoice) {
  const press = (chosen) => buttons.forEach((each, i) => (each.ariaPressed = i === chosen));
  const buttons = labels.map((label, i) =>
    button(label, () => {
      press(i);
      onChoice(i);
    }),
  );
  press(first);
  return make("span.choices", buttons);
}

// A grid for so many charts, which leaves none of four alone in a row.
function panels(count) {
  return make(count === 4 ? "div.panels.pairs" : "div.panels");
}

// Fills `parent` with the first `count` items, and a button that brings more.
function someOf(parent, items, count, draw) {
  const fits = items.length <= count + 1;
  parent.append(...(fits ? items : items.slice(0, count)).map(draw));
  if (fits) return parent;
  const more = button(`${showCount(items.length - count)} more`, () => {
    more.remove();
    someOf(parent, items.slice(count), 5 * count, draw);
  });
  parent.append(more);
  return parent;
}
