
// The hot methods, and what the compiler decided in the chosen one.

const runs = frequency => `×${frequency < 0.001 ? "0" : number(+frequency.toPrecision(2))}`;
const sentence = clause => clause[0].toUpperCase() + clause.slice(1);
const heading = (title, note) => element("h4", title, element("span.muted", note));

/** The compiler may see one line several times, as when its method is inlined twice. Those that fared alike are joined. */
function siteTable(noun, sites, calls) {
  const title = `${noun}s`;
  if (!sites.length) return [heading(title, "none")];
  const rows = new Map();
  for (const site of sites) {
    let outermost = site;
    while (outermost.within !== null) outermost = calls[outermost.within];
    const [line, from] = [site.place, outermost.place].map(placeName);
    const key = JSON.stringify([line, from, site.class, site.reason, site.because]);
    const row = rows.get(key) ?? rows.set(key, {...site, line, from, frequency: 0, left: 0}).get(key);
    row.frequency += site.frequency;
    row.left += site.frequency * site.kept;
  }
  const fate = row => {
    const share = row.left / row.frequency;
    if (!row.kept) return element("span.good", "Removed");
    if (share < 0.5) return element("span.good", share < 0.001 ? "Only rarely" : `Only in ${percent(share)}`);
    return element("span.warn", share < 0.95 ? `Stays in ${percent(share)}` : "Stays");
  };
  const toRow = row => element("tr", [
    fate(row),
    ...(row.class ? [row.class] : []),
    element("div.place", row.line, row.from !== row.line && element("div", `from\u00a0${row.from}`)),
    element("span.muted", runs(row.frequency)),
    [sentence(row.reason), row.because && element("span.place", ` ${placeName(row.because)}`)],
  ].map(cell => element("td", cell)));
  const columns = [noun, ...(sites[0].class ? ["Class"] : []), "Line", "Runs", "Why"];
  const sorted = [...rows.values()].sort((a, b) => b.frequency - a.frequency);
  return [
    heading(title, `${sites.filter(site => !site.kept).length} of ${sites.length} removed`),
    element("table", element("tr", columns.map(name => element("th", name))), sorted.map(toRow)),
  ];
}

/** The calls inside the inlined call `within`. Branches are built when they are first opened. */
function callTree(calls, within, depth) {
  const busiest = Math.max(1, ...calls.filter(call => call.within === null).map(call => call.frequency));
  return calls.flatMap((call, index) => {
    if (call.within !== within) return [];
    const parts = [
      element(call.is_inlined ? "span.good" : "span.warn", call.is_inlined ? "inlined" : "called"),
      Object.assign(element("span", shortName(call.callee)), {title: longName(call.callee)}),
      Object.assign(element("span.why", call.reason), {title: call.reason}),
      element("span.place", placeName(call.place)),
      element("span.runs", runs(call.frequency)),
    ];
    if (!calls.some(inner => inner.within === index)) return [element("div.call", parts)];
    const branch = element("details", element("summary.call", parts));
    const grow = () => branch.children.length === 1 && branch.append(element("div", callTree(calls, index, depth + 1)));
    branch.ontoggle = grow;
    branch.open = depth < 2 && call.frequency >= busiest / 4;
    if (branch.open) grow();
    return [branch];
  });
}

function decisionsOf({code, failure, samples}) {
  if (!code) {
    const isNative = samples[report.kinds.indexOf("native")] === sum(samples);
    const why = failure ? `The compiler gave up on it: ${failure}.` : isNative ? "It is native code, or part of the VM." : "It was never optimized.";
    return [element("p.hint", why)];
  }
  if (!code.decisions) return [element("p.hint", "The cache keeps no notes. Run with -Xshare:off to see the decisions for every method.")];
  const {calls, allocations, locks} = code.decisions;
  return [
    element("p.hint", "Runs are the compiler's estimate for each run of this code.",
      code.from_cache && " The cache keeps no notes, so these come from optimizing it again at exit, and may differ in details."),
    ...siteTable("Allocation", allocations, calls),
    ...siteTable("Lock", locks, calls),
    heading("Inlining", calls.length ? `${calls.filter(call => call.is_inlined).length} of ${counted(calls.length, "call")} inlined` : "no calls"),
    ...callTree(calls, null, 0),
  ];
}

function showMethod(method) {
  const hot = report.hot.find(it => it.method === method), {code} = hot;
  report.hot.forEach((it, index) => byId("hot").children[index].setAttribute("aria-current", it === hot));
  const chips = [
    cost(sum(hot.samples)),
    kindShares(hot.samples),
    code && `${bytes(code.bytes)} of code${code.is_loop ? " for a loop" : ""}${code.from_cache ? ", from the cache" : ""}`,
    hot.compilations > 0 && counted(hot.compilations, "compilation"),
    hot.deoptimizations > 0 && counted(hot.deoptimizations, "deoptimization"),
  ];
  fill(byId("detail"), [
    element("h3", shortName(method)),
    element("p.muted", longName(method)),
    element("div.chips", chips.filter(Boolean).map(chip => element("span", chip))),
    decisionsOf(hot),
  ]);
  byId("detail").scrollTop = 0;
}

function revealMethod(method) {
  showMethod(method);
  byId("methods").scrollIntoView({behavior: "smooth"});
}

fill(byId("hot"), report.hot.map(hot => button("", () => showMethod(hot.method),
  element("span", shortName(hot.method)),
  element("span.muted", percent(sum(hot.samples) / allSamples)),
  styled(bar(hot.samples), {width: `${100 * sum(hot.samples) / sum(report.hot[0].samples)}%`}))));
byId("methods").hidden = !report.hot.length;
if (report.hot.length) showMethod((report.hot.find(hot => hot.code?.decisions) ?? report.hot[0]).method);
