
// The heading, the figures of the whole run, and the findings.
{
  const {totals} = report, [program, ...programArguments] = report.command.split(" ");
  document.title = `${program} · rjit report`;
  byId("program").textContent = program;
  byId("command").textContent = [`rjit ${report.rjit} on JDK ${report.jdk}`, programArguments.join(" ")].filter(Boolean).join(" · ");
  byId("command").title = report.command;

  fill(byId("figures"), [
    ["Elapsed", duration(report.wall_ms)],
    ["Processor time", duration(report.cpu_ms)],
    ["Compilations", number(totals.compilations)],
    ["Cache hits", totals.uses_cache ? number(totals.cache_hits) : "Off"],
    ["Deoptimizations", number(totals.deoptimizations)],
    [counted(totals.collections, "collection"), duration(totals.pause_ms)],
    ["Peak heap", bytes(totals.peak_heap_bytes)],
  ].map(([name, value]) => element("div", element("dt", name), element("dd", value))));

  fill(byId("findings"), report.findings.map(finding => {
    const isHot = report.hot.some(hot => hot.method === finding.method);
    const link = isHot && button(".link", () => revealMethod(finding.method), "Show the method");
    return element(finding.is_problem ? "li.problem" : "li", element("h3", finding.title), element("p", finding.detail, " ", link));
  }));

  const shares = byKind(report.samples).map(([kind, count]) => [kind, KIND_NAMES[kind], percent(count / allSamples)]);
  const isInlined = report.flame.some(node => node.samples[report.kinds.indexOf("inlined")] > 0);
  fill(byId("shares"), [bar(report.samples), legend(isInlined ? [...shares, ["inlined", "Inlined into its caller"]] : shares)]);

  byId("save").onclick = () => {
    const href = URL.createObjectURL(new Blob([JSON.stringify(report)], {type: "application/json"}));
    Object.assign(element("a"), {href, download: "rjit-report.json"}).click();
  };
}
