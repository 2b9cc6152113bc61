// The data, and helpers for all parts of the page. Text from the program only ever becomes text nodes.
"use strict";

const byId = id => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

const KIND_NAMES = {
  interpreted: "Interpreted", quick: "Quick tier", optimized: "Optimized", inlined: "Inlined",
  native: "Native", collector: "Collector", compiler: "JIT compiler", runtime: "Rest of the VM",
};

const sum = numbers => numbers.reduce((total, number) => total + number, 0);
const allSamples = Math.max(1, sum(report.samples));
const colour = kind => `var(--${kind})`;
const number = value => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = share => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const duration = ms => ms >= 1000 ? `${number(+(ms / 1000).toFixed(2))} s` : `${+ms.toPrecision(ms < 100 ? 2 : 3)} ms`;
const cost = samples => `${percent(samples / allSamples)} of processor time, about ${duration(samples / allSamples * report.cpu_ms)}`;

function bytes(count) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return `${+(count / 1024 ** power).toPrecision(3)} ${["bytes", "KB", "MB", "GB"][power]}`;
}

const withoutPackages = names => names.replace(/[/.]0x[0-9a-f]+/g, "").replace(/[^\s.,]+\./g, "");

function shortName(index) {
  const method = report.methods[index], holder = withoutPackages(method.class);
  return !holder ? method.name : method.name === "<init>" ? `new ${holder}` : `${holder}.${method.name}`;
}

function longName(index) {
  const method = report.methods[index];
  return method.class ? `${method.class}.${method.name}(${withoutPackages(method.parameters)})` : method.name;
}

function placeName({method, line}) {
  const file = report.methods[method].file;
  return file && line ? `${file}:${line}` : shortName(method);
}

/** `what` is a tag, with any classes after dots. Children that are not nodes become text, or nothing if false. */
function element(what, ...children) {
  const [tag, ...classes] = what.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  fill(node, children);
  return node;
}

function fill(node, children) {
  node.replaceChildren();
  for (const child of children.flat()) {
    if (child) node.append(child);
  }
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

function button(what, action, ...children) {
  return Object.assign(element(`button${what}`, ...children), {type: "button", onclick: action});
}

/** Each kind that has samples, with their number. */
const byKind = samples => report.kinds.map((kind, index) => [kind, samples[index]]).filter(([, count]) => count > 0);
const kindShares = samples => byKind(samples).map(([kind, count]) => `${KIND_NAMES[kind]} ${percent(count / sum(samples))}`).join(", ");

function bar(samples) {
  return element("div.bar", byKind(samples).map(([kind, count]) => styled(element("i"), {flex: count, background: colour(kind)})));
}

function legend(entries) {
  const entry = ([kind, name, note]) =>
    element("span", styled(element("i"), {background: colour(kind)}), name, note && element("span.muted", ` ${note}`));
  return element("div.legend", entries.map(entry));
}

/** While the pointer is over `node`, shows the lines that `linesAt` gives for the event, if any. */
function explainOnHover(node, linesAt) {
  const tip = byId("tip");
  node.onpointerleave = () => { tip.hidden = true; };
  node.onpointermove = event => {
    const lines = linesAt(event);
    tip.hidden = !lines;
    if (!lines) return;
    fill(tip, lines.filter(Boolean).map(line => element("div", line)));
    styled(tip, {left: 0});
    const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
    styled(tip, {
      left: `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`,
      top: `${event.clientY + (isLow ? -tip.offsetHeight - 10 : 18)}px`,
    });
  };
}
